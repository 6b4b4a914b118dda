#include <algorithm>

#include "diagnose/rules/rule.hpp"
#include "diagnose/text/service_phrases.hpp"
#include "diagnose/threads/services.hpp"

namespace poolstat::diagnose {
namespace {

std::optional<Cause> describe_stop(const Analysis& analysis, const Thread* thread) {
  // A thread under strace is stopped at every call, and runs between them.
  if (thread == nullptr || !is_stopped(*thread) || analysis.progress(*thread) != Progress::blocked) return std::nullopt;
  if (is_frozen(*thread)) {
    const std::string thaw = fmt::format(
        "thaw it with docker unpause or systemctl thaw, or in the cgroup that /proc/{}/cgroup names.", thread->pid);
    return Cause{.summary = fmt::format("Process {} is frozen with its cgroup, and runs no code until that is thawed.",
                                        thread->pid),
                 .advice = thaw,
                 .identity = std::to_string(thread->pid),
                 .now = thaw};
  }
  if (thread->state == model::ThreadState::stopped) {
    return Cause{.summary = fmt::format(
                     "Process {} is stopped by a signal such as SIGSTOP, and acts on no other until it is continued.",
                     thread->pid),
                 .advice = fmt::format("continue it with kill -CONT {}.", thread->pid),
                 .identity = std::to_string(thread->pid),
                 .now = fmt::format("continue it with kill -CONT {}.", thread->pid)};
  }
  const Pid tracer = analysis.process_of(*thread).tracer;
  return Cause{.summary = fmt::format("{} is held by a debugger or tracer{}.", who(analysis, *thread),
                                      tracer != 0 ? fmt::format(", process {}", tracer) : ""),
               .advice = "let the tracer continue it, or detach the tracer.",
               .identity = std::to_string(thread->pid),
               .now = "let the tracer continue it, or end the tracer."};
}

std::optional<Cause> word_process_stopped(const Analysis& analysis, const Chain& chain) {
  auto cause = describe_stop(analysis, chain.last_thread());
  const Step* before = cause && chain.steps.size() > 1 ? &chain.steps[chain.steps.size() - 2] : nullptr;
  if (before == nullptr || before->thread == nullptr || before->process == 0 ||
      chain.last_thread()->state != model::ThreadState::stopped)
    return cause;
  const bool is_peer = before->awaits != Awaits::child && waits_on_connections(analysis, *before->thread);
  cause->summary =
      fmt::format("{} waits for {} {}, which is {}.", who(analysis, *before->thread),
                  is_peer                                                                  ? "its peer"
                  : is_descendant(analysis, chain.last_thread()->pid, before->thread->pid) ? "its child"
                                                                                           : "the process",
                  who(analysis.process_of(*chain.last_thread())),
                  is_frozen(*chain.last_thread()) ? "frozen with its cgroup" : "stopped by a signal such as SIGSTOP");
  cause->is_outside_the_code = true;
  if (is_peer) cause->advice = "give the shutdown a short time limit for peers that do not respond.";
  return cause;
}

// With no exit under way, a stop may be on purpose.
Findings find_process_stopped(const Analysis& analysis, const model::Process& process, const Findings& earlier) {
  const Thread* main = analysis.thread(process.pid);
  const auto cause = describe_stop(analysis, main);
  if (!cause || std::ranges::count(earlier, FindingId::process_stopped, &model::Finding::id) > 0) return {};
  return {{.severity = analysis.exiting() ? Severity::error : Severity::warning,
           .summary = capitalised(cause->summary),
           .advice = cause->advice,
           .root_tid = main->tid,
           .chain = {link_of(analysis, {.thread = main})},
           .fingerprint = fingerprint_of(FindingId::process_stopped, names_on(analysis, chain_of(*main), false)),
           .now = cause->now}};
}

}  // namespace

Rule rules::process_stopped() {
  return {.title = "The process is stopped, by a signal or by a tracer",
          .meaning =
              "A thread on the exit's chain is in a job-control stop (SIGSTOP, SIGTSTP, or terminal I/O from the "
              "background) "
              "or is held by a debugger, or is frozen with its cgroup. A stopped process runs no signal handler, so "
              "SIGTERM waits until it is continued.",
          .fixes = {"Continue it with kill -CONT.", "Detach the debugger, or let it continue.",
                    "Thaw a paused container with docker unpause, and a frozen unit with systemctl thaw.",
                    "Give a background job its own standard input, so that reading it does not stop the job."},
          .on_chain = word_process_stopped,
          .on_process = find_process_stopped};
}

}  // namespace poolstat::diagnose
