// Entering and leaving the registries of a pool's lanes, and the way from there to the ready queue.
#pragma once

#include <thread>

#include "executor/pool.hpp"
#include "executor/worker/runner.hpp"

namespace poolstat::detail {

// The calling worker's own lane, or for any other thread the one whose turn it is.
[[nodiscard]] inline Lane& choose_lane(Pool& pool, std::uint64_t task_id) {
  Lane* own = Runner::lane_in(pool);
  return own != nullptr ? *own : pool.queue.lane_for(task_id);
}

// Adds `task` to a registry if the pool is open to `cell`, and then calls `admit` with the Registration, under the
// lane's lock. Otherwise returns the reason.
template <class Admit>
[[nodiscard]] std::optional<RejectReason> register_if_open(Pool& pool, RegisteredTask& task, const Cell& cell,
                                                           Admit admit) {
  if (pool.is_inherited()) return RejectReason::forked;
  pool.queue.open_lanes();
  Lane& lane = choose_lane(pool, cell.id);
  if (const std::lock_guard lock(lane.lock); pool.shutdown.state() == PoolState::running) {
    admit(lane.add(task));
    return std::nullopt;
  }
  const std::lock_guard control(pool.control);
  if (!pool.admission.is_open_to(cell)) return RejectReason::shut_down;
  const std::lock_guard lock(lane.lock);
  admit(lane.add(task));
  pool.shutdown.note_admission();
  return std::nullopt;
}

// For a worker of the pool. It will see for itself whether the pool can now terminate.
inline void unregister_on_worker(Registration registration) noexcept {
  StateRef task;  // released after the lock is
  const std::lock_guard lock(registration.lane().lock);
  task = registration.lane().remove(registration);
}

// Held by any other thread while it removes an entry. Lets a pool that has nothing else to wait for terminate.
class RemovalGuard {
 public:
  explicit RemovalGuard(Pool& pool) : pool_(pool), guard_(pool) {}
  RemovalGuard(const RemovalGuard&) = delete;
  RemovalGuard& operator=(const RemovalGuard&) = delete;
  ~RemovalGuard() {
    const std::lock_guard control(pool_.control);
    if (pool_.shutdown.state() == PoolState::running) return;
    // A worker may have emptied another lane's registry just now. It counts under the producer lock before it sleeps,
    // so counting under that lock here ensures that one of the two threads sees both removals.
    std::unique_lock producer(pool_.queue.producer_lock);
    const bool is_empty = pool_.queue.registered_count() == 0;
    producer.unlock();
    if (is_empty) pool_.workers.wake_all();
  }

 private:
  Pool& pool_;
  TerminationGuard guard_;
};

// What a poster must do for the workers after it has released the queue's locks. By then the task may have run and
// destroyed the pool, so this holds the pool if it needs it.
class WorkerCall {
 public:
  // Call one of these once the task is in the queue.
  void decide_under_producer_lock(Pool& pool) {
    sleeper_ = pool.workers.claim_sleeper();
    const bool may_grow =
        pool.workers.count() < pool.sizes.max_threads && pool.queue.shared_ready_count() > pool.sizes.queue_capacity;
    if (pool.is_below_core() || may_grow) needs_thread_ = pool.shared_from_this();
  }
  void decide_under_lane_lock(Pool& pool) {
    if (pool.workers.has_sleeper_to_wake()) has_sleeper_ = pool.shared_from_this();
    if (pool.is_below_core()) needs_thread_ = pool.shared_from_this();
  }

  void make() {
    if (has_sleeper_) has_sleeper_->workers.wake_one();
    if (sleeper_ != nullptr) futex_wake(sleeper_);
    if (needs_thread_) start_thread(*needs_thread_);
  }

 private:
  [[gnu::noinline]] static void start_thread(Pool& pool) {
    const std::lock_guard control(pool.control);
    pool.workers.ensure_workers();
    pool.workers.grow_if_saturated();
  }

  Futex* sleeper_ = nullptr;
  std::shared_ptr<Pool> has_sleeper_, needs_thread_;
};

// Puts a task in the ready queue, whatever the queue's capacity and the pool's state. Something must keep the pool from
// terminating: the task's registration, or the caller's own task.
//
// `take` is called with the locks held, that of `lane` among them. It returns the cell, or null to leave the queue as
// it is. `label` and `extras` are the task's. If the call throws std::bad_alloc, it has not called `take`. A worker
// runs the task next if it posts to its own lane, unless the task `goes_last`.
template <class Take>
void enqueue_regardless(Pool& pool, Lane& lane, const record::Label& label, const Extras* extras, Arrival arrival,
                        Take take, bool goes_last = false) {
  TaskQueue& queue = pool.queue;
  WorkerCall call;
  // In a chain each task's end makes one task ready. Waking another worker for it would cost more than the task.
  const auto is_next_for_caller = [&](std::size_t ready) {
    return arrival == Arrival::woken && ready == 1 && Runner::is_between_tasks_of(pool);
  };
  if (queue.lanes_may_hold(extras)) {
    Lane* own = Runner::lane_in(pool);
    Lane& target = own != nullptr ? *own : lane;
    record::Group& group = pool.record->group(label, *target.record);
    const Lane::Poster poster = own != nullptr && !goes_last ? Lane::Poster::owner : Lane::Poster::other;
    const bool is_in_order = lane.rank <= target.rank;
    const std::lock_guard first((is_in_order ? lane : target).lock);
    std::unique_lock second((is_in_order ? target : lane).lock, std::defer_lock);
    if (&target != &lane) second.lock();
    target.reserve(poster);
    Cell* cell = take();
    if (cell == nullptr) return;
    cell->group = &group;
    queue.admit_to_lane(*cell, target, poster, arrival);
    if (!is_next_for_caller(target.ready_count())) call.decide_under_lane_lock(pool);
  } else {
    record::Group& group = pool.record->group(label);
    const std::lock_guard producer(queue.producer_lock);
    std::unique_lock consumer(queue.consumer_lock, std::defer_lock);
    if (queue.order() == QueueOrder::priority) consumer.lock();
    const std::lock_guard lock(lane.lock);
    queue.reserve();
    Cell* cell = take();
    if (cell == nullptr) return;
    cell->group = &group;
    queue.admit(*cell, arrival);
    if (!is_next_for_caller(queue.shared_ready_count())) call.decide_under_producer_lock(pool);
  }
  call.make();
}

// For steps that must not fail, because a task that has been admitted depends on them.
template <class Step>
void retry_until_memory_suffices(Step step) noexcept {  // NOLINT(bugprone-exception-escape): the pool has an owner
  while (!had_memory_for(step)) std::this_thread::sleep_for(TimerThread::retry_pause);
}

}  // namespace poolstat::detail
