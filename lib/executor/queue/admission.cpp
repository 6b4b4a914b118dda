#include "executor/queue/admission.hpp"

#include "executor/queue/registry.hpp"
#include "executor/task/cancellable_wait.hpp"
#include "executor/task/task_impl.hpp"
#include "executor/worker/runner.hpp"

namespace poolstat::detail {

static_assert(static_cast<int>(RejectReason::forked) == static_cast<int>(record::Rejection::forked));

// Dropping such a task would break off a chain, a group or a coroutine halfway.
static bool is_part_of_admitted_work(const Cell& cell) {
  return kind_of(cell) != TaskState::Kind::plain && kind_of(cell) != TaskState::Kind::coroutine;
}

// The fast path: a running pool that has its core threads, and room in a FIFO queue. Once the lock is released the task
// may run and destroy the pool, so the pool is not touched after that.
inline bool Admission::enqueue_quickly(Cell& cell) {
  Pool& pool = pool_;
  TaskQueue& queue = pool.queue;
  if (pool.is_inherited()) return false;
  if (queue.order() != QueueOrder::fifo) {
    if (queue.order() == QueueOrder::priority) return false;
    if (queue.lanes_may_hold(extras_of(cell))) return enqueue_in_lane(cell);
  }
  const Submission submission(pool, cell);
  Futex* sleeper = nullptr;
  {
    const std::lock_guard lock(queue.producer_lock);
    if (pool.shutdown.state() != PoolState::running || pool.is_below_core() ||
        !queue.has_fewer_ready_than(pool.sizes.queue_capacity)) {
      return false;
    }
    queue.admit(cell);
    sleeper = pool.workers.claim_sleeper();
  }
  if (sleeper != nullptr) futex_wake(sleeper);
  submission.record();
  return true;
}

[[gnu::flatten, gnu::noinline]] bool Admission::enqueue_in_lane(Cell& cell) {
  Pool& pool = pool_;
  const Submission submission(pool, cell);
  Lane* own = Runner::lane_in(pool);
  Lane& lane = own != nullptr ? *own : pool.queue.lane_for(cell.id);
  const Lane::Poster poster = own != nullptr ? Lane::Poster::owner : Lane::Poster::other;
  record::Group& group = pool.record->group(cell.group->label(), *lane.record);
  WorkerCall call;
  {
    const std::lock_guard lock(lane.lock);
    if (pool.shutdown.state() != PoolState::running || pool.is_below_core()) return false;
    lane.reserve(poster);
    cell.group = &group;
    pool.queue.admit_to_lane(cell, lane, poster, Arrival::submitted);
    call.decide_under_lane_lock(pool);
  }
  call.make();
  submission.record();
  return true;
}

[[gnu::flatten]] void Admission::submit_regardless(Cell& cell) {
  const Submission submission(pool_, cell);
  enqueue_regardless(pool_, choose_lane(pool_, cell.id), cell.group->label(), extras_of(cell), Arrival::submitted,
                     [&] { return &cell; });
  submission.record();
}

void Admission::submit(Cell& cell) {
  if (!enqueue_quickly(cell)) submit_slowly(cell);
}

[[gnu::noinline]] void Admission::submit_slowly(Cell& cell) {
  const std::shared_ptr<Pool> pin = pool_.shared_from_this();
  if (const std::optional<RejectReason> reason = attempt(cell, {})) apply_policy(cell, *reason, true);
}

bool Admission::try_submit(Cell& cell) {
  const std::optional<RejectReason> reason = offer(cell);
  if (reason) count_rejection(cell, *reason);
  return !reason;
}

std::optional<RejectReason> Admission::offer(Cell& cell) {
  if (enqueue_quickly(cell)) return std::nullopt;
  const std::shared_ptr<Pool> pin = pool_.shared_from_this();
  return attempt(cell, {});
}

void Admission::submit_delayed(Cell& cell) {
  const std::shared_ptr<Pool> pin = pool_.shared_from_this();
  if (const std::optional<RejectReason> reason = pool_.timers.schedule(cell)) apply_policy(cell, *reason, false);
}

bool Admission::is_open_to(const Cell& cell) const {
  const PoolState state = pool_.shutdown.state();
  if (state != PoolState::shutdown) return state == PoolState::running;
  const Extras* extras = extras_of(cell);
  return pool_.options.follow_ups_during_drain &&
         (Runner::is_in_task_of(pool_) || pool_.shutdown.is_called_by_other_member()) &&
         (extras == nullptr || !extras->skips_drain());
}

// To another member of a JointDrain the pool is still open, so the policies that slow a submitter down still hold.
bool Admission::applies_back_pressure() const {
  return pool_.shutdown.state() == PoolState::running || pool_.shutdown.is_called_by_other_member();
}

std::optional<RejectReason> Admission::attempt(Cell& cell, WhenFull when_full) {
  if (pool_.is_inherited()) return RejectReason::forked;
  const Submission submission(pool_, cell);
  Workers& workers = pool_.workers;
  const std::lock_guard lock(pool_.control);
  if (!is_open_to(cell)) return RejectReason::shut_down;

  const bool is_below_core = pool_.is_below_core();
  const bool may_grow = workers.count() < pool_.sizes.max_threads;
  const bool admitted = (is_below_core && workers.start(&cell)) || (workers.count() != 0 && enqueue(cell, when_full)) ||
                        (!is_below_core && may_grow && workers.start(&cell));
  if (!admitted) return may_grow ? RejectReason::no_thread : RejectReason::saturated;
  pool_.shutdown.note_admission();
  submission.record();
  return std::nullopt;
}

// A task that an idle worker is about to take needs no place in the queue. That makes capacity 0 a hand-off, and lets
// a pool hold max_threads + queue_capacity tasks however slowly its workers wake.
bool Admission::enqueue(Cell& cell, WhenFull when_full) {
  TaskQueue& queue = pool_.queue;
  Futex* sleeper = nullptr;
  {
    const TaskQueue::BothLocks locks(queue);
    const std::size_t ready = queue.ready_count();
    const std::size_t capacity = pool_.sizes.queue_capacity;
    if (ready >= capacity && ready - capacity >= pool_.workers.idle_count()) {
      if (when_full.room_seen != nullptr) {
        has_blocked_ = true;
        *when_full.room_seen = room_;
      }
      Cell* victim = when_full.evicted != nullptr && capacity != 0 ? queue.least_urgent() : nullptr;
      if (victim == nullptr || is_part_of_admitted_work(*victim)) return false;
      if (queue.order() == QueueOrder::priority && TaskQueue::priority_in_queue(*victim) > priority_of(cell))
        return false;
      *when_full.evicted = queue.retire(*victim, Outcome::discarded);
    }
    queue.admit(cell);
    sleeper = pool_.workers.claim_sleeper();
  }
  if (sleeper != nullptr) futex_wake(sleeper);
  return true;
}

void Admission::withdraw(TaskState& state) {
  const TerminationGuard guard(pool_);
  Cell cell;
  {
    const AllLocks locks(pool_);
    if (!state.is_in(pool_) || state.place == Place::none) return;
    cell = pool_.queue.retire(*state.queued_cell, Outcome::cancelled);
    pool_.queue.close_holes();
  }
  wake_blocked();
  pool_.settle(cell, Outcome::cancelled);
}

void Admission::wake_blocked() {
  ++room_;
  if (sleeping_submitters_ != 0) futex_wake(&room_);
}

void Admission::set_policy(RejectionPolicy policy) {
  const std::lock_guard lock(policy_lock_);
  std::swap(policy_, policy);
}

RejectionPolicy Admission::policy() {
  if (!pool_.is_inherited()) {
    policy_lock_.lock();
  } else if (!policy_lock_.try_lock()) {  // the holder is a thread of the parent, and will never unlock
    return RejectionPolicy::abort();
  }
  const std::lock_guard lock(policy_lock_, std::adopt_lock);
  return policy_;
}

void Admission::apply_policy(Cell& cell, RejectReason reason, bool may_run_now) {
  using Kind = RejectionPolicy::Kind;
  const RejectionPolicy chosen = policy();
  if (chosen.kind_ == Kind::handler) {
    count_rejection(cell, reason);
    return (*chosen.handler_)(make_task(pool_, cell, reason), reason);
  }
  if (reason != RejectReason::forked) {  // a child has no ledger in which to count a discarded task
    const bool is_full = may_run_now && reason == RejectReason::saturated;
    if (chosen.kind_ == Kind::caller_runs && may_run_now && reason != RejectReason::shut_down) return run_here(cell);
    if (chosen.kind_ == Kind::block && is_full) return block(cell, chosen.limit_);
    if (chosen.kind_ == Kind::discard_oldest && is_full) return discard_oldest(cell);
    if (chosen.kind_ == Kind::discard || chosen.kind_ == Kind::discard_oldest) return discard(cell, reason);
  }
  refuse(cell, reason);
}

void Admission::count_rejection(Cell& cell, RejectReason reason) {
  pool_.record->reject(*cell.group, cell.id, static_cast<record::Rejection>(reason));
}

void Admission::refuse(Cell& cell, RejectReason reason) {
  count_rejection(cell, reason);
  throw Rejected(reason, pool_.options.name);
}

void Admission::run_here(Cell& cell) {
  const TerminationGuard guard(pool_);
  Activation activation(pool_.record->id());
  Runner runner(pool_, activation, record::TaskRecorder::Role::caller);
  {
    const AllLocks locks(pool_);
    if (!applies_back_pressure()) refuse(cell, RejectReason::shut_down);
    pool_.workers.add_caller(activation);
    pool_.queue.admit_unqueued(cell);
    Submission(pool_, cell).record();
    TaskQueue::take_unqueued(cell, runner.task_recorder());
    activation.assign(cell, record::now());
  }
  const auto remove = [this](Activation* caller) {
    if (pool_.is_inherited()) return;
    const std::lock_guard lock(pool_.control);
    pool_.workers.remove_caller(*caller);
  };
  const std::unique_ptr<Activation, decltype(remove)> listed(&activation, remove);
  runner.run(cell);
}

void Admission::discard(Cell& cell, RejectReason reason) {
  {
    const TaskQueue::BothLocks locks(pool_.queue);
    pool_.queue.admit_unqueued(cell);
    Submission(pool_, cell).record();
    pool_.queue.retire_unqueued(cell, Outcome::discarded);
  }
  pool_.settle(cell, Outcome::discarded, reason);
}

void Admission::discard_oldest(Cell& cell) {
  const TerminationGuard guard(pool_);
  Cell evicted;
  const auto settle_evicted = [&] {
    if (evicted.callable) pool_.settle(evicted, Outcome::discarded, RejectReason::saturated);
  };
  try {
    if (const std::optional<RejectReason> reason = attempt(cell, {.evicted = &evicted})) discard(cell, *reason);
  } catch (const std::bad_alloc&) {
    settle_evicted();
    throw;
  }
  settle_evicted();
}

[[gnu::noinline]] void Admission::block(Cell& cell, Duration limit) {
  const Time deadline = deadline_in(limit);
  const record::Subject subject{.pool = pool_.record->id(), .label = cell.group->label().id};
  const record::ScopedWait note(
      {.kind = record::WaitKind::queue_space, .subject = subject, .deadline = unless_never(deadline)});
  CancellableWait wait(room_);
  for (bool has_time = true;;) {
    std::uint32_t room_seen = 0;
    cell.queued_at = record::now();
    const std::optional<RejectReason> reason = attempt(cell, {.room_seen = &room_seen});
    if (!reason) return;
    if (*reason != RejectReason::saturated || !has_time) refuse(cell, *reason);
    if (const std::lock_guard lock(pool_.control); !applies_back_pressure()) refuse(cell, RejectReason::shut_down);
    ++sleeping_submitters_;
    try {
      has_time = wait.sleep(room_seen, deadline) && record::monotonic_now() < deadline;
    } catch (const Cancelled&) {
      --sleeping_submitters_;
      count_rejection(cell, *reason);
      throw;
    }
    --sleeping_submitters_;
  }
}

}  // namespace poolstat::detail
