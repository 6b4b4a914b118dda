#include "diagnose/record_alone.hpp"

#include <algorithm>

#include "diagnose/diagnose.hpp"
#include "diagnose/findings.hpp"

namespace poolstat::diagnose {
namespace {

// However short the interval between looks, a wait must have lasted this long to pass for a hang.
constexpr model::Span shortest_window = std::chrono::seconds(1);

// Such a rule would take a thread of which nothing is known for one that sleeps or is never woken.
bool needs_a_stack(const model::Finding& finding) {
  const Rule& rule = rule_for(finding.id);
  return rule.on_chain != nullptr && rule.needs_stacks;
}

}  // namespace

std::vector<model::Finding> findings_from_record(const model::LiveView& view) {
  const model::LiveReading& last = view.readings.back();
  const record::Contents& now = last.contents;
  model::Process process{.pid = now.owner.pid, .name = view.process_name, .ended = view.ended};
  process.recording = {
      .pools = now.pools, .hold_counters = now.hold_counters, .lifecycle = now.lifecycle, .awaits = now.awaits};
  process.window = shortest_window;
  const auto earlier = std::find_if(view.readings.rbegin(), view.readings.rend(),
                                    [&](const auto& reading) { return last.at - reading.at >= shortest_window; });
  if (earlier != view.readings.rend()) {
    process.window = last.at - earlier->at;
    process.earlier_recording = {.pools = earlier->contents.pools,
                                 .hold_counters = earlier->contents.hold_counters,
                                 .awaits = earlier->contents.awaits};
  }

  for (const record::Thread& slot : now.threads) {
    if (slot.died) {
      process.recording->dead_threads.push_back(slot);
      continue;
    }
    const bool kept_waiting = slot.wait.kind != record::WaitKind::none && -slot.wait.since >= process.window;
    const auto name = view.thread_names.find(slot.tid);
    process.threads.push_back({.pid = process.pid,
                               .tid = slot.tid,
                               .name = name != view.thread_names.end() ? name->second : "thread",
                               .unchanged_during_sample = kept_waiting,
                               .activity = model::Activity{.same_wait = kept_waiting},
                               .slot = slot});
  }
  std::vector<model::Finding> findings = diagnose(model::Snapshot{.processes = {std::move(process)}}, false).findings;
  std::erase_if(findings, needs_a_stack);
  return findings;
}

}  // namespace poolstat::diagnose
