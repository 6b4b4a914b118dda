#include <poolstat/detail/suspended_task.hpp>

#include "executor/queue/registry.hpp"
#include "executor/task/stamp.hpp"

namespace poolstat::detail {

void WaitingTask::admit(Pool& pool, Cell& cell, const record::AwaitNote& awaited) {
  const Submission submission(pool, cell);
  label_ = &cell.group->label();
  if (extras() != nullptr) on_shutdown_ = extras()->on_shutdown;
  const auto count = [&](Registration registration) {
    registration.lane().record->admit(kind() != Kind::serial);
    registration_ = registration;
    callable_ = std::move(cell.callable);
    context_ = std::move(cell.attachment);
    const std::lock_guard lock(lock_);
    id_ = cell.id;
    pool_id_ = pool.record->id();
    label_id_ = label_->id;
    record::show_suspended(registration.slot(), {pool_id_, id_, label_id_}, cell.queued_at, {awaited});
    is_waiting_ = true;
  };
  if (const auto reason = register_if_open(pool, *this, cell, count)) pool.admission.refuse(cell, *reason);
  submission.record();
}

void WaitingTask::change_awaited(const record::AwaitNote& awaited) {
  const std::lock_guard lock(lock_);
  if (!is_waiting_) return;
  record::SuspendedSlot& slot = registration_.slot();
  record::show_suspended(slot, {pool_id_, id_, label_id_}, slot.since.get() + 1, {awaited});
}

bool WaitingTask::claim() {
  const std::lock_guard lock(lock_);
  return std::exchange(is_waiting_, false);
}

// Under the lane's lock.
Cell WaitingTask::take_cell(Pool& pool) {
  const Ticks since = registration_.slot().since.get();
  return {.callable = std::move(callable_),
          .state = registration_.lane().remove(registration_),
          .id = id_,
          .queued_at = since,
          .group = &pool.record->group(*label_),  // which admit() has made
          .attachment = std::move(context_)};
}

[[gnu::flatten, gnu::noinline]] void WaitingTask::make_ready(bool is_claimed) noexcept {
  Lane& lane = registration_.lane();
  Pool& pool = lane.pool;
  Cell cell;
  const auto take = [&]() -> Cell* {
    if (!is_claimed && !claim()) return nullptr;
    cell = take_cell(pool);
    cell.queued_at = record::now();
    if (extras() != nullptr) had_memory_for([&] { pool.timers.watch(cell, TaskLimit::queue); });
    return &cell;
  };
  const Arrival arrival = kind() == Kind::serial ? Arrival::has_its_turn : Arrival::woken;
  retry_until_memory_suffices([&] { enqueue_regardless(pool, lane, *label_, extras(), arrival, take); });
}

Cell WaitingTask::retire(Outcome outcome) {
  Lane& lane = registration_.lane();
  if (kind() != Kind::serial) lane.record->count_woken();
  Cell cell = take_cell(lane.pool);
  lane.pool.record->retire(*lane.record, label_id_, id_, static_cast<record::Outcome>(outcome));
  return cell;
}

bool WaitingTask::cancel_alone(std::vector<StateRef>& inputs) {
  if (!claim()) return TaskState::cancel_alone(inputs);
  if (StateRef input = stop_waiting()) had_memory_for([&] { inputs.push_back(std::move(input)); });
  Lane& lane = registration_.lane();
  const RemovalGuard guard(lane.pool);
  std::unique_lock lock(lane.lock);
  Cell cell = retire(Outcome::cancelled);
  lock.unlock();
  lane.pool.settle(cell, Outcome::cancelled);
  return true;
}

bool WaitingTask::is_ended_by(StopCause cause) const {
  return cause != StopCause::shutdown || skips_drain(on_shutdown_);
}

// Each pool's own shutdown decides about its tasks, so this does not cancel the input. Nor is the input destroyed here,
// under the pool's locks, because the task's function holds its future.
WaitingTask* WaitingTask::claim_for_shutdown(StopCause cause) {
  if (!is_ended_by(cause) || !claim()) return nullptr;
  stop_waiting();
  return this;
}

// Someone else had claimed the task when the shutdown came. It may have started since.
void WaitingTask::on_shutdown(StopCause cause) {
  if (is_ended_by(cause)) stop_for(cause);
}

void Continuation::attach(Pool& pool, Cell& cell, const TaskOptions& options, Site site) {
  const StateRef input = input_;  // a shutdown may claim the task as soon as it is admitted
  input->prepare_to_listen();
  stamp(pool, cell, options, site);
  submit_new(pool, cell, [&] { admit(pool, cell, input->as_awaited()); });
  cell.state.leak();  // for on_ready()
  if (!input->listen(*this)) on_ready();
}

StateRef Continuation::on_ready() noexcept {
  const StateRef self(this);
  if (is_inherited() || !claim()) return {};
  if (const StateRef input = std::move(input_); !runs_after_error_ && input->has_error()) {
    take_error_from(*input);
    const std::lock_guard lock(lock_);
    cancelled_ = true;
  }
  make_ready(true);
  return {};
}

StateRef Continuation::stop_waiting() {
  const StateRef kept_for_on_ready(input_->stop_listening() ? this : nullptr);
  return std::move(input_);
}

}  // namespace poolstat::detail
