#include <algorithm>

#include "diagnose/rules/rule.hpp"

namespace poolstat::diagnose {
namespace {

std::vector<std::string> recorded_holders(const Analysis& analysis, const Thread& waiter) {
  std::vector<std::string> lines;
  if (analysis.wait(waiter).recorded == nullptr) return lines;
  for (const Thread& thread : analysis.process_of(waiter).threads) {
    for (const record::HeldLock& lock : thread.slot.locks) {
      if (lock.object != analysis.wait(waiter).object) continue;
      const std::string site = model::format_site(lock.site);
      lines.push_back(fmt::format("{} took it{} {}{}.", capitalised(who(analysis, thread)),
                                  lock.shared ? " as a reader" : "", ago(lock.since),
                                  site.empty() ? "" : ", at " + site));
    }
  }
  return lines;
}

bool runs_the_shutdown(const Analysis& analysis, const Thread& thread) {
  return analysis.shutdown_under_way() != nullptr &&
         std::ranges::any_of(analysis.frames(thread), [](const model::Frame& frame) {
           return frame.function.starts_with("poolstat::Lifecycle::run_until_signal");
         });
}

std::string advice_for_holder(const Analysis& analysis, const Thread& waiter, const Thread& holder) {
  const model::WaitKind kind = waiter.wait.kind;
  if (kind == model::WaitKind::static_initialiser || kind == model::WaitKind::call_once) {
    return "keep waits and I/O out of the initialiser, or finish it before other threads need it.";
  }
  if (kind == model::WaitKind::stdio_lock && is_io(holder.wait.kind)) {
    return "stop that thread before exiting, or have it use read() and write(): stdio holds the lock while it waits.";
  }
  // The program cannot change when a library's own thread releases a lock.
  if (analysis.facts(holder).runs_only_library_code() && holder.slot.tasks.empty()) return "";
  const std::string state = state_of(analysis, holder);
  const char* before = state == "sleeping"       ? "sleeping"
                       : state == "spinning"     ? "that loop"
                       : is_io(holder.wait.kind) ? "that I/O"
                                                 : "that wait";
  return fmt::format("release {} before {}, or stop that thread before shutting down.", lock_of(analysis, waiter),
                     before);
}

Cause with_no_known_holder(const Analysis& analysis, const Chain& chain, const std::string& wish) {
  const Thread& waiter = *chain.last_thread();
  Cause cause{.summary = fmt::format("{}{}. Nothing records who holds it.", wish, where(analysis, waiter))};
  const model::Process& process = analysis.process_of(waiter);
  const auto was_read = [&](const Thread& thread) {
    const model::ProgramState* state = analysis.state(thread);
    return state != nullptr ? !state->may_hold_unknown_lock : thread.state == model::ThreadState::ended;
  };
  const bool is_own_lock =
      analysis.object(waiter) != nullptr && analysis.object(waiter)->kind != model::ObjectKind::other;
  if (is_own_lock && std::ranges::all_of(process.threads, was_read) && analysis.state(waiter)->ties.empty()) {
    cause.summary +=
        " No live thread is seen on its way to release it, so its holder may have ended, been cancelled or returned "
        "without "
        "doing so.";
    cause.advice = fmt::format(
        "release {} on every path, with a guard or a clean-up handler, and cancel no thread that may hold it.",
        analysis.object(waiter)->name);
  }
  const Thread* before = chain.steps.size() > 1 ? chain.steps[chain.steps.size() - 2].thread : nullptr;
  if (before != nullptr && before->pid == waiter.pid) {
    cause.details.push_back(
        fmt::format("If {} holds it{}, this is a deadlock, and the lock must be released before that wait.",
                    who(analysis, *before), where(analysis, *before)));
  }
  return cause;
}

std::optional<Cause> word_lock_blocks_exit(const Analysis& analysis, const Chain& chain) {
  const Step* step = chain.find({Awaits::lock, Awaits::initialiser});
  if (step == nullptr) return std::nullopt;
  const Thread& waiter = *step->thread;
  const Thread* holder = step->next;
  const std::string wish = fmt::format("{} wants {}", subject(analysis, waiter), lock_of(analysis, waiter));
  if (holder == nullptr)
    return step->process == 0 ? std::optional(with_no_known_holder(analysis, chain, wish)) : std::nullopt;
  if (runs_the_shutdown(analysis, *holder)) {
    return Cause{.summary = fmt::format("{}, which {} holds{} while it waits for the shutdown to end.", wish,
                                        subject(analysis, *holder), where(analysis, *holder)),
                 .advice = fmt::format("release {} before calling run_until_signal.", lock_of(analysis, waiter)),
                 .details = recorded_holders(analysis, waiter),
                 .severity = Severity::error};
  }
  std::string summary = fmt::format("{}, which {} holds while {}{}", wish, subject(analysis, *holder),
                                    state_of(analysis, *holder), where(analysis, *holder));
  if (const std::string wait = waits_for(analysis, *holder); !wait.empty()) summary += ": it " + wait;
  return Cause{.summary = summary + ".",
               .advice = advice_for_holder(analysis, waiter, *holder),
               .details = recorded_holders(analysis, waiter)};
}

}  // namespace

Rule rules::lock_blocks_exit() {
  return {.title = "The exit needs a lock whose holder is busy with something else",
          .meaning =
              "The holder is sleeping, spinning, waiting or in I/O. A static initialiser or a call_once that is still "
              "running counts as a lock. If the lock records no holder, the chain ends at the thread that wants it, "
              "and no other thread is blamed.",
          .fixes = {"Copy what you need under the lock, release it, and then sleep or do the I/O.",
                    "Stop the holder's thread before closing what depends on the lock.",
                    "Wait on a condition variable, which releases the lock, instead of sleeping.",
                    "Use poolstat::Mutex::lock_or_stop() in tasks, so that a stop request ends the wait."},
          .on_chain = word_lock_blocks_exit,
          .for_awaits = true};
}

}  // namespace poolstat::diagnose
