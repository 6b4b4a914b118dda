#include "diagnose/threads/resolved_wait.hpp"

#include <algorithm>

#include "diagnose/threads/loops.hpp"

#include "model/freezer.hpp"

namespace poolstat::diagnose {
namespace {

using model::Thread;
using model::WaitKind;

// Programs spell "for ever" as a very large number, so a plain sum could overflow.
model::Span total(model::Span left, model::Span elapsed) {
  constexpr model::Span longest = std::chrono::years(100);
  return std::clamp(left, -longest, longest) + std::clamp(elapsed, -longest, longest);
}

Awaits of_recorded(record::WaitKind kind) {
  switch (kind) {
    case record::WaitKind::termination: return Awaits::pool_termination;
    case record::WaitKind::promise:
    case record::WaitKind::join:
    case record::WaitKind::future: return Awaits::task_result;
    case record::WaitKind::queue_space: return Awaits::queue_space;
    case record::WaitKind::sleep: return Awaits::time;
    case record::WaitKind::lock:
    case record::WaitKind::shared_lock: return Awaits::lock;
    case record::WaitKind::condition: return Awaits::event;
    case record::WaitKind::holds: return Awaits::holds;
    default: return Awaits::nothing;  // For a descriptor the kernel says more than the record does.
  }
}

// A library that polls nothing but an eventfd is using it as another would use a condition variable.
bool waits_for_library_mailbox(const model::Wait& wait, const StackFacts& stack) {
  return stack.is_in_library_call() && !stack.idle && wait.descriptor_count == 1 && !wait.descriptors.empty() &&
         wait.descriptors.front().kind == model::DescriptorKind::eventfd;
}

Awaits of_kernel(const model::Wait& wait, const StackFacts& stack) {
  if (wait.kind == WaitKind::join) return wait.owner ? Awaits::thread : Awaits::event;
  if (wait.kind == WaitKind::static_initialiser || wait.kind == WaitKind::call_once) return Awaits::initialiser;
  if (wait.owner || stack.locking) return Awaits::lock;
  if (stack.waits_for_tasks) return Awaits::library_tasks;
  if (stack.joins) return Awaits::library_thread;
  if (is_lock(wait.kind)) return Awaits::lock;
  if (stack.shares_polling && wait.kind == WaitKind::poll) return Awaits::event;
  if (is_event(wait.kind) || waits_for_library_mailbox(wait, stack)) return Awaits::event;
  switch (wait.kind) {
    case WaitKind::condition_destroy: return Awaits::condition_waiters;
    case WaitKind::sleep: return Awaits::time;
    case WaitKind::signal: return Awaits::signal;
    case WaitKind::child: return Awaits::child;
    case WaitKind::file_lock: return Awaits::file_lock;
    case WaitKind::unknown: return wait.call.empty() ? Awaits::nothing : Awaits::undecoded_call;
    default: return is_io(wait.kind) ? Awaits::descriptors : Awaits::nothing;
  }
}

// An untimed wait for one of glibc's locks wakes when the lock is free, or for a signal. Signals take little time.
bool keeps_getting_its_lock(const Thread& thread, model::Span window) {
  if (!is_lock(thread.wait.kind) || thread.wait.timed.value_or(false) || thread.activity->wakeups == 0) return false;
  const bool was_just_released = thread.wait.kind == WaitKind::mutex && !thread.wait.owner;
  return was_just_released || (thread.activity->runnable - thread.activity->queuing) * 10 >= window;
}

// A thread cannot get past an untimed wait for a lock, or a join, while the thread that it waits for never runs.
bool owner_never_ran(const Thread& thread, const model::Process& process) {
  if (!thread.wait.owner || thread.wait.timed.value_or(false) || !thread.activity->same_wait) return false;
  const auto owner = std::ranges::find(process.threads, thread.wait.owner->tid, &Thread::tid);
  return owner != process.threads.end() && owner->activity && owner->activity->wakeups == 0 &&
         owner->unchanged_during_sample;
}

// Two threads that were each asleep in one wait for over half of the window were in those waits at the same time.
bool was_mostly_in_one_wait(const Thread& thread, model::Span window) {
  constexpr std::uint32_t enough_samples = 10;
  return thread.activity->same_wait && thread.waits_seen.size() == 1 &&
         thread.waits_seen.front().count >= enough_samples && thread.activity->runnable < window / 2;
}

void judge_duration(const Thread& thread, const model::Process& process, ResolvedWait& wait) {
  if (process.window == model::Span::zero()) {
    wait.lasted = true;
    wait.proven = thread.unchanged_during_sample;
    return;
  }
  if (!thread.activity) return;
  // A thread that gets signals runs now and then, even in a deadlock.
  if (thread.activity->wakeups > 0 && owner_never_ran(thread, process)) {
    wait.lasted = wait.proven = true;
  } else if (!keeps_getting_its_lock(thread, process.window)) {
    wait.lasted = thread.activity->same_wait && count_distinct_waits(thread) <= 1;
    wait.proven = wait.lasted && (thread.unchanged_during_sample || was_mostly_in_one_wait(thread, process.window));
  }
}

ResolvedWait resolve_recorded(const record::Wait& recorded, model::Span window) {
  const bool is_old = -recorded.since >= window / 2;
  ResolvedWait wait{.what = of_recorded(recorded.kind),
                    .kind = recorded.kind == record::WaitKind::condition ? WaitKind::condition : WaitKind::unknown,
                    .object = recorded.object,
                    .recorded = &recorded,
                    .timed = recorded.deadline.has_value(),
                    .age = -recorded.since,
                    .proven = is_old};
  if (recorded.deadline) wait.period = total(*recorded.deadline, -recorded.since);
  // A thread may wait for a pool in short rounds, or for one task after another, and still wait for the one pool.
  wait.lasted = is_old || (wait.what != Awaits::lock && wait.what != Awaits::event);
  return wait;
}

}  // namespace

ResolvedWait resolve_wait(const Thread& thread, const model::Process& process, const StackFacts& stack,
                          const model::WaitedObject* object) {
  if (is_stopped(thread)) return {};
  if (of_recorded(thread.slot.wait.kind) != Awaits::nothing) {
    const ResolvedWait recorded = resolve_recorded(thread.slot.wait, process.window);
    if (recorded.lasted || thread.wait.call.empty()) return recorded;
  }
  const model::Wait& kernel = thread.wait;
  ResolvedWait wait{.what = of_kernel(kernel, stack),
                    .kind = stack.event_kind.value_or(kernel.kind),
                    .object = kernel.address,
                    .timed = kernel.timed.value_or(false),
                    .period = kernel.timeout,
                    .age = thread.off_cpu};
  if (kernel.time_left) wait.period = total(*kernel.time_left, thread.off_cpu.value_or(model::Span::zero()));
  judge_duration(thread, process, wait);
  // These calls spin, yield or wake in rounds while they wait, so the stack shows the wait better than the kernel does.
  const bool shown_by_stack = !kernel.owner && (stack.locking || stack.waits_for_tasks || stack.joins);
  wait.lasted = wait.lasted || shown_by_stack;
  // A lock may be built on spinning, on a futex or on a condition variable. Its type says what it is. An Abseil mutex
  // also serves to wait for a condition.
  const bool is_typed_as_lock =
      object != nullptr && object->kind >= model::ObjectKind::mutex && object->kind <= model::ObjectKind::spin_lock;
  if (is_typed_as_lock && !stack.is_in_library_call() && wait.what != Awaits::lock) {
    wait = {.what = Awaits::lock, .kind = wait.kind, .object = object->address, .age = wait.age, .lasted = true};
  }
  if (stack.has_no_limit && wait.timed && wait.what == Awaits::time) wait.what = Awaits::event;
  if ((stack.shares_polling || (stack.has_no_limit && wait.timed)) && wait.what == Awaits::event) {
    wait.lasted = true;
    wait.timed = false;  // The time-out is that of one turn at polling, not of the call.
  }
  return wait;
}

bool is_lock(WaitKind kind) { return kind >= WaitKind::mutex && kind <= WaitKind::call_once; }

bool is_io(WaitKind kind) { return kind >= WaitKind::read && kind <= WaitKind::file_sync; }

bool is_event(WaitKind kind) {
  return kind == WaitKind::condition || (kind >= WaitKind::semaphore && kind <= WaitKind::futex);
}

bool is_frozen(const Thread& thread) { return thread.wait.kernel_function == model::freezer_name; }

bool is_stopped(const Thread& thread) {
  return thread.state == model::ThreadState::stopped || thread.state == model::ThreadState::traced;
}

}  // namespace poolstat::diagnose
