#include "diagnose/rules/state_causes.hpp"

namespace poolstat::diagnose {
namespace {

using model::WaitKind;

std::string advice_for_library_wait(const StackFacts& facts) {
  if (facts.call.empty() || !facts.own_frame) return "";
  return fmt::format("see in the documentation of {} what {} waits for, and make sure that it happens.", facts.library,
                     facts.call);
}

// A library's own thread does nothing wrong. The fault is with whoever waits for it without having told it to stop.
Cause waits_for_library_thread(const Analysis& analysis, const Chain& chain) {
  const Thread& caller = *chain.root_thread();
  const Thread& worker = *chain.steps[chain.root + 1].thread;
  const StackFacts& call = analysis.facts(caller);
  const std::string& library = analysis.facts(worker).started_by;
  const std::string in_call = call.is_in_library_call() && !call.call.empty() ? " in " + call.call : "";
  const std::string start = fmt::format("{}{} waits{} for {}", subject(analysis, caller), where(analysis, caller),
                                        in_call, who(analysis, worker));
  if (analysis.facts(worker).idle) {
    return {.summary = fmt::format("{}, an idle worker of {} that waits for more work.", start, library),
            .advice = "stop the pool, or release what keeps it open (a work guard, an open queue), before joining it."};
  }
  return {.summary = fmt::format("{}, a thread of {} that runs none of the program's code and does not end.", start,
                                 library.empty() ? "the runtime" : library),
          .advice = in_call.empty()
                        ? ""
                        : fmt::format("before calling {}, end or release whatever the program still has open in {}.",
                                      call.call, call.library)};
}

std::string advice_for_signal(const model::Process& process, const Thread& thread) {
  const auto& term = process.term_signal;
  if (term && !process.is_init && !term->caught && !term->blocked && !term->ignored && thread.wait.call == "pause")
    return "send it SIGTERM, which it has not had: with no handler, that would have ended it.";
  if (thread.wait.call != "pause")
    return "send the signal that it waits for, or have the shutdown send it to this thread.";
  return "check the signal handler's flag without a race, with sigsuspend or a signalfd; or send the signal that it "
         "waits for.";
}

std::string advice_for_wait(const Analysis& analysis, const Chain& chain) {
  const Thread& thread = *chain.last_thread();
  const ResolvedWait& wait = analysis.wait(thread);
  if (wait.kind == WaitKind::barrier)
    return "have every thread that the barrier counts arrive at it, even one that is stopping.";
  if (analysis.facts(thread).is_in_library_call()) return advice_for_library_wait(analysis.facts(thread));
  const bool is_joined = chain.steps.size() > 1 && chain.steps[chain.steps.size() - 2].awaits != Awaits::child;
  switch (wait.kind) {
    case WaitKind::condition:
      return is_joined ? "have this wait's predicate test for the stop, set that under the lock, and then notify every "
                         "waiter."
                       : "make this wait's condition come true on every path, error paths too, under the lock and "
                         "followed by a notify.";
    case WaitKind::future: return "keep the promise on every path, or destroy it so that the wait throws.";
    case WaitKind::semaphore: return "post the semaphore on every path, the shutdown's too.";
    case WaitKind::signal:
      if (analysis.facts(thread).is_in(model::Context::signal_handler))
        return "return from the signal handler instead of waiting inside it.";
      return advice_for_signal(analysis.process_of(thread), thread);
    default: return "";
  }
}

// An id must not depend on whether a time-out happened to fall inside the window, so the length decides.
bool polls(const Analysis& analysis, const Thread& thread) {
  constexpr std::chrono::seconds longest_poll{7};
  const ResolvedWait& wait = analysis.wait(thread);
  if (!wait.timed || wait.what == Awaits::library_tasks || wait.what == Awaits::library_thread) return false;
  return wait.period ? *wait.period <= longest_poll : analysis.progress(thread) != Progress::blocked;
}

bool awaits_a_wakeup(const Analysis& analysis, const Step& step) {
  switch (step.awaits) {
    case Awaits::library_tasks:
    case Awaits::library_thread: return true;
    case Awaits::event:
    case Awaits::signal:
    case Awaits::undecoded_call:
    case Awaits::task_result:
      return analysis.progress(*step.thread) != Progress::spinning && !polls(analysis, *step.thread);
    default: return false;
  }
}

std::optional<Cause> word_never_woken(const Analysis& analysis, const Chain& chain) {
  if (chain.ends_in_library_thread()) return waits_for_library_thread(analysis, chain);
  if (chain.end_pool() != nullptr || !awaits_a_wakeup(analysis, chain.last())) return std::nullopt;
  const Thread& thread = *chain.last_thread();
  const ResolvedWait& wait = analysis.wait(thread);
  const bool awaits_a_thread = wait.what != Awaits::signal && wait.what != Awaits::undecoded_call;
  const bool was_woken = analysis.progress(thread) != Progress::blocked;
  Cause cause{.summary = fmt::format("{}{} {}, and {}.", subject(analysis, thread), where(analysis, thread),
                                     waits_for(analysis, thread),
                                     was_woken         ? "goes back to that wait whenever it wakes"
                                     : awaits_a_thread ? "nothing seen can wake it"
                                                       : "nothing has woken it"),
              .advice = advice_for_wait(analysis, chain)};
  if (auto in_state = wait.what == Awaits::event ? find_cause_in_state(analysis, chain) : std::nullopt)
    cause = std::move(*in_state);
  if (!was_woken && wait.age)
    cause.details.push_back(fmt::format("It has not been woken for {}.", model::format_duration(*wait.age)));
  if (Threads fellows = analysis.fellow_waiters(thread); !fellows.empty()) {
    analysis.sort(fellows);
    cause.details.push_back(fmt::format("Waiting there too: {}.", who(analysis, fellows)));
  }
  if (wait.recorded != nullptr && wait.what == Awaits::event) {
    const auto& notifier = wait.recorded->last_notifier;
    cause.details.push_back(
        notifier ? fmt::format("It was last notified {} by {}.", ago(notifier->at), who(analysis, notifier->tid))
                 : "It has never been notified.");
  }
  return cause;
}

}  // namespace

Rule rules::never_woken() {
  return {.title = "A thread waits for a wake-up that does not come",
          .meaning =
              "It waits on a condition variable, a future, a semaphore, a barrier or a signal, or in a library's call. "
              "Such a wait has no owner, and poolstat found no other thread that is on its way to end it. With debug "
              "information, the finding gives "
              "the condition, its values and why it stays as it is. "
              "Threads that are merely busy are listed as possibly related, and are not blamed.",
          .fixes = {"Change the condition under the lock, notify all waiters, and wait with a predicate.",
                    "Keep every promise, on error paths too.",
                    "Stop a library's pool, or release its work guard, before joining it."},
          .on_chain = word_never_woken};
}

}  // namespace poolstat::diagnose
