#include "stop_progress.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "capture/records/records.hpp"
#include "diagnose/diagnose.hpp"
#include "live_verdict.hpp"
#include "model/format.hpp"
#include "model/names.hpp"

namespace poolstat::tool {
namespace {

using namespace std::chrono_literals;

// Most processes end before the first look. The pause after each look leaves the processor to the exit.
constexpr auto first_look_delay = 250ms;
constexpr auto pause_between_looks = 500ms;
// A drain may stand still for longer than one window, as between two workers that end.
constexpr model::Span longest_standstill = 5s;
constexpr std::size_t descendants_named = 3;

// The first character of a look's answer says whether the exit is making progress. The rest says what is left.
constexpr char draining_mark = '+', standstill_mark = '-';

std::string answer_for(const model::Report& report) {
  const bool is_draining = report.status == model::Status::draining;
  const auto backlog = std::ranges::find(report.findings, model::FindingId::backlog, &model::Finding::id);
  if (is_draining) return draining_mark + (backlog != report.findings.end() ? backlog->summary : report.summary);
  return standstill_mark + (report.findings.empty() ? "" : report.findings.front().summary);
}

std::string describe_records(const capture::Proc& proc) {
  const model::Recording recording = capture::Records(proc).read().recording;
  std::string text = model::format_count(proc.tids().size(), "thread");
  for (const record::ShutdownPhase& phase : recording.lifecycle.value_or(record::Lifecycle{}).phases) {
    if (phase.outcome == record::PhaseOutcome::under_way) text += "; phase \"" + phase.name + "\"";
  }
  for (const record::Pool& pool : recording.pools) {
    if (pool.state == record::PoolState::terminated) continue;
    text += fmt::format("; pool \"{}\" {}, {} running, {} queued", pool.name, model::name_of(pool.state),
                        pool.ledger.active, pool.ledger.queued);
    if (pool.ledger.suspended > 0) text += fmt::format(" ({} of them suspended)", pool.ledger.suspended);
  }
  return text;
}

}  // namespace

capture::Targets what_remains(const capture::Proc& proc, ProcessTree& tree) {
  if (proc.is_alive()) return {.id = proc.pid()};
  tree.refresh();
  const std::vector<model::Pid> left = tree.descendants();
  if (left.empty()) {
    throw capture::CaptureError(
        fmt::format("{} ({}) ended just after its time ran out", proc.first_stat().name, proc.pid()));
  }
  return {.id = left.front(), .descendants = {left.begin() + 1, left.end()}};
}

std::string describe_descendants(const ProcessTree& tree) {
  const std::vector<model::Pid> pids = tree.descendants();
  std::string text = model::format_count(pids.size(), "descendant");
  for (std::size_t index = 0; index < std::min(pids.size(), descendants_named); ++index) {
    const char* separator = index == 0 ? ": " : index + 1 == pids.size() ? " and " : ", ";
    text += fmt::format("{}{} ({})", separator, tree.stat_of(pids[index]).name, pids[index]);
  }
  return pids.size() > descendants_named ? fmt::format("{} and {} more", text, pids.size() - descendants_named) : text;
}

StopProgress::StopProgress(const capture::Proc& proc, ProcessTree& tree, const Arguments& arguments)
    : proc_(proc),
      tree_(tree),
      arguments_(arguments),
      grace_ends_at_(Clock::now() + arguments.grace),
      next_look_at_(Clock::now() + first_look_delay),
      fewest_descendants_(tree.descendant_count()) {}

void StopProgress::update() {
  // Only a new low counts, for a loop that starts one child after another gets nowhere.
  if (tree_.descendant_count() < fewest_descendants_) {
    fewest_descendants_ = tree_.descendant_count();
    progress_seen_at_ = Clock::now();
  }
  if (look_ && (look_->ends_within(0s) || Clock::now() - look_began_at_ > time_limit_for_report(arguments_)))
    collect_look();
  if (!look_ && Clock::now() >= next_look_at_) start_look();
}

void StopProgress::start_look() {
  look_began_at_ = Clock::now();
  const auto look = [&] {
    Arguments gentle = arguments_;
    // A look that only feeds the progress line is not worth stopping a thread for, or watching longer.
    if (look_began_at_ < grace_ends_at_) {
      gentle.capture.may_stop = false;
      gentle.has_window = true;
    }
    return answer_for(
        diagnose::diagnose(capture_for_verdict([&] { return what_remains(proc_, tree_); }, gentle, true)));
  };
  if (!perform_here([&] { look_.emplace(look); }).empty()) collect_look();
}

void StopProgress::collect_look() {
  const std::string answer = (look_ ? look_->result() : std::nullopt).value_or(std::string(1, standstill_mark));
  look_.reset();
  // On a slow or crowded host a look takes much longer than its window, and the pause grows with it.
  const auto now = Clock::now();
  const auto after_rest = now + 3 * (now - look_began_at_ - arguments_.capture.window);
  next_look_at_ = std::max<Clock::time_point>(now + pause_between_looks, std::min(after_rest, grace_ends_at_));
  verdict_ = answer.substr(1);
  const bool is_draining = answer.front() == draining_mark;
  if (is_draining) progress_seen_at_ = Clock::now();
  last_look_was_fruitless_ = !is_draining && look_began_at_ >= grace_ends_at_;
}

bool StopProgress::deserves_more_time() const {
  return !last_look_was_fruitless_ ||
         (progress_seen_at_ && Clock::now() - *progress_seen_at_ < std::min(arguments_.grace, longest_standstill));
}

std::string StopProgress::describe_process() const {
  IsolatedJob reading([&] { return proc_.is_alive() ? describe_records(proc_) : "it has ended"; });
  reading.ends_within(1s);
  return reading.result().value_or("");
}

std::string StopProgress::describe() const {
  std::string text;
  perform_here([&] { text = describe_process(); });
  for (const std::string& part : {tree_.descendant_count() > 0 ? describe_descendants(tree_) : "", verdict_})
    text += (text.empty() || part.empty() ? "" : "; ") + part;
  return text.empty() ? "it cannot be read" : text;
}

}  // namespace poolstat::tool
