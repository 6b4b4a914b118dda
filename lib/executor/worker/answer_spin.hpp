// Keeps a worker awake for a moment after a coroutine has suspended, in case the coroutine comes straight back.
//
// Sleeping and being woken takes about 8 µs, and a hop to a worker that is awake a tenth of that. The spin is wasted
// unless work arrives in it, which on one processor it never does, so each wasted spin makes the next one rarer.
#pragma once

#include "executor/os/instructions.hpp"
#include "executor/queue/task_queue.hpp"
#include "executor/worker/spin_pace.hpp"

namespace poolstat::detail {

class AnswerSpin {
 public:
  // Returns true if a task has become ready.
  [[gnu::noinline]] bool wait(const TaskQueue& queue) {
    if (!pace_.is_due()) return false;
    const Time end = record::monotonic_now() + spin_time;
    while (queue.ready_count() == 0 && record::monotonic_now() < end) cpu_relax();
    const bool has_work = queue.ready_count() != 0;
    pace_.note(has_work);
    return has_work;
  }

 private:
  static constexpr auto spin_time = std::chrono::microseconds(25);  // long enough for the other side to wake up

  SpinPace pace_;
};

}  // namespace poolstat::detail
