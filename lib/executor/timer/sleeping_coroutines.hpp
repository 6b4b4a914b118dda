// The coroutines of one pool that wait in resume_after, in a heap by due time. Each costs the heap one pointer.
#pragma once

#include <deque>
#include <mutex>
#include <poolstat/detail/coroutine_task.hpp>

#include "executor/timer/timer_thread.hpp"

namespace poolstat::detail {

// `mutex_` is taken after a task's lock, and before the timer thread's mutex.
class SleepingCoroutines {
 public:
  explicit SleepingCoroutines(TimerThread& timer_thread) : alarm_(timer_thread, [this] { wake_due(); }) {}

  [[nodiscard]] bool add(SleepSuspension& sleep) noexcept;  // false for lack of a thread or of memory
  [[nodiscard]] bool remove(SleepSuspension& sleep);        // false if it has been woken, or is about to be

 private:
  void wake_due();
  void erase(std::size_t index);
  void move_into_order(SleepSuspension& sleep, std::size_t hole);

  std::mutex mutex_;                                  // guards the rest
  std::optional<std::deque<SleepSuspension*>> heap_;  // made at first use, because even an empty deque allocates
  EarliestAlarm alarm_;                               // no later than the first sleep
};

}  // namespace poolstat::detail
