#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <poolstat/duration.hpp>
#include <poolstat/errors.hpp>
#include <string_view>

namespace poolstat {

// A std::condition_variable_any that a report can name, with the thread that last notified it.
//
// Inside a task its waits are cancellable: they throw Cancelled, with the lock held again. It may be destroyed once
// all its waiters have been notified.
class ConditionVariable {
 public:
  explicit ConditionVariable(std::string_view name = {});
  ConditionVariable(const ConditionVariable&) = delete;
  ConditionVariable& operator=(const ConditionVariable&) = delete;
  ~ConditionVariable();

  void notify_one();
  void notify_all();

  template <class L>
  void wait(L& lock) {
    wait_until(lock, Moment::max());
  }
  template <class L, class Predicate>
  void wait(L& lock, Predicate is_done) {
    wait_until(lock, Moment::max(), std::move(is_done));
  }

  template <class L>
  std::cv_status wait_for(L& lock, Duration limit) {
    return wait_until(lock, from_now(limit));
  }
  template <class L, class Predicate>
  bool wait_for(L& lock, Duration limit, Predicate is_done) {
    return wait_until(lock, from_now(limit), std::move(is_done));
  }

  template <class L>
  std::cv_status wait_until(L& lock, std::chrono::steady_clock::time_point deadline) {
    const std::uint32_t ticket = enter();
    const Unlocked<L> unlocked(lock);
    return sleep_and_leave(ticket, deadline);
  }
  template <class L, class Predicate>
  bool wait_until(L& lock, std::chrono::steady_clock::time_point deadline, Predicate is_done) {
    while (!is_done()) {
      if (wait_until(lock, deadline) == std::cv_status::timeout) return is_done();
    }
    return true;
  }

 private:
  using Moment = std::chrono::steady_clock::time_point;

  template <class L>
  class Unlocked {
   public:
    explicit Unlocked(L& lock) : lock_(lock) { lock_.unlock(); }
    Unlocked(const Unlocked&) = delete;
    Unlocked& operator=(const Unlocked&) = delete;
    ~Unlocked() { lock_.lock(); }  // NOLINT(bugprone-exception-escape): no wait may return without its lock

   private:
    L& lock_;
  };

  static Moment from_now(Duration limit);
  std::uint32_t enter();
  std::cv_status sleep_and_leave(std::uint32_t ticket, Moment deadline);
  void notify(int count);

  std::atomic<std::uint32_t> notifications_ = 0, waiters_ = 0;
  const std::uint32_t name_;
  std::atomic<std::int32_t> notifier_ = 0;
  std::atomic<std::uint64_t> notified_at_ = 0;
};

}  // namespace poolstat
