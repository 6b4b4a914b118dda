// A pool's timed work: delayed and periodic tasks, and the queue and run limits of tasks.
#pragma once

#include <optional>
#include <vector>

#include "executor/task/extras.hpp"
#include "executor/timer/sleeping_coroutines.hpp"

namespace poolstat::detail {

class Timers {
 public:
  explicit Timers(Pool& pool) : pool_(pool), timer_thread_(pool) {}

  // Admits a delayed task, whose Extras::timing must be set. Returns the reason for a refusal, or nothing on success.
  [[nodiscard]] std::optional<RejectReason> schedule(Cell& cell);
  // Schedules a periodic task's next run as a new task. False if there is to be none.
  [[nodiscard]] bool repeat(Cell& cell);

  // Set and clear the alarm for a task's queue or run limit. The task's holder calls these as the task starts and stops
  // waiting or running.
  void watch(Cell& cell, TaskLimit limit);
  void unwatch(Cell& cell);

  // Under the control lock.
  void retry_starting_workers();
  // Call under all three locks. prepare_to_cancel() does everything that may throw, and must come before either of the
  // others. cancel_at_shutdown() follows the pool's options, and cancel_for_good() leaves only the tasks that are due.
  void prepare_to_cancel(std::vector<Cell>& cancelled);
  void cancel_at_shutdown(std::vector<Cell>& cancelled);
  void cancel_for_good(std::vector<Cell>& cancelled);

  [[nodiscard]] TimerThread& timer_thread() { return timer_thread_; }
  [[nodiscard]] SleepingCoroutines& sleeping_coroutines() { return sleeping_coroutines_; }

 private:
  void admit(Cell& cell);
  void on_alarm();
  void release_due();

  Pool& pool_;
  TimerThread timer_thread_;
  SleepingCoroutines sleeping_coroutines_{timer_thread_};
  // Under the control lock.
  EarliestAlarm alarm_{timer_thread_, [this] { on_alarm(); }};  // no later than the first delayed task
  bool repeats_ = true;
};

}  // namespace poolstat::detail
