#include <algorithm>

#include "diagnose/rules.hpp"

namespace poolstat::diagnose {
namespace {

std::vector<std::string> recorded_holders(const Scene& scene, const Thread& waiter) {
  std::vector<std::string> lines;
  for (const Thread& thread : scene.process_of(waiter).threads) {
    for (const record::HeldLock& lock : thread.slot.locks) {
      if (lock.object != waiter.slot.wait.object) continue;
      const std::string site = model::spell_site(lock.site);
      lines.push_back(fmt::format("{} took it{} {}{}.", capitalised(who(scene, thread)),
                                  lock.shared ? " as a reader" : "", ago(lock.since),
                                  site.empty() ? "" : ", at " + site));
    }
  }
  return lines;
}

bool runs_the_shutdown(const Scene& scene, const Thread& thread) {
  return scene.shutdown_under_way() != nullptr &&
         std::ranges::any_of(scene.frames(thread), [](const model::Frame& frame) {
           return frame.function.starts_with("poolstat::Lifecycle::run_until_signal");
         });
}

std::string advice_for(const Scene& scene, const Thread& waiter, const Thread& holder) {
  const model::WaitKind kind = waiter.wait.kind;
  if (kind == model::WaitKind::static_initialiser || kind == model::WaitKind::call_once) {
    return "keep waits and I/O out of the initialiser, or finish it before other threads need it.";
  }
  if (kind == model::WaitKind::stdio_lock && is_io(holder.wait.kind)) {
    return "stop that thread before exiting, or have it use read() and write(): stdio holds the lock while it waits.";
  }
  const std::string state = state_of(scene, holder);
  const char* before = state == "sleeping"       ? "sleeping"
                       : state == "spinning"     ? "that loop"
                       : is_io(holder.wait.kind) ? "that I/O"
                                                 : "that wait";
  return fmt::format("release {} before {}, or stop that thread before shutting down.", lock_of(scene, waiter), before);
}

}  // namespace

std::optional<Cause> lock_blocks_exit(const Scene& scene, const Chain& chain) {
  const Step* step = chain.find(EdgeKind::lock);
  if (step == nullptr) return std::nullopt;
  const Thread& waiter = *step->thread;
  const Thread* holder = step->edge->to;
  const std::string wish = fmt::format("{} wants {}", subject(scene, waiter), lock_of(scene, waiter));
  if (holder == nullptr) {
    if (step->edge->process != 0) return std::nullopt;
    return Cause{.id = FindingId::lock_blocks_exit,
                 .summary = fmt::format("{}{}. Nothing records who holds it, and no thread seems to.", wish,
                                        where(scene, waiter)),
                 .advice = "look for a path that leaves without releasing it; poolstat::Mutex records its holders."};
  }
  if (runs_the_shutdown(scene, *holder)) {
    return Cause{.id = FindingId::lock_blocks_exit,
                 .summary = fmt::format("{}, which {} holds{} while it waits for the shutdown to end.", wish,
                                        subject(scene, *holder), where(scene, *holder)),
                 .advice = fmt::format("release {} before calling run_until_signal.", lock_of(scene, waiter)),
                 .details = recorded_holders(scene, waiter),
                 .severity = Severity::error};
  }
  std::string summary = fmt::format("{}, which {} holds while {}{}", wish, subject(scene, *holder),
                                    state_of(scene, *holder), where(scene, *holder));
  if (const std::string wait = waits_for(scene, *holder); !wait.empty()) summary += ": it " + wait;
  return Cause{.id = FindingId::lock_blocks_exit,
               .summary = summary + ".",
               .advice = advice_for(scene, waiter, *holder),
               .details = recorded_holders(scene, waiter)};
}

}  // namespace poolstat::diagnose
