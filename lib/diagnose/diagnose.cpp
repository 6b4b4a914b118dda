#include "diagnose/diagnose.hpp"

#include <algorithm>

#include "diagnose/findings.hpp"
#include "diagnose/graph/unknown_holders.hpp"
#include "diagnose/text/ended_overrun.hpp"
#include "diagnose/text/headline.hpp"
#include "diagnose/text/phrases.hpp"
#include "diagnose/text/runtime_phrases.hpp"
#include "model/names.hpp"

namespace poolstat::diagnose {
namespace {

using model::Report;
using model::Status;

// A thread with a lower rank is more telling, and is shown earlier.
int rank_of(const Analysis& analysis, const Thread& thread, const std::set<Pid>& on_chains,
            const std::set<Pid>& owners) {
  if (on_chains.contains(thread.tid)) return 0;
  if (thread.pid != analysis.target().pid && !analysis.process_of(thread).must_exit) return 8;
  const StackFacts& facts = analysis.facts(thread);
  if (owners.contains(thread.tid) || !facts.contexts.empty() || thread.state == model::ThreadState::uninterruptible)
    return 1;
  const Awaits what = analysis.wait(thread).what;
  if (what == Awaits::lock || what == Awaits::initialiser || what == Awaits::thread) return 2;
  if (!thread.slot.tasks.empty() || thread.state == model::ThreadState::running) return 3;
  if (thread.tid == thread.pid) return 4;
  return analysis.is_idle(thread) ? 7 : 5;
}

void add_threads(const Analysis& analysis, Report& report) {
  std::set<Pid> on_chains, owners;
  for (const model::Finding& finding : report.findings) {
    for (const model::Link& link : finding.chain) on_chains.insert(link.tid);
  }
  for (const Thread& thread : analysis.target().threads) {
    if (thread.wait.owner) owners.insert(thread.wait.owner->tid);
  }
  std::vector<std::pair<int, const Thread*>> ranked;
  for (const model::Process& process : analysis.snapshot().processes) {
    for (const Thread& thread : process.threads)
      ranked.emplace_back(rank_of(analysis, thread, on_chains, owners), &thread);
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<int, const Thread*>::first);
  report.threads.reserve(ranked.size());
  for (const auto& [rank, thread] : ranked) {
    report.threads.push_back({*thread, who(analysis, *thread), doing(analysis, *thread), waits_for(analysis, *thread),
                              rank >= 7 && analysis.is_idle(*thread)});
  }
  report.stacks = analysis.snapshot().stacks;
}

Report start_report(const Analysis& analysis, model::View view) {
  const model::Snapshot& snapshot = analysis.snapshot();
  const model::Process& target = analysis.target();
  Report report{.view = view,
                .source = snapshot.source,
                .pid = target.pid,
                .process_name = target.name,
                .taken_at = snapshot.taken_at,
                .window = target.window,
                .threads_stopped = snapshot.threads_stopped,
                .longest_stop = snapshot.longest_stop,
                .refused = !target.refusal.empty() && (!target.recording || view == model::View::stacks),
                .exiting = analysis.exiting(),
                .unknowns = snapshot.unknowns};
  for (const model::Process* process : analysis.subjects()) {
    if (!process->recording) continue;
    const model::Recording& recording = *process->recording;
    for (const record::Pool& pool : recording.pools) report.pools.emplace_back(pool).pid = process->pid;
    for (const auto& counter : recording.hold_counters) report.hold_counters.emplace_back(counter).pid = process->pid;
    if (!report.lifecycle) report.lifecycle = recording.lifecycle;
    if (report.events.empty()) report.events = recording.events;
  }
  if (!target.refusal.empty()) report.unknowns.insert(report.unknowns.begin(), target.refusal);
  return report;
}

// Sets the status if there is an error, or a gap that rules out a verdict.
bool conclude_trouble(const Analysis& analysis, Report& report) {
  const auto is_error = [](const model::Finding& finding) { return finding.severity == Severity::error; };
  auto error = std::ranges::find_if(
      report.findings, [&](const auto& finding) { return is_error(finding) && !rule_for(finding.id).is_lost_work; });
  report.status = Status::stuck;
  if (error == report.findings.end()) {
    error = std::ranges::find_if(report.findings, is_error);
    report.status = Status::lost_work;
  }
  if (error != report.findings.end()) {
    report.summary = error->summary;
    return true;
  }
  report.status = Status::unknown;
  if (analysis.target().refusal.empty() && !analysis.target().incomplete) return false;
  report.summary = report.unknowns.empty() ? "the process could not be read" : report.unknowns.front();
  // The whole text is among the unknowns. A refusal is printed alone, as an error.
  if (std::vector<std::string> rest; !report.refused) fit_headline(report.summary, rest);
  return true;
}

}  // namespace

Report diagnose(model::Snapshot taken, bool exiting) {
  const Analysis analysis(std::move(taken), exiting);
  const model::Snapshot& snapshot = analysis.snapshot();
  Report report = start_report(analysis, model::View::verdict);
  if (analysis.target().ended && analysis.subjects().size() == 1) {
    report.findings = find_lost_work(analysis);
    if (!conclude_trouble(analysis, report)) {
      report.status = Status::ok;
      report.summary = describe_end(analysis.target());
    }
    return report;
  }

  const Chains chains = find_chains(analysis);
  AllFindings all;
  if (!analysis.target().incomplete) {
    all = find_all(analysis, chains);
  } else if (snapshot.source == model::Source::live) {  // A file that is cut off proves nothing.
    all = find_proven(analysis, chains);
  }
  report.findings = std::move(all.findings);
  if (chains.left_out > 0)
    report.unknowns.push_back(fmt::format("{} further root causes were left out", chains.left_out));
  add_threads(analysis, report);
  if (conclude_trouble(analysis, report)) return report;

  const model::Process& target = analysis.target();
  const bool waits_on_purpose =
      std::ranges::count(report.findings, FindingId::shutdown_not_requested, &model::Finding::id) > 0;
  const bool awaits_its_signal = report.lifecycle && !report.lifecycle->began_at;
  if (target.dead && snapshot.stacks.empty()) {
    report.status = Status::ok;
    report.summary = describe_end(target);
  } else if (const auto overrun = describe_ended_overrun(analysis)) {
    report.status = Status::draining;
    report.summary = model::shortened(*overrun, headline_limit);
  } else if (all.exit_summary) {
    report.status = all.is_inconclusive ? Status::unknown : Status::draining;
    report.summary = *all.exit_summary;
  } else if (const Thread* main = analysis.thread(target.pid); main != nullptr && analysis.is_opaque(*main)) {
    report.summary = describe_go_program("This");
    std::ranges::copy(describe_outside_of(target), std::back_inserter(report.unknowns));
  } else if ((!chains.exits.empty() || analysis.shutdown_under_way() != nullptr) && !waits_on_purpose) {
    report.summary = "An exit is under way, but what it waits for could not be told" +
                     std::string(target.window > Span::zero() ? "; look again." : " from this file.");
  } else if (const Thread* waiter = find_waiter_with_unknown_holder(analysis)) {
    report.summary =
        fmt::format("A deadlock cannot be ruled out: {} wants {}, and the lock does not show who holds it.",
                    who(analysis, *waiter), lock_of(analysis, *waiter));
    fit_headline(report.summary, report.unknowns);
  } else if (exiting && awaits_its_signal) {
    report.status = Status::ok;
    report.summary = "No exit is under way: its Lifecycle has had no SIGTERM, SIGINT or request_shutdown().";
  } else {
    report.status = Status::ok;
    report.summary = "No exit is under way, and nothing is stuck for good" +
                     std::string(exiting ? "." : "; if it has been asked to exit, add --exiting.");
  }
  return report;
}

Report describe_stacks(const model::Snapshot& snapshot) {
  const Analysis analysis(snapshot, false);
  Report report = start_report(analysis, model::View::stacks);
  add_threads(analysis, report);
  if (conclude_trouble(analysis, report)) return report;
  if (analysis.target().ended) {
    report.summary = "The process ended while its stacks were being read.";
  } else {
    report.status = Status::ok;
    report.summary = fmt::format("{} with {}.", model::format_count(report.threads.size(), "thread"),
                                 model::format_count(report.stacks.size(), "distinct stack"));
  }
  return report;
}

Report check_ledgers(const model::Snapshot& snapshot) {
  const Analysis analysis(snapshot, false);
  Report report = start_report(analysis, model::View::check);
  report.findings = find_lost_work(analysis);
  if (conclude_trouble(analysis, report)) return report;
  if (report.pools.empty() && !report.unknowns.empty()) {
    report.summary = report.unknowns.front();
  } else {
    report.status = Status::ok;
    report.summary = report.pools.empty() ? "The process has no pool at present." : "Every ledger balances.";
  }
  return report;
}

Report diagnose(model::SavedSnapshot saved) {
  if (saved.view == model::View::stacks) return describe_stacks(saved.snapshot);
  return saved.view == model::View::check ? check_ledgers(saved.snapshot)
                                          : diagnose(std::move(saved.snapshot), saved.exiting);
}

std::string describe_end(const model::Process& process) {
  if (process.ended_after_term) {
    return fmt::format("{} ({}) ended {} after SIGTERM.", process.name, process.pid,
                       model::format_duration(*process.ended_after_term));
  }
  return process.ended ? "The process ended while it was being watched."
                       : "The process ended with no task running or queued.";
}

std::vector<model::Explanation> explanations() {
  std::vector<model::Explanation> all;
  for (std::size_t index = 0; index < model::names<FindingId>.size(); ++index) {
    const auto id = static_cast<FindingId>(index);
    all.push_back({id, rule_for(id).title, rule_for(id).meaning, rule_for(id).fixes});
  }
  return all;
}

}  // namespace poolstat::diagnose
