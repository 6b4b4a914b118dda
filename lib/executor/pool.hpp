// The parts of an Executor. Its threads share ownership, so the parts outlive an Executor that one of its own tasks
// destroys.
//
// There are three locks, taken in this order: `control`, the queue's producer lock, and the queue's consumer lock. A
// post takes only the producer lock, and a worker only the consumer lock. Data that changes under all three locks may
// be read under any one. The locks of the queue's lanes come last, and "all three locks" includes them.
#pragma once

#include <memory>
#include <mutex>

#include "executor/async/outside_work.hpp"
#include "executor/os/scheduling.hpp"
#include "executor/os/thread.hpp"
#include "executor/queue/admission.hpp"
#include "executor/queue/task_queue.hpp"
#include "executor/settings.hpp"
#include "executor/shutdown.hpp"
#include "executor/task/callbacks.hpp"
#include "executor/task/detail_arena.hpp"
#include "executor/timer/timers.hpp"
#include "executor/worker/workers.hpp"

namespace poolstat::detail {

struct Pool : std::enable_shared_from_this<Pool> {
  explicit Pool(ExecutorOptions chosen);

  [[nodiscard]] bool is_inherited() const { return record->is_inherited(); }
  [[nodiscard]] bool is_below_core() const { return workers.count() < std::max<std::size_t>(sizes.core_threads, 1); }
  [[nodiscard]] bool has_spare_thread() const {
    return workers.count() > sizes.core_threads || options.core_threads_time_out;
  }

  // Under the control lock.
  void resize(const Sizes& to);
  void allow_more_threads(std::size_t count);

  // Starts a thread that keeps the pool alive. A failure to start is counted in the flight record.
  [[nodiscard]] std::optional<pthread_t> start_thread(std::string_view suffix, std::function<void()> body);

  // Under all three locks: the running tasks, and the coroutines that have started and not ended.
  [[nodiscard]] std::vector<TaskInfo> describe_started();

  // Ends a task that will not run. The caller must hold no lock.
  void settle(Cell& cell, Outcome outcome, std::optional<RejectReason> reason = {});

  Sizes sizes;  // changes under all three locks
  const std::shared_ptr<record::PoolWriter> record;
  const std::shared_ptr<const Callbacks> callbacks;
  const bool captures_context = static_cast<bool>(callbacks->hooks().capture_context);
  Admission admission;
  const ExecutorOptions options;  // the hooks and the policy are moved out; `sizes` has the current sizes
  const sigset_t signal_mask = current_signal_mask();
  alignas(64) std::mutex control;
  TaskQueue queue;
  Workers workers{*this};
  Shutdown shutdown{*this};
  Timers timers{*this};
  DetailArena details{options.queue_order == QueueOrder::fifo};
  OutsideWork outside_work;
  const Scheduling scheduling = Scheduling::of_this_thread();
  // Set if the Executor is destroyed before the pool terminates, or in a forked child, where that never happens.
  std::shared_ptr<Pool> kept_alive;
};

class AllLocks {
 public:
  explicit AllLocks(Pool& pool) : control_(pool.control), queue_(pool.queue) {}

 private:
  std::lock_guard<std::mutex> control_;
  TaskQueue::BothLocks queue_;
};

// A `submitted` event. Its fields are copied while the submitter still owns the cell, and are recorded later.
class Submission {
 public:
  Submission(const Pool& pool, const Cell& cell)
      : subject_{pool.record->id(), cell.id, cell.group->label().id}, at_(cell.queued_at) {}
  void record() const { record::ThreadWriter::current().event(record::EventKind::submitted, at_, subject_); }

 private:
  record::Subject subject_;
  Ticks at_;
};

}  // namespace poolstat::detail
