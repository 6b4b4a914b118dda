// The part of Workers in which a thread takes one task after another.
#include "executor/pool.hpp"
#include "executor/worker/answer_spin.hpp"
#include "executor/worker/batch_backoff.hpp"
#include "executor/worker/runner.hpp"
#include "executor/worker/workers.hpp"

namespace poolstat::detail {

// Mapping a segment costs more than filling it, so a busy pool keeps 16 MiB of spent ones.
constexpr std::size_t busy_spare_segments = 256;

[[gnu::flatten, gnu::noinline]] void Workers::work(Worker& worker) {
  Runner runner(pool_, worker.activation, record::TaskRecorder::Role::worker, worker.lane);
  Cell cell = std::move(worker.first);
  if (cell.callable) {
    const std::lock_guard lock(pool_.queue.consumer_lock);
    TaskQueue::take_unqueued(cell, runner.task_recorder());
    worker.activation.assign(cell, std::max(record::now(), cell.queued_at));
  }
  BatchBackoff backoff;
  AnswerSpin answer_spin;
  // One task's end serves as the next one's start, which saves a reading of the clock.
  for (Ticks now = record::now(); !pool_.is_inherited();) {
    if (cell.callable || take(worker, runner, cell, now)) {
      now = runner.run(cell);
      if (worker.has_caught_up && backoff.back_off(pool_.queue)) now = record::now();
    } else if ((std::exchange(runner.has_suspended_a_task, false) && answer_spin.wait(pool_.queue)) ||
               wait_for_work(worker)) {
      now = record::now();
    } else {
      return;
    }
  }
}

inline bool Workers::take(Worker& worker, Runner& runner, Cell& cell, Ticks now) {
  const bool found =
      worker.lane == nullptr ? take_shared(worker, runner, cell, now) : take_in_any_order(worker, runner, cell, now);
  if (found && worker.is_searching) {
    std::unique_lock lock(pool_.queue.producer_lock);
    stop_searching(worker);
    Futex* next = pool_.queue.ready_count() != 0 ? claim_sleeper() : nullptr;
    lock.unlock();
    if (next != nullptr) futex_wake(next);
  }
  return found;
}

// A worker prefers the newest task that it has posted itself. So that tasks which keep posting cannot starve the rest,
// it regularly takes one from elsewhere first, and about once a millisecond its own oldest.
[[gnu::flatten, gnu::noinline]] bool Workers::take_in_any_order(Worker& worker, Runner& runner, Cell& cell, Ticks now) {
  constexpr std::uint32_t takes_in_a_round = 32;
  constexpr Ticks time_between_oldest = Ticks{1} << 21U;
  const auto take_from_shared_queue = [&] {
    const bool found = pool_.queue.shared_ready_count() != 0 && take_shared(worker, runner, cell, now);
    worker.has_caught_up = false;
    return found;
  };
  const auto steal = [&] {
    const std::span lanes = pool_.queue.lanes();
    return take_from(*lanes[worker.next_victim % lanes.size()], Lane::Pick::to_steal, runner, cell, now);
  };

  Lane::Pick pick = Lane::Pick::own_newest;
  if (++worker.takes % takes_in_a_round == 0) {
    if (take_from_shared_queue()) return true;
  } else if (worker.takes % takes_in_a_round == takes_in_a_round / 2) {
    pick = Lane::Pick::from_others;
  } else if (now > worker.took_oldest_at + time_between_oldest) {
    worker.took_oldest_at = now;
    if (worker.takes_of_oldest++ % 2 == 0) {
      pick = Lane::Pick::own_oldest;
    } else if (++worker.next_victim; steal()) {  // in case that lane's own worker is held up
      return true;
    }
  }
  if (take_from(*worker.lane, pick, runner, cell, now) || take_from_shared_queue()) return true;
  for (std::size_t tried = 0; tried < pool_.queue.lanes().size(); ++tried, ++worker.next_victim) {
    if (steal()) return true;
  }
  // A submitter may be blocked on a capacity of 0, until a worker is idle.
  return take_shared(worker, runner, cell, now);
}

inline bool Workers::take_from(Lane& lane, Lane::Pick pick, Runner& runner, Cell& cell, Ticks now) {
  if (lane.ready_count() == 0) return false;
  const std::lock_guard lock(lane.lock);
  if (lane.ready_count() == 0 || count_ > pool_.sizes.max_threads) return false;
  TaskQueue::take_from_lane(lane, pick, cell, runner.task_recorder());
  runner.activation().assign(cell, std::max(now, cell.queued_at));
  return true;
}

inline bool Workers::take_shared(Worker& worker, Runner& runner, Cell& cell, Ticks now) {
  TaskQueue& queue = pool_.queue;
  if (!queue.consumer_lock.try_lock()) {
    queue.consumer_lock.lock();
    now = record::now();
  }
  const bool found = count_ <= pool_.sizes.max_threads && queue.has_ready();
  if (found) {
    queue.take(cell, runner.task_recorder());
    worker.activation.assign(cell, std::max(now, cell.queued_at));
    worker.has_caught_up = queue.has_caught_up();
  }
  const bool submitters_wait = pool_.admission.claim_blocked();
  queue.consumer_lock.unlock();

  if (submitters_wait) pool_.admission.wake_blocked();
  if (queue.memory().spare_segments() > busy_spare_segments) {
    const FifoQueue::TrimmedSegments trimmed = queue.memory().trim(busy_spare_segments / 2);
  }
  return found;
}

}  // namespace poolstat::detail
