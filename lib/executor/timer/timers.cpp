#include "executor/timer/timers.hpp"

#include "executor/pool.hpp"

namespace poolstat::detail {

std::optional<RejectReason> Timers::schedule(Cell& cell) {
  if (pool_.is_inherited()) return RejectReason::forked;
  const std::lock_guard lock(pool_.control);
  if (pool_.shutdown.state() != PoolState::running) return RejectReason::shut_down;
  if (!alarm_.set(extras_of(cell)->timing->due)) return RejectReason::no_thread;
  admit(cell);
  return std::nullopt;
}

bool Timers::repeat(Cell& cell) {
  Extras& extras = *extras_of(cell);
  const std::lock_guard lock(pool_.control);
  const PoolState state = pool_.shutdown.state();
  if (!repeats_ || state > PoolState::shutdown || (state == PoolState::shutdown && extras.skips_drain())) return false;

  cell.id = record::ThreadWriter::current().next_task_id();
  cell.queued_at = record::now();
  if (!cell.state->move_to(pool_, cell)) return false;
  Timing& timing = *extras.timing;
  timing.due = after(timing.cadence == Cadence::fixed_rate ? timing.due : record::monotonic_now(), timing.period);
  alarm_.set(timing.due);
  admit(cell);
  return true;
}

void Timers::admit(Cell& cell) {
  const Submission submission(pool_, cell);
  const TaskQueue::BothLocks locks(pool_.queue);
  pool_.queue.admit_delayed(cell);
  submission.record();
}

void Timers::retry_starting_workers() {
  had_memory_for([this] { alarm_.set(deadline_in(TimerThread::retry_pause)); });
}

void Timers::on_alarm() {
  const std::lock_guard lock(pool_.control);
  alarm_.clear();
  {
    const TaskQueue::BothLocks locks(pool_.queue);
    release_due();
  }
  if (const Time due = pool_.queue.next_due(); due != never) alarm_.set(due);
  pool_.workers.ensure_workers();
}

void Timers::release_due() {
  TaskQueue& queue = pool_.queue;
  for (const Time now = record::monotonic_now(); queue.next_due() <= now;) {
    if (!extras_of(queue.next_delayed())->alarm) watch(queue.next_delayed(), TaskLimit::queue);
    queue.make_ready(queue.next_delayed());
  }
}

void Timers::prepare_to_cancel(std::vector<Cell>& cancelled) {
  TaskQueue& queue = pool_.queue;
  release_due();
  cancelled.reserve(queue.count_of(Place::delayed) + queue.count_of(Place::kept) +
                    (queue.has_seen_shutdown_options() ? queue.count_of(Place::ready) : 0));
}

void Timers::cancel_at_shutdown(std::vector<Cell>& cancelled) {
  TaskQueue& queue = pool_.queue;
  repeats_ = pool_.options.periodic_tasks_after_shutdown;
  const auto is_periodic = [](const Cell& cell) {
    return extras_of(cell) != nullptr && extras_of(cell)->is_periodic();
  };
  if (!repeats_ && queue.has_seen_shutdown_options()) {
    queue.retire_if(Place::ready, Outcome::cancelled, cancelled, is_periodic);
  }
  queue.retire_if(Place::delayed, Outcome::cancelled, cancelled, [&](const Cell& cell) {
    return is_periodic(cell) ? !repeats_ : !pool_.options.delayed_tasks_after_shutdown;
  });
}

void Timers::cancel_for_good(std::vector<Cell>& cancelled) {
  repeats_ = false;
  pool_.queue.retire_if(Place::delayed, Outcome::cancelled, cancelled);
}

[[gnu::noinline]] void Timers::watch(Cell& cell, TaskLimit limit) {
  Extras* extras = extras_of(cell);
  if (extras == nullptr || pool_.is_inherited()) return;
  const std::optional<Duration>& allowed = limit == TaskLimit::queue ? extras->queue_limit : extras->run_limit;
  if (!allowed) return;
  const Ticks since = record::now();
  extras->alarm = timer_thread_.set(
      deadline_in(*allowed), [this, limit, since, state = cell.state, id = cell.id, label = &cell.group->label()] {
        pool_.callbacks->report_overdue(describe(id, *label, state->extras(), since), limit);
        if (state->extras()->cancel_when_overdue) state->cancel();
      });
}

void Timers::unwatch(Cell& cell) {
  Extras* extras = extras_of(cell);
  if (extras != nullptr && extras->alarm) timer_thread_.clear(*std::exchange(extras->alarm, std::nullopt));
}

}  // namespace poolstat::detail
