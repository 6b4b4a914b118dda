// A pool's state, the ways to shut the pool down, and the threads that its termination must wait for.
#pragma once

#include <atomic>
#include <condition_variable>
#include <poolstat/executor.hpp>
#include <vector>

#include "executor/os/deadline.hpp"
#include "executor/supervised_close.hpp"

namespace poolstat::detail {

// Held by a thread that may run user code on a pool's behalf: a worker, or any thread in a callback or a task of the
// pool. The pool cannot terminate while a guard exists, and the last guard to be destroyed terminates a pool that has
// shut down. Construct and destroy a guard with no lock held.
class TerminationGuard {
 public:
  enum class Kind { temporary, worker };  // a worker's guard is counted in advance, by expect_worker()

  explicit TerminationGuard(Pool& pool, Kind kind = Kind::temporary);
  TerminationGuard(const TerminationGuard&) = delete;
  TerminationGuard& operator=(const TerminationGuard&) = delete;
  ~TerminationGuard();

  // The number of guards that the calling thread holds on `pool`. The thread must not wait for those.
  [[nodiscard]] static std::size_t count_own(const Pool& pool);

 private:
  static inline constinit thread_local const TerminationGuard* innermost = nullptr;
  const std::shared_ptr<Pool> pool_;
  const TerminationGuard* outer_;
};

class Shutdown {
 public:
  explicit Shutdown(Pool& pool) : pool_(pool) {}

  // The state changes from `running` under all three locks. Later changes need only the control lock.
  [[nodiscard]] PoolState state() const { return state_; }

  void begin();
  Unfinished stop();
  void wait_if_empty();
  [[nodiscard]] bool await(Duration limit);
  CloseResult close(const CloseOptions& options, CloseSupervision* supervision = nullptr);
  void destroy();

  void join(const std::shared_ptr<JointDrain>& drain);
  void leave(const JointDrain& drain);
  // These two are called under the control lock. The first is true if the pool is in a JointDrain, and the calling
  // thread runs a task of another member.
  [[nodiscard]] bool is_called_by_other_member() const;
  void note_admission();

  void expect_worker() { ++guard_count_; }  // under the control lock
  void notify_closers(const TaskInfo& task, Outcome outcome, const StateRef& state);
  // True if the pool terminated with no close() in progress. Only a later call could hand back the kept tasks, and none
  // may come, so a kept task whose future is waited for is cancelled.
  [[nodiscard]] bool strands_kept_tasks() const { return strands_kept_tasks_; }

 private:
  friend class TerminationGuard;
  struct Closer {
    CloseResult* result;
    CloseSupervision* supervision;  // may be null
  };

  void set_state(PoolState state);
  std::vector<Cell> stop_everything(Outcome outcome, std::vector<TaskInfo>& running);
  [[nodiscard]] std::vector<StateRef> list_registered();
  void wake_waiters(std::unique_lock<std::mutex>& control, std::vector<std::stop_source>& stops);
  void settle_cancelled(std::vector<Cell>& cells);
  void release_guard();
  void report_idle(std::unique_lock<std::mutex>& control);
  void tidy(std::unique_lock<std::mutex>& control);
  bool wait(Time deadline, const std::stop_token& skip = {});
  void refuse_to_wait_for_itself(Duration limit) const;
  void cancel_leftovers();
  void warn_of_slow_destructor();

  Pool& pool_;
  std::atomic<PoolState> state_ = PoolState::running;
  std::atomic<bool> strands_kept_tasks_ = false;

  // Under the control lock.
  alignas(64) std::size_t guard_count_ = 0;
  std::vector<Closer> closers_;
  std::shared_ptr<JointDrain> joint_drain_;
  bool counts_as_busy_ = false;  // in `joint_drain_`
  std::condition_variable changed_;
};

}  // namespace poolstat::detail
