#include "diagnose/graph/unknown_holders.hpp"

#include <algorithm>

#include "diagnose/graph/state_ties.hpp"

namespace poolstat::diagnose {
namespace {

bool wants_lock_with_no_owner(const Analysis& analysis, const Thread& thread) {
  const model::Wait& wait = thread.wait;
  const ResolvedWait& resolved = analysis.wait(thread);
  // A language's own lock may serve as a signal, and so have no holder at all.
  const bool is_native_lock = (wait.kind == model::WaitKind::mutex || wait.kind == model::WaitKind::rwlock) &&
                              wait.type.empty() && wait.name != model::interpreter_lock_name;
  return is_native_lock && !wait.owner && resolved.what == Awaits::lock && resolved.recorded == nullptr &&
         !resolved.timed && resolved.proven && analysis.progress(thread) == Progress::blocked;
}

}  // namespace

const Thread* find_waiter_with_unknown_holder(const Analysis& analysis) {
  const auto may_close_a_cycle = [&](const Thread* holder) {
    const Awaits what = analysis.wait(*holder).what;
    return what == Awaits::lock || what == Awaits::initialiser || what == Awaits::thread;
  };
  Threads waiters;
  for (const Thread& thread : analysis.target().threads) {
    if (!wants_lock_with_no_owner(analysis, thread)) continue;
    const Threads holders = find_state_ties(analysis, thread).threads;
    if (holders.empty() || std::ranges::any_of(holders, may_close_a_cycle)) waiters.push_back(&thread);
  }
  analysis.sort(waiters);
  return waiters.empty() ? nullptr : waiters.front();
}

}  // namespace poolstat::diagnose
