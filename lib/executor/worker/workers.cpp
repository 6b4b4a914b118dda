#include "executor/worker/workers.hpp"

#include "executor/pool.hpp"

namespace poolstat::detail {
namespace {

// A pool that has been idle for a moment keeps 256 KiB of its queue's spent segments.
constexpr std::size_t idle_spare_segments = 4;
constexpr auto idle_time_before_trim = std::chrono::milliseconds(50);

// Set on a thread that others may be about to join, while its thread_local objects are destroyed.
constinit thread_local const Workers* ending_in = nullptr;

}  // namespace

Workers::~Workers() {
  if (last_to_end_) pthread_detach(*last_to_end_);
}

Futex* Workers::claim_last() {
  Worker& worker = *sleepers_.back();
  sleepers_.pop_back();
  ++searching_;
  worker.is_searching = true;
  worker.woken = 1;
  update_hint();
  return &worker.woken;
}

void Workers::update_hint() {
  if (pool_.queue.order() != QueueOrder::any) return;
  const bool has_sleeper = searching_ == 0 && !sleepers_.empty();
  if (has_sleeper != has_sleeper_to_wake_) has_sleeper_to_wake_ = has_sleeper;
}

[[gnu::noinline]] void Workers::wake_one() {
  std::unique_lock lock(pool_.queue.producer_lock);
  Futex* sleeper = claim_sleeper();
  lock.unlock();
  if (sleeper != nullptr) futex_wake(sleeper);
}

bool Workers::start(Cell* first) {
  std::list<Worker> fresh;
  Entry worker;
  bool has_thread = false;
  const auto launch = [&] {
    worker = fresh.emplace(fresh.end(), pool_.record->id());
    {
      const std::lock_guard lock(pool_.queue.producer_lock);
      sleepers_.reserve(std::bit_ceil(count_ + 1));
    }
    // The new thread first waits for the control lock, so `first` can be admitted after the thread is known to exist.
    has_thread = pool_.start_thread(std::to_string(started_ + 1), [this, worker] { run_thread(worker); }).has_value();
  };
  if (!had_memory_for(launch)) pool_.record->thread_start_failed();
  if (!has_thread) return false;
  ++started_;
  workers_.splice(workers_.end(), fresh);
  pool_.shutdown.expect_worker();
  if (pool_.queue.order() == QueueOrder::any) {
    worker->lane = std::ranges::min_element(pool_.queue.lanes(), {}, &Lane::owners)->get();
    ++worker->lane->owners;
  }

  const TaskQueue::BothLocks locks(pool_.queue);
  pool_.record->set_threads(++count_);
  if (first != nullptr) {
    worker->first = std::move(*first);
    pool_.queue.admit_unqueued(worker->first);
    worker->activation.assign(worker->first, worker->first.queued_at);
  }
  return true;
}

std::size_t Workers::ensure_workers() {
  std::size_t unserved = 0;
  Futex* sleeper = nullptr;
  {
    const TaskQueue::BothLocks locks(pool_.queue);
    const std::size_t ready = pool_.queue.ready_count();
    if (ready == 0) return 0;
    unserved = ready - std::min(ready, idle_count());
    sleeper = claim_sleeper();
  }
  if (sleeper != nullptr) futex_wake(sleeper);
  std::size_t started = 0;
  while (started < unserved && pool_.is_below_core() && start(nullptr)) ++started;
  if (unserved != 0 && count_ == 0) pool_.timers.retry_starting_workers();
  return started;
}

void Workers::grow_if_saturated() {
  {
    const TaskQueue::BothLocks locks(pool_.queue);
    const std::size_t ready = pool_.queue.ready_count();
    if (count_ >= pool_.sizes.max_threads || ready - std::min(ready, idle_count()) <= pool_.sizes.queue_capacity)
      return;
  }
  start(nullptr);
}

void Workers::wake_all() {
  {
    const std::lock_guard lock(pool_.queue.producer_lock);
    if (sleepers_.empty()) return;
    while (!sleepers_.empty()) claim_last();
  }
  for (const Worker& worker : workers_) futex_wake(&worker.woken);
}

std::size_t Workers::idle_count() const {
  return static_cast<std::size_t>(std::ranges::count_if(
      workers_, [](const Worker& worker) { return !worker.has_left && !worker.activation.is_busy(); }));
}

void Workers::for_each_activation(const std::function<void(Activation&)>& visit) {
  for (Worker& worker : workers_) worker.activation.for_each_nested(visit);
  for (Activation* caller : callers_) caller->for_each_nested(visit);
}

std::size_t Workers::busy_count() {
  std::size_t count = 0;
  for_each_activation([&count](const Activation& activation) { count += activation.is_busy() ? 1 : 0; });
  return count;
}

std::vector<TaskInfo> Workers::describe_running() {
  std::vector<TaskInfo> running;
  for_each_activation([&](Activation& activation) {
    if (std::optional<TaskInfo> task = activation.describe_task()) running.push_back(std::move(*task));
  });
  return running;
}

void Workers::request_stops(StopCause cause, std::vector<std::stop_source>& sources) {
  for_each_activation([&sources, cause](Activation& activation) {
    if (std::stop_source source = activation.request_stop(cause); source.stop_possible())
      sources.push_back(std::move(source));
  });
}

void Workers::join() {
  if (ending_in == this) return;
  std::unique_lock lock(pool_.control);
  const std::optional<pthread_t> thread = std::exchange(last_to_end_, std::nullopt);
  lock.unlock();
  if (thread) pthread_join(*thread, nullptr);
}

void Workers::run_thread(Entry worker) {
  {
    const std::lock_guard wait_for_starter(pool_.control);
  }
  std::optional<TerminationGuard> guard(std::in_place, pool_, TerminationGuard::Kind::worker);
  const auto end = [&] {
    if (pool_.is_inherited()) return;  // a task forked, and this is the child
    std::unique_lock lock(pool_.control);
    if (!worker->has_left) {
      leave(*worker, Leaving::regardless);
      if (pool_.shutdown.state() == PoolState::running) start(nullptr);
      ensure_workers();
    }
    lock.unlock();
    pool_.callbacks->call("thread_exit hook", pool_.callbacks->hooks().thread_exit);
    lock.lock();
    workers_.erase(worker);
    const std::optional<pthread_t> before = std::exchange(last_to_end_, pthread_self());
    ending_in = this;
    lock.unlock();
    guard.reset();
    if (before) pthread_join(*before, nullptr);
  };

  pool_.callbacks->call("thread_start hook", pool_.callbacks->hooks().thread_start);
  try {
    work(*worker);
  } catch (...) {  // a task called pthread_exit
    end();
    throw;
  }
  end();
}

void Workers::stop_searching(Worker& worker) {
  if (!std::exchange(worker.is_searching, false)) return;
  --searching_;
  update_hint();
}

// Under the producer lock.
bool Workers::should_leave(bool timed_out) const {
  if (count_ > pool_.sizes.max_threads) return true;
  if (pool_.queue.ready_count() != 0) return false;
  if (pool_.shutdown.state() == PoolState::running) return timed_out && pool_.has_spare_thread();
  return !awaits_registry_ || pool_.queue.registered_count() == 0;
}

// Returns true when there may be a task to take, and false when the worker has left the pool.
[[gnu::noinline]] bool Workers::wait_for_work(Worker& worker) {
  for (bool timed_out = false;;) {
    std::unique_lock lock(pool_.queue.producer_lock);
    stop_searching(worker);
    // Check for tasks before deciding to leave. Other workers take tasks meanwhile, so only an empty queue is sure to
    // stay as it was seen.
    if (count_ <= pool_.sizes.max_threads && pool_.queue.ready_count() != 0) return true;
    if (should_leave(timed_out)) {
      lock.unlock();
      const std::lock_guard control(pool_.control);
      if (leave(worker, timed_out ? Leaving::timed_out : Leaving::unneeded)) return false;
      continue;
    }
    const bool may_time_out = pool_.has_spare_thread() && pool_.shutdown.state() == PoolState::running;
    const Duration idle_timeout = may_time_out ? pool_.sizes.keep_alive : Duration::forever();
    worker.woken = 0;
    sleepers_.push_back(&worker);
    update_hint();
    if (worker.lane != nullptr && pool_.queue.ready_count() != 0) {
      sleepers_.pop_back();
      update_hint();
      continue;
    }
    lock.unlock();

    if (sleep(worker, idle_timeout.nanoseconds() == Span::max() ? never : deadline_in(idle_timeout))) return true;
    lock.lock();
    if (worker.woken != 0) return true;
    std::erase(sleepers_, &worker);
    update_hint();
    timed_out = true;
  }
}

// False if the deadline came first.
bool Workers::sleep(Worker& worker, Time deadline) {
  const auto sleep_until = [&](Time time) {
    while (worker.woken == 0) {
      if (!futex_wait(worker.woken, 0, time)) return false;
    }
    return true;
  };
  const bool is_lane_large = worker.lane != nullptr && worker.lane->is_large();
  if (FifoQueue& memory = pool_.queue.memory(); is_lane_large || memory.spare_segments() > idle_spare_segments) {
    if (sleep_until(std::min(deadline, deadline_in(idle_time_before_trim)))) return true;
    const FifoQueue::TrimmedSegments trimmed = memory.trim(idle_spare_segments);
    if (is_lane_large) worker.lane->trim();
  }
  return sleep_until(deadline);
}

// Under the control lock. Deciding and leaving are one step, or a post in between would count on this worker.
bool Workers::leave(Worker& worker, Leaving why) {
  Futex* sleeper = nullptr;
  {
    const TaskQueue::BothLocks locks(pool_.queue);
    if (why != Leaving::regardless && !should_leave(why == Leaving::timed_out)) return false;
    worker.has_left = true;
    pool_.record->set_threads(--count_);
    if (worker.lane != nullptr) --worker.lane->owners;
    // In a closing pool the others may be asleep because of a registered task that has now ended.
    if (pool_.queue.ready_count() != 0 || pool_.shutdown.state() != PoolState::running) sleeper = claim_sleeper();
  }
  if (sleeper != nullptr) futex_wake(sleeper);
  pool_.admission.wake_blocked();
  return true;
}

}  // namespace poolstat::detail
