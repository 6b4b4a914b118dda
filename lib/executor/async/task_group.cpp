#include <poolstat/task_group.hpp>

#include "executor/queue/registry.hpp"
#include "executor/task/cancellable_wait.hpp"
#include "executor/task/stamp.hpp"

namespace poolstat {

using detail::Cell;
using detail::Runner;
using detail::StateRef;

// A shutdown that came just before the child was in the queue has missed it, so this makes up for that.
static void submit_own_work(detail::Pool& pool, Cell& cell, const Runner& poster) {
  const StateRef child = cell.state;
  const bool skips_drain = child->extras() != nullptr && child->extras()->skips_drain();
  pool.admission.submit_regardless(cell);
  const PoolState state = pool.shutdown.state();
  if (state == PoolState::running) return;
  if (skips_drain || (state >= PoolState::stop && poster.activation().is_asked_to_stop())) {
    child->stop_for(detail::StopCause::shutdown_now);
  }
}

// Its future is the group's, so an error that the group does not rethrow is reported as an unread one.
class TaskGroup::Child final : public detail::TaskState {
 public:
  explicit Child(TaskGroup& owner) : TaskState(true, Kind::dependent), group(owner) {}
  void on_end(Outcome outcome) noexcept override { group.on_child_end(*this, outcome); }
  [[nodiscard]] const TaskGroup* parent() const override { return &group; }

  TaskGroup& group;
  Child *older = nullptr, *newer = nullptr;  // under the group's lock
  record::Subject subject;
};

TaskGroup::~TaskGroup() {
  if (std::uncaught_exceptions() > uncaught_exceptions_) cancel();
  wait_for_children();
  if (first_failed_) first_failed_->drop_future();
}

bool TaskGroup::admit(Cell& cell, const detail::StoredOptions& options, Site site, bool must_admit) {
  auto* child = new Child(*this);
  cell.state = StateRef(child);
  stamp_for_queue(pool_, cell, options, site);
  child->subject = {pool_.record->id(), cell.id, cell.group->label().id};

  std::unique_lock lock(lock_);
  child->older = std::exchange(newest_, child);
  (child->older != nullptr ? child->older->newer : oldest_) = child;
  if (is_cancelled_) child->cancel();  // which only marks it, since it is in no pool yet
  if (std::exchange(wakes_for_new_child_, false)) {
    ++changes_;
    detail::futex_wake(&changes_);
  }
  lock.unlock();

  // Once it is admitted the child may end, and the waiter destroy the group.
  detail::Pool& pool = pool_;
  bool is_admitted = true;
  submit_new(pool, cell, [&] {
    if (const Runner* poster = Runner::running_task_of(pool); poster != nullptr && !pool.is_inherited()) {
      return submit_own_work(pool, cell, *poster);
    }
    if (must_admit) return pool.admission.submit(cell);
    is_admitted = !pool.admission.offer(cell);
    if (!is_admitted) pool.settle(cell, Outcome::rejected);
  });
  return is_admitted;
}

void TaskGroup::cancel() {
  std::vector<StateRef> children;
  detail::StopCause cause = detail::StopCause::cancel;
  {
    const std::lock_guard lock(lock_);
    if (std::exchange(is_cancelled_, true) || newest_ == nullptr) return;
    if (pool_.shutdown.state() >= PoolState::stop)
      cause = detail::StopCause::shutdown_now;  // spares protected children
    detail::had_memory_for([&] {
      for (Child* child = newest_; child != nullptr; child = child->older) children.emplace_back(*child);
    });
  }
  // Newest first. Otherwise stopping a running child would free its worker to start one that is about to be cancelled.
  for (const StateRef& child : children) child->stop_for(cause);
}

void TaskGroup::on_child_end(Child& child, Outcome outcome) noexcept {
  // A child that returned early because it was asked to stop has not done its work either.
  if (outcome == Outcome::interrupted) child.fail(std::make_exception_ptr(Cancelled()));
  if (child.has_error()) {
    std::unique_lock lock(lock_);
    // Whoever posted a rejected child has been told already.
    const bool is_first = !first_failed_ && outcome != Outcome::rejected;
    if (is_first) first_failed_ = StateRef(child);
    lock.unlock();
    is_first ? cancel() : child.drop_future();
  }
  std::unique_lock lock(lock_);
  (child.older != nullptr ? child.older->newer : oldest_) = child.newer;
  (child.newer != nullptr ? child.newer->older : newest_) = child.older;
  if (awaited_ != &child) return;
  awaited_ = nullptr;
  const detail::Futex* changes = &changes_;
  ++changes_;
  lock.unlock();  // the waiter may now destroy the group
  detail::futex_wake(changes);
}

void TaskGroup::wait() {
  wait_for_children();
  std::unique_lock lock(lock_);
  is_cancelled_ = false;
  const StateRef failed = std::move(first_failed_);
  lock.unlock();
  if (failed && failed->has_error_besides_cancelled()) failed->claim_result();
  if (detail::Activation* caller = detail::interruptible_task(); caller != nullptr && caller->check())
    throw Cancelled();
  if (failed) failed->claim_result();
}

bool TaskGroup::has_children() {
  const std::lock_guard lock(lock_);
  return newest_ != nullptr;
}

[[gnu::noinline]] void TaskGroup::wait_for_children() {
  if (!has_children() || pool_.is_inherited()) return;
  detail::Activation* caller = detail::interruptible_task();
  std::stop_token token;
  if (caller != nullptr) detail::had_memory_for([&] { token = caller->wake_token(); });
  const std::stop_callback forward_stop(std::move(token), [this] { cancel(); });

  Runner* outer = Runner::running_task_of(pool_);
  if (outer == nullptr) {
    while (has_children()) sleep_until_change(false);
    return;
  }
  outer_.store(outer->group_of_task(), std::memory_order_release);  // pairs with the load in is_waiting_for
  const auto unlink = [](TaskGroup* group) { group->outer_.store(nullptr, std::memory_order_release); };
  const std::unique_ptr<TaskGroup, decltype(unlink)> linked(this);
  detail::Activation activation(pool_.record->id());
  Runner runner(*outer, activation);
  Cell cell;
  for (detail::Ticks now = record::now();;) {  // one child's end serves as the next one's start
    if (!take_child(runner, cell, now)) {
      if (!has_children()) return;
      if (!look_for_descendant(runner, cell)) sleep_until_change(true);
    }
    now = cell.callable ? runner.run(cell) : record::now();
  }
}

// Call while the task is in a queue whose lock is held. Each group on the way is then kept alive by an unfinished
// child.
bool TaskGroup::is_waiting_for(const Cell& queued) const {
  const TaskGroup* group = queued.state ? queued.state->parent() : nullptr;
  while (group != nullptr && group != this) group = group->outer_;
  return group == this;
}

// Other workers have taken the remaining children. Rather than idle, the waiter helps with the groups that those
// children wait for, since it has to wait for these too. Looks for a moment before it gives up.
bool TaskGroup::look_for_descendant(Runner& runner, Cell& cell) {
  constexpr auto time_to_look = std::chrono::microseconds(20);
  if (runner.lane() == nullptr) return false;
  for (const detail::Time end = record::monotonic_now() + time_to_look;
       has_children() && record::monotonic_now() < end;) {
    for (const std::unique_ptr<detail::Lane>& lane : pool_.queue.lanes()) {
      if (lane->ready_count() == 0) continue;
      const std::lock_guard lock(lane->lock);
      if (const Cell* oldest = lane->own_oldest(); oldest == nullptr || !is_waiting_for(*oldest)) continue;
      detail::TaskQueue::take_from_lane(*lane, detail::Lane::Pick::own_oldest, cell, runner.task_recorder());
      runner.activation().assign(cell, std::max(record::now(), cell.queued_at));
      return true;
    }
    std::this_thread::yield();
  }
  return false;
}

// Takes one of the group's children out of the pool's queue, wherever it is in that.
bool TaskGroup::take_child(Runner& runner, Cell& cell, detail::Ticks now) {
  detail::TaskQueue& queue = pool_.queue;
  if (detail::Lane* lane = runner.lane(); lane != nullptr && lane->ready_count() != 0) {
    const std::lock_guard lock(lane->lock);
    if (const Cell* newest = lane->own_newest();
        newest != nullptr && newest->state && newest->state->parent() == this) {
      detail::TaskQueue::take_from_lane(*lane, detail::Lane::Pick::own_newest, cell, runner.task_recorder());
      runner.activation().assign(cell, std::max(now, cell.queued_at));
      return true;
    }
  }
  StateRef child;
  {
    const std::lock_guard lock(lock_);
    for (Child* next = oldest_; next != nullptr && !child; next = next->newer) {
      if (next->is_in(pool_)) child = StateRef(*next);
    }
  }
  if (!child) return false;
  {
    const detail::TaskQueue::BothLocks locks(queue);
    if (child->place != detail::Place::ready) return false;
    queue.take_out_of_turn(*child->queued_cell, cell, runner.task_recorder());
    runner.activation().assign(cell, std::max(now, cell.queued_at));
  }
  pool_.admission.wake_blocked();
  return true;
}

// Waits for the newest child, which is the most likely to end last, so that the waiter wakes seldom. A waiter that can
// run children must not sleep through one's arrival in the queue. A new child wakes it, but just before arriving there.
void TaskGroup::sleep_until_change(bool can_run_children) {
  constexpr auto time_to_arrive = std::chrono::milliseconds(1);
  std::unique_lock lock(lock_);
  if (newest_ == nullptr) return;
  detail::Time deadline = detail::never;
  for (Child* child = oldest_; can_run_children && child != nullptr; child = child->newer) {
    if (child->is_in(pool_)) {
      lock.unlock();
      return std::this_thread::yield();  // in case a worker that has just taken it needs this processor
    }
    if (child->is_detached()) deadline = detail::deadline_in(time_to_arrive);
  }
  awaited_ = newest_;
  wakes_for_new_child_ = can_run_children;
  const record::Subject subject = newest_->subject;
  const std::uint32_t changes = changes_;
  lock.unlock();
  const record::ScopedWait note({.kind = record::WaitKind::future, .subject = subject});
  detail::futex_wait(changes_, changes, deadline);
}

}  // namespace poolstat
