#include "live_verdict.hpp"

#include <algorithm>
#include <csignal>

#include "capture/procfs/system_call_filter.hpp"
#include "diagnose/diagnose.hpp"

namespace poolstat::tool {
namespace {

// Only a stop with ptrace gives the stack of a running thread, and @system-service does not allow that call.
void name_forbidding_filter(model::Snapshot& snapshot) {
  const auto lacks_stack = [](const model::Thread& thread) {
    return thread.state == model::ThreadState::running && !thread.stack;
  };
  const auto has_such_thread = [&](const model::Process& process) {
    return process.refusal.empty() && std::ranges::any_of(process.threads, lacks_stack);
  };
  if (std::ranges::none_of(snapshot.processes, has_such_thread) || !capture::filter_forbids_ptrace()) return;
  snapshot.unknowns.insert(snapshot.unknowns.begin(),
                           "a system call filter forbids ptrace, which the stack of a running thread needs (in a "
                           "unit, add SystemCallFilter=ptrace)");
}

}  // namespace

model::SavedSnapshot capture_for_verdict(const std::function<capture::Targets()>& find_targets,
                                         const Arguments& arguments, bool exiting) {
  capture::Options options = arguments.capture;
  const auto find_related = [&](const model::Snapshot& first) { return diagnose::gaps_in(first, exiting).processes; };
  const capture::Targets first_targets = find_targets();
  const auto target = capture::Proc::find(first_targets.id);
  model::Snapshot snapshot = capture::capture_processes(first_targets, options, find_related);

  // Whoever runs the tool straight after the signal may catch the exit on its way to the hang.
  const diagnose::Gaps gaps = diagnose::gaps_in(snapshot, exiting);
  if (gaps.longer_window && !arguments.has_window) options.window = *gaps.longer_window;
  if (gaps.late_wait || options.window != arguments.capture.window ||
      (!gaps.processes.empty() && snapshot.processes.size() <= capture::related_limit)) {
    try {
      capture::Targets targets = find_targets();
      targets.related = gaps.processes;
      snapshot = capture::capture_processes(targets, options, find_related);
    } catch (const capture::CaptureError&) {
      if (target && target->is_alive()) throw;
      snapshot.processes.front().ended = true;
    }
  }
  if (options.may_stop) name_forbidding_filter(snapshot);
  if (!arguments.shows_values) model::remove_values(snapshot);
  // How the process treats SIGTERM explains nothing if it was sent another signal.
  if (arguments.signal != SIGTERM) snapshot.processes.front().term_signal.reset();
  return {.exiting = exiting, .snapshot = std::move(snapshot)};
}

model::Span time_limit_for_report(const Arguments& arguments) {
  // There may be two windows, each with a sample at either end. The rest covers a window that the tool lengthens.
  return 2 * (arguments.capture.window + 2 * arguments.capture.deadline) + std::chrono::seconds(30);
}

}  // namespace poolstat::tool
