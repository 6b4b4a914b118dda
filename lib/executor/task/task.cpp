#include <poolstat/drainable.hpp>
#include <poolstat/task.hpp>

#include "executor/pool.hpp"
#include "executor/task/cancellable_wait.hpp"
#include "executor/task/task_impl.hpp"
#include "executor/worker/runner.hpp"

namespace poolstat {

Task detail::make_task(Pool& pool, Cell& cell, std::optional<RejectReason> rejection) {
  pool.timers.unwatch(cell);
  auto impl = std::make_unique<TaskImpl>(TaskImpl{{}, pool.record, pool.callbacks, rejection});
  impl->cell = std::move(cell);
  return Task(std::move(impl));
}

std::vector<Task> detail::make_tasks(Pool& pool, std::vector<Cell>& cells) {
  for (const Cell& cell : cells) {
    if (cell.state) cell.state->on_handed_back();
  }
  std::vector<Task> tasks;
  try {
    tasks.reserve(cells.size());
    for (Cell& cell : cells) tasks.push_back(make_task(pool, cell));
  } catch (const std::bad_alloc&) {
    // The remaining tasks end like Tasks that nobody runs: they count as abandoned, and their futures resolve.
    for (Cell& cell : std::span(cells).subspan(tasks.size())) {
      pool.record->abandon(*cell.group);
      pool.settle(cell, Outcome::returned);
    }
    throw;
  }
  return tasks;
}

Task::Task(std::unique_ptr<detail::TaskImpl> impl) noexcept : parcel_(std::move(impl)) {}
Task::Task(Task&& other) noexcept = default;

Task& Task::operator=(Task&& other) noexcept {
  Task(std::move(other)).parcel_.swap(parcel_);
  return *this;
}

Task::~Task() {
  // A forked child must not end its copy of the task, because the parent still owns the original.
  if (!parcel_ || (parcel_->origin->is_inherited() && parcel_->rejection != RejectReason::forked)) return;
  if (!parcel_->rejection) parcel_->origin->abandon(*parcel_->cell.group);
  dismiss();
}

detail::TaskImpl& Task::parcel() const {
  if (!parcel_) throw std::logic_error("poolstat: this Task is empty: it was run, posted, dismissed or moved from");
  return *parcel_;
}

void Task::operator()() {
  using detail::Activation;
  detail::Cell& cell = parcel().cell;
  if (kind_of(cell) == detail::TaskState::Kind::coroutine) {
    // A coroutine needs a pool to resume on. This one's destructor waits for it.
    return Executor({.name = parcel_->callbacks->pool_name(), .core_threads = 1}).post(std::move(*this));
  }
  const std::unique_ptr<detail::TaskImpl> impl = std::move(parcel_);
  Activation activation(0);
  activation.assign(cell, record::now());

  // A task that is run from inside another task is asked to stop when the outer task is.
  Activation* outer = detail::interruptible_task();
  const std::stop_callback forward(outer != nullptr ? outer->wake_token() : std::stop_token(), [&] {
    std::stop_source source = activation.request_stop(detail::StopCause::shutdown_now);
    detail::deliver_stop(source);
  });
  detail::Runner runner(impl->callbacks, activation);
  runner.run(cell);
  if (runner.unclaimed_error) std::rethrow_exception(runner.unclaimed_error);
}

void Task::dismiss() {
  const std::unique_ptr<detail::TaskImpl> impl = std::move(parcel_);
  if (!impl) return;
  impl->callbacks->settle(impl->cell, impl->rejection ? Outcome::rejected : Outcome::returned, impl->rejection);
}

TaskInfo Task::info() const { return detail::describe(parcel().cell); }

const std::optional<Job>& Task::job() const {
  static constinit const std::optional<Job> none;
  const detail::Extras* extras = detail::extras_of(parcel().cell);
  return extras != nullptr ? extras->job : none;
}

std::optional<Schedule> Task::schedule() const {
  const detail::Extras* extras = detail::extras_of(parcel().cell);
  if (extras == nullptr || !extras->timing) return std::nullopt;
  const detail::Timing& timing = *extras->timing;
  Schedule schedule{.due_at = detail::on_steady_clock(timing.due)};
  if (timing.last_run) schedule.last_run = detail::on_steady_clock(*timing.last_run);
  if (extras->is_periodic()) schedule.period = timing.period;
  return schedule;
}

void Unfinished::dismiss() {
  for (Task& task : queued) task.dismiss();
  queued.clear();
}

}  // namespace poolstat
