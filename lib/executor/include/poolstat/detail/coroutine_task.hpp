// The state of a spawned coroutine, and the ways in which one suspends.
//
// A coroutine never resumes another. It notes what should happen next and returns to CoroutineTask::step, which is a
// loop, so no depth of awaits can overflow the stack. A wait begins only after the task has left its thread.
#pragma once

#include <atomic>
#include <chrono>
#include <coroutine>
#include <poolstat/detail/suspended_task.hpp>

namespace poolstat::detail {

class CoroutineTask;
class Suspension;

// What the promise of every Async has.
struct CoroutineFrame {
  std::coroutine_handle<> handle;
  CoroutineTask* task = nullptr;
  CoroutineFrame* caller = nullptr;
  Suspension* suspension = nullptr;           // set while the task is suspended in this frame
  const record::Label* awaited_at = nullptr;  // the stack of co_awaits that leads to this frame
  std::exception_ptr error;
  std::uint32_t depth = 0;
};

// One co_await that takes its task off the thread. It lives in the coroutine's frame.
class Suspension {
 public:
  explicit Suspension(Site site) : site_(site) {}

  void suspend(CoroutineFrame& frame);  // for await_suspend

 protected:
  ~Suspension() = default;
  void throw_if_interrupted() const;  // for await_resume

  CoroutineTask* task_ = nullptr;
  bool is_interruptible_ = true;

 private:
  friend class CoroutineTask;
  [[nodiscard]] virtual record::AwaitNote awaited() = 0;
  // The next three are called under the task's lock. If arm() returns true, the task's wake() must be called later,
  // unless disarm() returns true first. If it returns false, the task is ready again at once.
  [[nodiscard]] virtual bool arm(Pool& pool) = 0;
  [[nodiscard]] virtual bool disarm() { return false; }
  [[nodiscard]] virtual StateRef input_to_cancel() { return {}; }

  bool was_interrupted_ = false;
  Site site_;
  const record::Label* label_ = nullptr;  // of this co_await, and of those that lead to it
};

class FutureSuspension : public Suspension, private Listener {
 public:
  FutureSuspension(TaskState& future, bool owns_future, Site site)
      : Suspension(site), future_(future), owns_future_(owns_future) {}

 protected:
  ~FutureSuspension() = default;
  TaskState& future_;

 private:
  record::AwaitNote awaited() override;
  bool arm(Pool& /*pool*/) override { return future_.listen(*this); }
  bool disarm() override { return future_.stop_listening(); }
  StateRef input_to_cancel() override { return owns_future_ ? StateRef(future_) : StateRef(); }
  StateRef on_ready() noexcept override;

  bool owns_future_;
};

class SleepSuspension final : public Suspension {
 public:
  SleepSuspension(Duration duration, Site site);

  [[nodiscard]] bool await_ready() const { return false; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> coroutine) {
    suspend(coroutine.promise());
  }
  void await_resume() const;

 private:
  friend class SleepingCoroutines;
  record::AwaitNote awaited() override;
  bool arm(Pool& pool) override;
  bool disarm() override;

  std::chrono::nanoseconds due_;
  Pool* pool_ = nullptr;
  std::size_t heap_index_ = 0;
  bool has_no_timer_ = false;
};

// Goes to the back of the queue of `pool`, which may be the one that the task is in.
class MoveSuspension final : public Suspension {
 public:
  MoveSuspension(Pool& pool, Site site) : Suspension(site), pool_(pool) {}

  [[nodiscard]] bool await_ready() const { return false; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> coroutine) {
    move(coroutine.promise());
  }
  void await_resume() const {}

 private:
  void move(CoroutineFrame& frame);
  record::AwaitNote awaited() override;
  bool arm(Pool& /*pool*/) override { return false; }

  Pool& pool_;
};

// Waits for another library's awaitable, which is given a small coroutine of ours to resume.
class ForeignSuspension : public Suspension {
 public:
  explicit ForeignSuspension(Site site) : Suspension(site) { is_interruptible_ = false; }
  ForeignSuspension(const ForeignSuspension&) = delete;
  ForeignSuspension& operator=(const ForeignSuspension&) = delete;

 protected:
  ~ForeignSuspension() {
    if (proxy_) proxy_.destroy();
  }
  [[nodiscard]] std::coroutine_handle<> make_proxy();

 private:
  struct Proxy;
  record::AwaitNote awaited() override;
  bool arm(Pool& /*pool*/) override { return !meet(); }
  // The end of the proxy and arm() may come in either order. Returns true to the second of them.
  [[nodiscard]] bool meet();

  std::coroutine_handle<> proxy_;
  std::atomic<bool> has_first_come_ = false;
};

// One task from its spawn to its end. It is registered in its own pool from its first suspension. While resume_on has
// it in another pool, its stay there is a second task with the same id, in that pool's ledger and registry.
class CoroutineTask : public RegisteredTask {
 public:
  explicit CoroutineTask(bool has_future = true);
  ~CoroutineTask() override;

  // ---- For the coroutine ----

  void start(CoroutineFrame& root);  // takes over the frame, and makes the first step
  void step();                       // runs until the task suspends or ends, and rethrows the exception that ended it
  void call(CoroutineFrame& callee, Site site);
  void prepare_to_suspend(CoroutineFrame& frame, Suspension& suspension);
  void prepare_to_move(Pool& target);
  void wake() noexcept;

  // ---- For the Runner ----

  void note_start(const Cell& cell);
  [[nodiscard]] bool has_returned() const { return frame_ == nullptr; }
  [[nodiscard]] const Pool& home() const { return home_.pool(); }  // once it has suspended
  [[nodiscard]] bool is_ending_stay() const;                       // in a pool that is not its own
  // Returns the depth of the Uninterrupted scopes that the task is in.
  [[nodiscard]] int resume_in(Activation& activation);
  void leave(Activation& activation);
  // Call after leave(), with the time in the record's ticks. The task may be running elsewhere when this returns.
  void wait(std::uint64_t now) noexcept;

  void on_shutdown(StopCause cause) override;
  [[nodiscard]] std::optional<TaskInfo> describe_if_started() override;
  void on_end(Outcome outcome) noexcept override;

 protected:
  virtual void store_result(CoroutineFrame& root) = 0;

 private:
  struct Carried;
  bool cancel_alone(std::vector<StateRef>& inputs) override;
  bool request_stop(StopCause cause, std::vector<StateRef>& inputs);
  void interrupt(Suspension& suspension, std::vector<StateRef>& inputs);
  void finish();
  Carried& carried();
  [[nodiscard]] Registration current_registration() const;
  void move_to_next_pool(std::uint64_t now) noexcept;
  void show_suspended(const record::AwaitNote& awaited, Registration where, std::uint64_t now);
  void requeue(std::uint64_t now, bool goes_last) noexcept;

  bool is_asked_to_stop_ = false, has_seen_stop_ = false;  // under `lock_`
  Registration home_;
  const record::Label* label_ = nullptr;
  CoroutineFrame* frame_ = nullptr;   // the innermost
  std::unique_ptr<Carried> carried_;  // what only some tasks take from one thread to the next
};

}  // namespace poolstat::detail
