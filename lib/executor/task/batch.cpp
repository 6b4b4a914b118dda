#include <bit>
#include <mutex>
#include <poolstat/detail/batch.hpp>

#include "executor/task/cancellable_wait.hpp"
#include "record/unchecked_access.hpp"

namespace poolstat::detail {

struct Batch::Results {
  std::mutex mutex;  // guards the rest
  std::optional<std::size_t> first_success;
  std::size_t last_failure = 0, failures = 0;
  Futex changes = 0;
};

Batch::Batch(Duration limit) : deadline_(deadline_in(limit)), results_(record::make_shared_unchecked<Results>()) {}

Batch::~Batch() {
  cancel_the_rest();
  if (may_leave_tasks_running_) return;
  for (const StateRef& task : tasks_) wait_unless_handed_back(*task);
}

// A cancelled Task in someone's hands will never run, and its holder may keep it for any length of time.
[[gnu::noinline]] void Batch::wait_unless_handed_back(TaskState& task) {
  if (task.is_inherited() || task.is_detached()) return;
  const this_task::Uninterrupted uninterrupted;
  if (!task.is_ready()) task.wait_for(Duration::forever());
  sanitizer_acquire(&task.status_);
}

// Cancels in reverse order. Otherwise stopping a running task would free its worker to start a task that is about to be
// cancelled.
void Batch::cancel_the_rest() {
  std::for_each(tasks_.rbegin(), tasks_.rend(), [](const StateRef& task) { task->cancel(); });
}

TaskOptions Batch::prepare_next(TaskOptions options) {
  tasks_.reserve(std::bit_ceil(tasks_.size() + 1));
  options.on_outcome = [results = results_, index = tasks_.size(),
                        own = std::move(options.on_outcome)](Outcome outcome) {
    {
      const std::lock_guard lock(results->mutex);
      if (outcome != Outcome::succeeded) {
        results->last_failure = index;
        ++results->failures;
      } else if (!results->first_success) {
        results->first_success = index;
      }
      ++results->changes;
    }
    futex_wake(&results->changes);
    if (own) own(outcome);
  };
  return options;
}

[[gnu::noinline]] void Batch::wait_for_all() {
  for (const StateRef& task : tasks_) {
    const Duration left = deadline_ == never ? Duration::forever() : deadline_ - record::monotonic_now();
    if (!task->is_ready() && !task->wait_for(left)) break;
    sanitizer_acquire(&task->status_);
  }
  may_leave_tasks_running_ = true;
}

[[gnu::noinline]] std::size_t Batch::wait_for_first_success() {
  if (tasks_.empty()) throw std::invalid_argument("poolstat: invoke_any needs at least one task");
  for (const StateRef& task : tasks_) task->announce_waiter();
  CancellableWait wait(results_->changes);
  std::size_t shown = 0;  // the record has room for one awaited task: the first that has not ended
  for (;;) {
    std::unique_lock lock(results_->mutex);
    const std::uint32_t changes = results_->changes;
    if (results_->first_success || results_->failures == tasks_.size()) {
      const std::size_t index = results_->first_success.value_or(results_->last_failure);
      may_leave_tasks_running_ = results_->first_success.has_value();
      lock.unlock();
      cancel_the_rest();
      wait_unless_handed_back(*tasks_[index]);  // so that a stop request cannot end the wait in Future::get
      return index;
    }
    lock.unlock();

    record::Subject subject;
    for (; shown < tasks_.size(); ++shown) {
      TaskState& task = *tasks_[shown];
      const std::lock_guard task_lock(task.lock_);
      subject = {task.pool_id_, task.id_, task.label_id_};
      if (task.holder_ != TaskState::Holder::ended) break;
    }
    const record::ScopedWait note(
        {.kind = record::WaitKind::future, .subject = subject, .deadline = unless_never(deadline_)});
    if (wait.sleep(changes, deadline_)) continue;
    may_leave_tasks_running_ = true;
    throw TimedOut("poolstat: no task of invoke_any succeeded in time");
  }
}

}  // namespace poolstat::detail
