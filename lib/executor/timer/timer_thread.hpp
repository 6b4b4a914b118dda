// Calls functions at set times, one after another. The thread starts with the first alarm and wakes only for alarms.
// `mutex_` is taken after every other lock of the pool, and no callback runs under it.
#pragma once

#include <pthread.h>

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "executor/os/deadline.hpp"

namespace poolstat::detail {

struct Pool;

class TimerThread {
 public:
  // The delay before retrying something that failed for lack of threads or memory.
  static constexpr std::chrono::milliseconds retry_pause{100};

  using Key = std::pair<Time, std::uint64_t>;

  explicit TimerThread(Pool& pool) : pool_(pool) {}
  TimerThread(const TimerThread&) = delete;
  TimerThread& operator=(const TimerThread&) = delete;
  ~TimerThread();

  // Returns nothing if the thread cannot be started, or after stop().
  [[nodiscard]] std::optional<Key> set(Time at, std::function<void()> callback);
  void clear(Key key);  // does not wait for a callback that is already running

  void stop();
  void join();  // call after stop(), and not from the timer thread

 private:
  void run();

  Pool& pool_;
  std::mutex mutex_;  // guards the rest
  std::condition_variable changed_;
  std::map<Key, std::function<void()>> alarms_;
  std::uint64_t next_sequence_ = 0;
  Time sleeps_until_ = never;
  std::optional<pthread_t> thread_;
  bool stopped_ = false;
};

// One alarm that stands for many things that are due. Its owner must lock it.
class EarliestAlarm {
 public:
  EarliestAlarm(TimerThread& timer_thread, std::function<void()> callback)
      : timer_thread_(timer_thread), callback_(std::move(callback)) {}

  // Makes it go off no later than `due`. Returns false if the timer thread cannot be started, or has been stopped.
  bool set(Time due);
  void clear();  // the callback must call this, before it sets the alarm again

 private:
  TimerThread& timer_thread_;
  const std::function<void()> callback_;
  std::optional<TimerThread::Key> key_;
};

}  // namespace poolstat::detail
