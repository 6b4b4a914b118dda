#include <poolstat/serial_queue.hpp>

#include "executor/overrun.hpp"
#include "executor/queue/registry.hpp"
#include "executor/task/cancellable_wait.hpp"
#include "executor/task/stamp.hpp"
#include "executor/task/task_impl.hpp"
#include "record/unchecked_access.hpp"

namespace poolstat {
namespace detail {

// The tasks of a SerialQueue that have not ended, in order. Only the first is ready or running, and its end makes the
// next one ready. `mutex_` is taken before the pool's locks.
class SerialTasks : public std::enable_shared_from_this<SerialTasks> {
 public:
  explicit SerialTasks(Pool& pool) : pool_(pool.shared_from_this()) {}

  [[nodiscard]] Pool& pool() const { return *pool_; }

  void admit(Cell& cell, const TaskOptions& options, Site site) {
    Pool& pool = *pool_;
    auto& task = static_cast<SerialTask&>(*cell.state);
    stamp(pool, cell, options, site);
    submit_new(pool, cell, [&] {
      if (pool.is_inherited()) pool.admission.refuse(cell, RejectReason::forked);
      const std::lock_guard lock(mutex_);
      if (is_closed_) pool.admission.refuse(cell, RejectReason::shut_down);
      // A shutdown hands the waiting tasks back in order of this time.
      cell.queued_at = last_queued_at_ = std::max(record::now(), last_queued_at_ + 1);
      task.queue_ = shared_from_this();
      task.admit(pool, cell, turn_after(last_));
      task.is_listed_ = true;
      task.previous_ = std::exchange(last_, &task);
      (task.previous_ != nullptr ? task.previous_->next_ : first_) = &task;
      if (first_ == &task) task.make_ready(false);
    });
  }

  void remove(SerialTask& task, Outcome outcome) noexcept {
    if (pool_->is_inherited()) return;
    const std::lock_guard lock(mutex_);
    if (!std::exchange(task.is_listed_, false)) return;
    if (outcome == Outcome::failed || outcome == Outcome::interrupted) {
      for (CloseResult* result : closers_) {
        had_memory_for(
            [&] { (outcome == Outcome::failed ? result->failed : result->interrupted).push_back(task.describe()); });
      }
    }
    (task.previous_ != nullptr ? task.previous_->next_ : first_) = task.next_;
    (task.next_ != nullptr ? task.next_->previous_ : last_) = task.previous_;
    if (task.next_ == nullptr) {
      ++changes_of_last_;
      if (waiters_ != 0) futex_wake(&changes_of_last_);
      return;
    }
    if (task.previous_ == nullptr) return task.next_->make_ready(false);
    task.next_->change_awaited(turn_after(task.previous_));
  }

  // Returns false if a task is left at the deadline.
  bool wait_until_empty(Time deadline, const std::stop_token& give_up = {}) {
    const this_task::Uninterrupted uninterrupted;
    const std::stop_callback wake(give_up, CancellableWait::Waker{&changes_of_last_});
    StateRef awaited;
    for (bool has_time = true;;) {
      const std::uint32_t changes = changes_of_last_;
      const StateRef task = last();
      if (!task) break;
      if (!has_time || give_up.stop_requested()) return false;
      awaited = task;
      const record::ScopedWait note({.kind = record::WaitKind::future,
                                     .subject = task->as_awaited().subject,
                                     .deadline = unless_never(deadline)});
      ++waiters_;
      has_time = futex_wait(changes_of_last_, changes, deadline);
      --waiters_;
    }
    if (awaited && awaited->has_ended()) awaited->wait_for(Duration::forever());  // its future is about to resolve
    return true;
  }

  CloseResult close(const CloseOptions& options) {
    CloseResult result;
    const auto unlist = [this](CloseResult* closer) {
      const std::lock_guard lock(mutex_);
      std::erase(closers_, closer);
    };
    std::unique_ptr<CloseResult, decltype(unlist)> listed(&result, unlist);
    {
      const std::lock_guard lock(mutex_);
      is_closed_ = true;
      closers_.push_back(&result);
    }
    const Time start = record::monotonic_now();
    result.terminated = wait_until_empty(after(start, options.drain), options.skip_drain);
    result.drain_time = record::monotonic_now() - start;
    CloseResult overrun;
    if (!result.terminated) {
      call_on_overrun(options, overrun);
      const Time cancel_start = record::monotonic_now();
      result.unfinished.queued = hand_back();
      if (const StateRef running = last()) running->stop_for(StopCause::shutdown_now);
      result.terminated = wait_until_empty(after(cancel_start, options.cancel));
      result.cancel_time = record::monotonic_now() - cancel_start;
    }
    listed.reset();
    result.failed.insert(result.failed.begin(), overrun.failed.begin(), overrun.failed.end());
    if (const StateRef running = last())
      result.unfinished.running.push_back(static_cast<SerialTask&>(*running).describe());
    return result;
  }

 private:
  static record::AwaitNote turn_after(SerialTask* previous) {
    return {record::AwaitKind::turn, previous != nullptr ? previous->as_awaited().subject : record::Subject{}};
  }

  StateRef last() {
    const std::lock_guard lock(mutex_);
    return last_ != nullptr ? StateRef(*last_) : StateRef();
  }

  std::vector<Task> hand_back() {
    Pool& pool = *pool_;
    const RemovalGuard guard(pool);
    std::vector<Cell> cells;
    {
      const std::lock_guard lock(mutex_);
      const AllLocks locks(pool);
      std::size_t count = 0;
      for (const SerialTask* task = first_; task != nullptr; task = task->next_) ++count;
      cells.reserve(count);
      for (SerialTask* task = first_; task != nullptr; task = task->next_) {
        if (task->claim()) {
          cells.push_back(task->retire(Outcome::returned));
        } else if (task->place == Place::ready) {
          cells.push_back(pool.queue.retire(*task->queued_cell, Outcome::returned));
        }
      }
    }
    pool.admission.wake_blocked();
    return make_tasks(pool, cells);
  }

  const std::shared_ptr<Pool> pool_;
  Futex changes_of_last_ = 0;
  std::atomic<int> waiters_ = 0;
  std::mutex mutex_;  // guards the rest
  SerialTask *first_ = nullptr, *last_ = nullptr;
  Ticks last_queued_at_ = 0;
  bool is_closed_ = false;
  std::vector<CloseResult*> closers_;
};

void SerialTask::on_end(Outcome outcome) noexcept {
  if (const std::shared_ptr<SerialTasks> queue = std::move(queue_)) queue->remove(*this, outcome);
}

TaskInfo SerialTask::describe() {
  const std::lock_guard lock(lock_);
  return detail::describe(id_, label(), extras(),
                          holder_ == Holder::activation ? activation_->started_at() : record::now());
}

}  // namespace detail

SerialQueue::SerialQueue(Executor& pool, const TaskOptions& options)
    : options_(options), tasks_(record::make_shared_unchecked<detail::SerialTasks>(detail::pool_of(pool))) {}

SerialQueue::~SerialQueue() {
  const detail::Pool& pool = tasks_->pool();
  if (!pool.is_inherited() && !detail::Runner::is_in_task_of(pool)) tasks_->wait_until_empty(detail::never);
}

void SerialQueue::admit(detail::Cell& cell, const TaskOptions& options, Site site) {
  const std::shared_ptr<detail::SerialTasks> tasks = tasks_;  // the task may destroy this queue before admit() returns
  tasks->admit(cell, options, site);
}

CloseResult SerialQueue::close(CloseOptions options) {
  const std::shared_ptr<detail::SerialTasks> tasks = tasks_;
  return tasks->pool().is_inherited() ? CloseResult{.terminated = true} : tasks->close(options);
}

}  // namespace poolstat
