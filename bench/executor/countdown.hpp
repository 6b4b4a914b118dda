#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace poolstat::bench {

// The whole work of a tiny task is to count itself here. The clock stops when the last has run.
class alignas(64) Countdown {
 public:
  explicit Countdown(int count) : left_(count) {}
  void count() {
    if (--left_ != 0) return;
    const std::lock_guard lock(mutex_);
    is_done_ = true;
    done_.notify_one();
  }
  void wait() {
    std::unique_lock lock(mutex_);
    done_.wait(lock, [this] { return is_done_; });
  }

 private:
  std::atomic<int> left_;
  std::mutex mutex_;
  std::condition_variable done_;
  bool is_done_ = false;
};

}  // namespace poolstat::bench
