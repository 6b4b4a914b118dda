#include "executor/shutdown.hpp"

#include <unistd.h>

#include <system_error>
#include <thread>

#include "executor/pool.hpp"
#include "executor/worker/runner.hpp"

namespace poolstat::detail {
namespace {

// Idle workers exit in microseconds. Only a hook that blocks can use up this time.
constexpr auto time_for_idle_workers = std::chrono::seconds(1);

record::WaitNote termination_of(const Pool& pool, Time deadline) {
  return {.kind = record::WaitKind::termination,
          .subject = {.pool = pool.record->id()},
          .deadline = unless_never(deadline)};
}

}  // namespace

TerminationGuard::TerminationGuard(Pool& pool, Kind kind)
    : pool_(pool.shared_from_this()), outer_(std::exchange(innermost, this)) {
  if (kind == Kind::worker) return;
  const std::lock_guard lock(pool.control);
  ++pool.shutdown.guard_count_;
}

TerminationGuard::~TerminationGuard() {
  if (!pool_->is_inherited()) pool_->shutdown.release_guard();
  innermost = outer_;
}

std::size_t TerminationGuard::count_own(const Pool& pool) {
  std::size_t count = 0;
  for (const TerminationGuard* guard = innermost; guard != nullptr; guard = guard->outer_)
    count += guard->pool_.get() == &pool;
  return count;
}

void Shutdown::set_state(PoolState state) {
  static_assert(static_cast<int>(PoolState::terminated) == static_cast<int>(record::PoolState::terminated));
  pool_.record->set_state(static_cast<record::PoolState>(state));
  state_ = state;
}

void Shutdown::release_guard() {
  std::unique_lock control(pool_.control);
  const auto is_idle = [this] {
    const bool is_closing = state_ == PoolState::shutdown || state_ == PoolState::stop;
    if (guard_count_ != 1 || !is_closing) return false;
    const TaskQueue::BothLocks locks(pool_.queue);  // so that no task is on its way from a registry to the queue
    return !pool_.queue.has_work();
  };
  if (counts_as_busy_ && is_idle()) report_idle(control);
  const bool awaits_follow_ups = joint_drain_ && state_ == PoolState::shutdown;
  if (!awaits_follow_ups && is_idle()) tidy(control);
  --guard_count_;
  changed_.notify_all();
}

void Shutdown::report_idle(std::unique_lock<std::mutex>& control) {
  counts_as_busy_ = false;
  if (!joint_drain_->remove_busy_member()) return;
  const std::shared_ptr<JointDrain> drain = joint_drain_;
  control.unlock();
  drain->dissolve();
  control.lock();
}

void Shutdown::join(const std::shared_ptr<JointDrain>& drain) {
  const std::lock_guard control(pool_.control);
  if (joint_drain_ || state_ > PoolState::shutdown) return;
  joint_drain_ = drain;
  note_admission();
}

void Shutdown::leave(const JointDrain& drain) {
  const TerminationGuard guard(pool_);  // its end terminates the pool, if that is idle
  const std::lock_guard control(pool_.control);
  if (joint_drain_.get() != &drain) return;
  joint_drain_.reset();
  counts_as_busy_ = false;
}

bool Shutdown::is_called_by_other_member() const {
  return joint_drain_ && state_ == PoolState::shutdown && joint_drain_->is_in_task_of_member_besides(pool_);
}

void Shutdown::note_admission() {
  if (joint_drain_ && !std::exchange(counts_as_busy_, true)) joint_drain_->add_busy_member();
}

void Shutdown::tidy(std::unique_lock<std::mutex>& control) {
  set_state(PoolState::tidying);
  std::vector<Cell> stranded;
  if (closers_.empty()) {
    strands_kept_tasks_ = true;
    const TaskQueue::BothLocks locks(pool_.queue);
    had_memory_for([&] {
      pool_.queue.retire_if(Place::kept, Outcome::cancelled, stranded,
                            [](const Cell& cell) { return cell.state->has_waiter(); });
    });
  }
  control.unlock();
  settle_cancelled(stranded);
  pool_.outside_work.close();
  pool_.timers.timer_thread().stop();
  {
    const FifoQueue::TrimmedSegments trimmed = pool_.queue.memory().trim(0);
  }
  pool_.callbacks->call("terminated hook", pool_.callbacks->hooks().terminated);
  control.lock();
  set_state(PoolState::terminated);
  pool_.kept_alive.reset();  // the caller's guard has a reference too
}

void Shutdown::settle_cancelled(std::vector<Cell>& cells) {
  for (Cell& cell : cells) pool_.settle(cell, Outcome::cancelled);
}

void Shutdown::wait_if_empty() {
  if (TerminationGuard::count_own(pool_) != 0) return;
  if (const AllLocks locks(pool_); pool_.queue.has_work() || pool_.workers.busy_count() != 0) return;
  wait(deadline_in(time_for_idle_workers));
}

[[gnu::noinline]] bool Shutdown::wait(Time deadline, const std::stop_token& skip) {
  if (state_ == PoolState::terminated) return true;
  const record::ScopedWait note(termination_of(pool_, deadline));
  const std::stop_callback wake(skip, [this] {
    const std::lock_guard control(pool_.control);
    changed_.notify_all();
  });
  std::unique_lock control(pool_.control);
  while (state_ != PoolState::terminated && !skip.stop_requested() && wait_until(changed_, control, deadline)) {
  }
  return state_ == PoolState::terminated;
}

void Shutdown::refuse_to_wait_for_itself(Duration limit) const {
  if (deadline_in(limit) != never || state_ == PoolState::terminated || TerminationGuard::count_own(pool_) == 0) return;
  throw std::system_error(
      std::make_error_code(std::errc::resource_deadlock_would_occur),
      "a task of pool \"" + pool_.options.name + "\" cannot wait forever for that pool to terminate");
}

bool Shutdown::await(Duration limit) {
  refuse_to_wait_for_itself(limit);
  return limit.nanoseconds() <= Span(0) ? state_ == PoolState::terminated : wait(deadline_in(limit));
}

void Shutdown::notify_closers(const TaskInfo& task, Outcome outcome, const StateRef& state) {
  const bool failed = outcome == Outcome::failed;
  const std::lock_guard control(pool_.control);
  for (const Closer& closer : closers_) {
    had_memory_for([&] {
      (failed ? closer.result->failed : closer.result->interrupted).push_back(task);
      if (failed && closer.supervision != nullptr && state && state->has_future())
        closer.supervision->failed_futures.push_back({task.id, state});
    });
  }
}

CloseResult Shutdown::close(const CloseOptions& options, CloseSupervision* supervision) {
  refuse_to_wait_for_itself(options.drain);
  refuse_to_wait_for_itself(options.cancel);
  const Time start = record::monotonic_now();
  Time drain_deadline = after(start, options.drain);

  CloseResult result;
  const auto unregister = [this](CloseResult* closer) {
    const std::lock_guard control(pool_.control);
    std::erase_if(closers_, [closer](const Closer& other) { return other.result == closer; });
    if (closers_.empty()) pool_.record->set_drain_deadline(std::nullopt);
  };
  std::unique_ptr<CloseResult, decltype(unregister)> listed(&result, unregister);
  {
    const std::lock_guard control(pool_.control);
    closers_.push_back({&result, supervision});
    pool_.record->set_drain_deadline(unless_never(drain_deadline));
  }

  begin();
  bool drained = wait(drain_deadline, options.skip_drain);
  while (!drained && supervision != nullptr && !options.skip_drain.stop_requested()) {
    const std::optional<Time> extended = supervision->extend_drain();
    if (extended) pool_.record->set_drain_deadline(drain_deadline = *extended);
    drained = wait(drain_deadline, options.skip_drain);
    if (!extended) break;
  }
  result.drain_time = record::monotonic_now() - start;
  if (!drained) {
    if (!options.skip_drain.stop_requested()) pool_.record->drain_timed_out();
    // A report made by on_overrun shows this wait.
    const record::ScopedWait note(termination_of(pool_, drain_deadline));
    pool_.callbacks->call("on_overrun callback", options.on_overrun);
  }

  const Time cancel_start = record::monotonic_now();
  result.unfinished.queued = stop().queued;
  result.terminated = wait(after(cancel_start, supervision != nullptr ? supervision->cancel_limit() : options.cancel));
  if (!result.terminated) pool_.record->cancel_timed_out();
  if (!drained) result.cancel_time = record::monotonic_now() - cancel_start;
  {
    // Lists the running tasks and leaves `closers_` under the same locks, so that each task is reported as either
    // running or ended, never both or neither.
    const AllLocks locks(pool_);
    result.unfinished.running = pool_.describe_started();
    std::erase_if(closers_, [&](const Closer& closer) { return closer.result == &result; });
  }
  listed.reset();
  return result;
}

void Shutdown::cancel_leftovers() {
  const TerminationGuard guard(pool_);
  std::vector<Cell> cancelled;
  if (pool_.options.on_destroy == OnDestroy::cancel) {
    std::vector<TaskInfo> running;
    cancelled = stop_everything(Outcome::cancelled, running);
  } else {
    begin();
    const std::lock_guard control(pool_.control);
    {
      const TaskQueue::BothLocks locks(pool_.queue);
      pool_.timers.prepare_to_cancel(cancelled);
      pool_.timers.cancel_for_good(cancelled);
      pool_.queue.retire_if(Place::kept, Outcome::cancelled, cancelled);
    }
    pool_.workers.ensure_workers();
  }
  settle_cancelled(cancelled);
}

[[gnu::noinline]] void Shutdown::destroy() {
  while (!had_memory_for([this] { cancel_leftovers(); })) std::this_thread::sleep_for(TimerThread::retry_pause);
  const std::size_t own_guards = TerminationGuard::count_own(pool_);
  const record::ScopedWait note(termination_of(pool_, never));
  std::unique_lock control(pool_.control);
  // Registered tasks may depend on the calling task, so it cannot wait for them. The pool lives on until they end.
  const bool is_own_task = own_guards != 0 || Runner::is_in_stay_away_from(pool_);
  if (is_own_task && state_ != PoolState::terminated) {
    pool_.kept_alive = pool_.shared_from_this();
    pool_.workers.set_awaits_registry(false);
    pool_.workers.wake_all();
  }
  if (own_guards != 0 && pool_.queue.has_work()) {
    // This thread may be the only worker that could run the queued tasks, so start another.
    pool_.allow_more_threads(1);
    pool_.workers.start(nullptr);
  }

  Time warn_at = deadline_in(pool_.options.destructor_warning);
  while (state_ != PoolState::terminated && (!is_own_task || guard_count_ > own_guards)) {
    if (wait_until(changed_, control, warn_at)) continue;
    warn_at = never;
    pool_.workers.ensure_workers();
    control.unlock();
    had_memory_for([this] { warn_of_slow_destructor(); });
    control.lock();
  }
  pool_.workers.set_awaits_registry(true);
  control.unlock();
  pool_.workers.join();
  // Otherwise the pool terminates only after this thread's task.
  if (!is_own_task) pool_.timers.timer_thread().join();
}

void Shutdown::warn_of_slow_destructor() {
  std::vector<TaskInfo> running;
  std::size_t queued = 0;
  std::size_t waiting = 0;
  {
    const AllLocks locks(pool_);
    running = pool_.workers.describe_running();
    queued = pool_.queue.ready_count();
    waiting = pool_.queue.registered_count();
  }
  const auto milliseconds = [](Span span) { return std::to_string(span / std::chrono::milliseconds(1)) + " ms"; };
  std::string text = "poolstat: the destructor of pool \"" + pool_.options.name + "\" has waited " +
                     milliseconds(pool_.options.destructor_warning.nanoseconds()) + ", with " +
                     std::to_string(running.size()) + " running and " + std::to_string(queued) + " queued" +
                     (waiting != 0 ? ", and " + std::to_string(waiting) + " waiting without a thread" : "") + ":\n";
  for (const TaskInfo& task : running)
    text += "  " + format_task(task) + ", running for " + milliseconds(task.age) + '\n';
  text += "  To see why, run: poolstat " + std::to_string(getpid()) + '\n';
  // Uses write() because the stuck task may hold stdio's lock.
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace poolstat::detail
