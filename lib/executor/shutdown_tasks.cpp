// The part of Shutdown that decides what becomes of each task: it runs, is kept, is cancelled or is handed back.
#include "executor/pool.hpp"
#include "executor/shutdown.hpp"
#include "executor/task/task_impl.hpp"

namespace poolstat::detail {
namespace {

// Only the pool that such a task was meant for can run it. A spawned coroutine that has a job is wanted back for that.
bool is_never_handed_back(const Cell& cell) {
  return kind_of(cell) == TaskState::Kind::dependent ||
         (kind_of(cell) == TaskState::Kind::coroutine && (extras_of(cell) == nullptr || !extras_of(cell)->job));
}

// Call under all three locks, so that the end of one task cannot make another of them ready. Takes the waiting tasks
// that `cause` ends out of `registered`, and passes each to `retire`.
void retire_waiting(std::vector<StateRef>& registered, StopCause cause, const auto& retire) {
  std::erase_if(registered, [&](const StateRef& task) {
    WaitingTask* waiting = static_cast<RegisteredTask&>(*task).claim_for_shutdown(cause);
    if (waiting != nullptr) retire(*waiting);
    return waiting != nullptr;
  });
}

void tell_of_shutdown(const std::vector<StateRef>& registered, StopCause cause) {
  for (const StateRef& task : registered) static_cast<RegisteredTask&>(*task).on_shutdown(cause);
}

}  // namespace

// Wakes workers and blocked submitters after a change of state. Releases `control`, because a stop request may run a
// task's callbacks.
void Shutdown::wake_waiters(std::unique_lock<std::mutex>& control, std::vector<std::stop_source>& stops) {
  pool_.workers.ensure_workers();
  pool_.workers.wake_all();
  control.unlock();
  pool_.admission.wake_blocked();
  for (std::stop_source& source : stops) deliver_stop(source);
}

// Under all three locks.
std::vector<StateRef> Shutdown::list_registered() {
  std::vector<StateRef> tasks;
  tasks.reserve(pool_.queue.registered_count());
  pool_.queue.for_each_registered([&tasks](RegisteredTask& task) { tasks.emplace_back(task); });
  return tasks;
}

void Shutdown::begin() {
  const TerminationGuard guard(pool_);
  std::vector<Cell> cancelled;
  std::vector<StateRef> registered;
  std::vector<std::stop_source> stops;
  std::unique_lock control(pool_.control);
  if (state_ != PoolState::running) return;
  {
    TaskQueue& queue = pool_.queue;
    const TaskQueue::BothLocks locks(queue);
    stops.reserve(pool_.workers.busy_count());
    pool_.timers.prepare_to_cancel(cancelled);
    registered = list_registered();
    cancelled.reserve(cancelled.capacity() + registered.size());

    set_state(PoolState::shutdown);  // nothing throws from here on
    pool_.timers.cancel_at_shutdown(cancelled);
    const auto keep_if_skipped = [&](Cell& cell) {
      const Extras* extras = extras_of(cell);
      if (extras == nullptr || !extras->skips_drain() || kind_of(cell) == TaskState::Kind::started_coroutine) return;
      if (kind_of(cell) == TaskState::Kind::dependent || kind_of(cell) == TaskState::Kind::serial ||
          cell.state->has_dependent()) {
        // Other tasks wait for its end, and a drain waits for them.
        cancelled.push_back(queue.retire(cell, Outcome::cancelled));
      } else {
        had_memory_for([&] { queue.keep(cell); });  // without memory to keep it, the task runs
      }
    };
    if (queue.has_seen_shutdown_options()) {
      queue.for_each(Place::ready, std::cref(keep_if_skipped));  // a copy would allocate
      queue.for_each(Place::delayed, std::cref(keep_if_skipped));
    }
    retire_waiting(registered, StopCause::shutdown,
                   [&](WaitingTask& task) { cancelled.push_back(task.retire(Outcome::cancelled)); });
    pool_.workers.request_stops(StopCause::shutdown, stops);
  }
  wake_waiters(control, stops);
  settle_cancelled(cancelled);
  tell_of_shutdown(registered, StopCause::shutdown);
}

// The caller holds a TerminationGuard, and must settle or hand back the returned cells.
std::vector<Cell> Shutdown::stop_everything(Outcome outcome, std::vector<TaskInfo>& running) {
  TaskQueue& queue = pool_.queue;
  std::vector<Cell> cells;
  std::vector<Cell> cancelled;
  std::vector<StateRef> registered;
  std::vector<std::stop_source> stops;
  std::unique_lock control(pool_.control);
  std::size_t kept = 0;
  std::size_t due = 0;
  std::size_t in_turn = 0;
  {
    const TaskQueue::BothLocks locks(queue);
    const std::size_t unstarted = queue.count_of(Place::kept) + queue.count_of(Place::ready) + queue.registered_count();
    cells.reserve(unstarted + queue.count_of(Place::delayed));
    std::size_t to_cancel = queue.registered_count();
    for (const Place place : {Place::kept, Place::ready}) {
      queue.for_each(place, [&to_cancel](const Cell& cell) { to_cancel += is_never_handed_back(cell) ? 1 : 0; });
    }
    cancelled.reserve(to_cancel);
    stops.reserve(pool_.workers.busy_count());
    registered = list_registered();
    running = pool_.describe_started();

    if (state_ < PoolState::stop) set_state(PoolState::stop);  // nothing throws from here on
    queue.retire_if(Place::kept, Outcome::cancelled, cancelled, is_never_handed_back);
    queue.retire_if(Place::ready, Outcome::cancelled, cancelled, is_never_handed_back);
    queue.retire_if(Place::kept, outcome, cells);
    kept = cells.size();
    queue.retire_if(Place::ready, outcome, cells,
                    [](const Cell& cell) { return kind_of(cell) != TaskState::Kind::started_coroutine; });
    due = cells.size();
    retire_waiting(registered, StopCause::shutdown_now, [&](WaitingTask& task) {
      const bool is_serial = task.kind() == TaskState::Kind::serial;
      (is_serial ? cells : cancelled).push_back(task.retire(is_serial ? outcome : Outcome::cancelled));
    });
    in_turn = cells.size();
    queue.retire_if(Place::delayed, outcome, cells);
    pool_.workers.request_stops(StopCause::shutdown_now, stops);
  }
  wake_waiters(control, stops);
  tell_of_shutdown(registered, StopCause::shutdown_now);
  settle_cancelled(cancelled);

  std::ranges::sort(std::span(cells).subspan(due, in_turn - due), {}, &Cell::queued_at);
  if (kept != 0) {  // sort the kept tasks back in among the ready tasks that they were queued with
    const bool by_priority = queue.order() == QueueOrder::priority;
    std::ranges::sort(std::span(cells).first(due), {}, [&](const Cell& cell) {
      return std::tuple(by_priority ? -std::int64_t{priority_of(cell)} : 0, cell.queued_at, cell.id);
    });
  }
  return cells;
}

Unfinished Shutdown::stop() {
  const TerminationGuard guard(pool_);
  Unfinished unfinished;
  std::vector<Cell> cells = stop_everything(Outcome::returned, unfinished.running);
  unfinished.queued = make_tasks(pool_, cells);
  return unfinished;
}

}  // namespace poolstat::detail
