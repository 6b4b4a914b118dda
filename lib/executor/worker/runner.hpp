// Runs tasks, one at a time, from start to outcome. A Runner lives on the stack of the thread that runs them.
#pragma once

#include <exception>
#include <memory>

#include "executor/os/shared_slot.hpp"
#include "executor/task/activation.hpp"
#include "executor/task/callbacks.hpp"
#include "executor/task/context.hpp"

namespace poolstat::detail {

class Runner {
 public:
  Runner(Pool& pool, Activation& activation, record::TaskRecorder::Role role, Lane* lane = nullptr);
  // For the tasks of the same pool that the task of `waiting` runs while it waits for them.
  Runner(Runner& waiting, Activation& activation);
  // For a Task that the user calls directly, outside every pool and ledger. `callbacks` must outlive the Runner.
  Runner(const std::shared_ptr<const Callbacks>& callbacks, Activation& activation);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  // current() is the calling thread's innermost Runner, or null. in_task() is also null if that Runner is between
  // tasks. The Runner may belong to another copy of the library, such as the host's if this one is in a plug-in.
  [[nodiscard]] static Runner* current() {
    return innermost != nullptr ? innermost : static_cast<Runner*>(shared_slot::get());
  }
  [[nodiscard]] static Runner* in_task() {
    Runner* runner = current();
    return runner != nullptr && runner->activation_.is_busy() ? runner : nullptr;
  }
  [[nodiscard]] static Runner* running_task_of(const Pool& pool);  // the innermost, or null
  [[nodiscard]] static bool is_in_task_of(const Pool& pool) { return running_task_of(pool) != nullptr; }
  // The lane of the calling thread, if that is a worker of `pool` and the pool's order is `any`.
  [[nodiscard]] static Lane* lane_in(const Pool& pool) {
    return innermost != nullptr && innermost->pool_ == &pool ? innermost->lane_ : nullptr;
  }

  // True inside a coroutine of `pool` that resume_on has taken to another.
  [[nodiscard]] static bool is_in_stay_away_from(const Pool& pool);
  // True on a worker of `pool` that has ended one task, and is about to look for the next.
  [[nodiscard]] static bool is_between_tasks_of(const Pool& pool) {
    return innermost != nullptr && innermost->pool_ == &pool && innermost->is_worker_ &&
           !innermost->activation_.is_busy();
  }

  [[nodiscard]] Pool* pool() const { return pool_; }
  [[nodiscard]] const TaskGroup* group_of_task() const { return group_of_task_; }
  [[nodiscard]] Lane* lane() const { return lane_; }
  [[nodiscard]] Activation& activation() const { return activation_; }
  [[nodiscard]] record::TaskRecorder& task_recorder() { return task_recorder_; }

  // Runs `cell`, which must be assigned to the activation, and leaves it empty. Returns the time at which the task
  // ended, or suspended.
  Ticks run(Cell& cell);

  // The exception of a directly called Task, if there was no future to receive it.
  std::exception_ptr unclaimed_error;
  int uninterrupted_scopes = 0;
  bool has_suspended_a_task = false;  // since its worker last ran out of tasks

 private:
  void enter();
  Ticks run_with_attachment(Cell& cell);
  Ticks run_task(Cell& cell, const record::TaskAttributes* if_plain);
  bool begin(Cell& cell);
  void record_start(const Cell& cell);
  Ticks suspend(Cell& cell);
  Ticks conclude(Cell& cell, Outcome outcome, std::exception_ptr error);
  void repeat(Cell& cell, Outcome outcome);
  void report_result(Cell& cell, Outcome outcome, std::exception_ptr error);
  Ticks count(const Cell& cell, Outcome outcome);
  [[nodiscard]] TaskInfo describe_running(const Cell& cell) const;

  static inline constinit thread_local Runner* innermost = nullptr;

  Pool* pool_;
  Lane* lane_ = nullptr;
  const bool is_worker_ = false;
  const TaskGroup* group_of_task_ = nullptr;  // set while it runs a child of a group
  const Pool* home_of_task_ = nullptr;        // set while it runs a coroutine that has been resumed
  const std::shared_ptr<const Callbacks>& callbacks_;
  const bool has_task_hooks_;
  const bool allows_plain_tasks_ = !has_task_hooks_ && !is_sanitizer_present();  // conclude() has the annotations
  Activation& activation_;
  Runner* outer_;
  Runner* waiting_ = nullptr;
  void* outer_in_any_copy_ = shared_slot::get();
  Context* outer_context_ = std::exchange(current_context, nullptr);
  record::TaskRecorder task_recorder_;
};

}  // namespace poolstat::detail
