// Keeps a worker from contending for cache lines with a fast producer.
//
// A worker that takes tasks as quickly as they come pulls the producer's cache lines away every few tasks, which cost
// about 75 ns a task against 50. So a worker that has caught up spins briefly and lets a batch gather. The spin is
// wasted unless a stream of tasks is arriving, so each wasted spin makes the next one rarer. A worker that has just
// been woken never spins.
#pragma once

#include <chrono>

#include "executor/os/instructions.hpp"
#include "executor/queue/task_queue.hpp"
#include "executor/worker/spin_pace.hpp"

namespace poolstat::detail {

class BatchBackoff {
 public:
  // Call after running the last task that the worker knew of. Returns true if it spun, so that time has passed.
  bool back_off(const TaskQueue& queue) { return pace_.is_due() && wait_for_batch(queue); }

 private:
  static constexpr auto backoff_time = std::chrono::microseconds(4);
  static constexpr std::size_t full_batch = 64;
  static constexpr std::uint64_t min_arrivals = 8;  // within backoff_time, for a spin to count as useful

  [[gnu::noinline]] bool wait_for_batch(const TaskQueue& queue) {
    if (queue.ready_count() >= full_batch) return false;
    const std::uint64_t before = queue.arrivals();
    for (const Time end = record::monotonic_now() + backoff_time; record::monotonic_now() < end;) cpu_relax();
    pace_.note(queue.arrivals() - before >= min_arrivals);
    return true;
  }

  SpinPace pace_;
};

}  // namespace poolstat::detail
