// The states of tasks that may wait without a thread, and outside the ready queue.
#pragma once

#include <poolstat/detail/attachment.hpp>
#include <poolstat/detail/callable.hpp>
#include <poolstat/detail/task_state.hpp>

namespace poolstat::record {
struct Label;
struct SuspendedSlot;
}  // namespace poolstat::record

namespace poolstat::detail {

class Lane;
class WaitingTask;
struct RegistryChunk;

// A task's entry in a pool's registry, which keeps the task alive and the pool from terminating. One pointer wide.
class Registration {
 public:
  static constexpr std::uintptr_t chunk_alignment = 128;  // leaves the low bits of the address for the index

  Registration() = default;
  Registration(RegistryChunk& chunk, std::size_t index) : address_(reinterpret_cast<std::byte*>(&chunk) + index) {}

  explicit operator bool() const { return address_ != nullptr; }
  [[nodiscard]] std::size_t index() const { return reinterpret_cast<std::uintptr_t>(address_) % chunk_alignment; }
  [[nodiscard]] RegistryChunk& chunk() const { return *reinterpret_cast<RegistryChunk*>(address_ - index()); }
  [[nodiscard]] Lane& lane() const;
  [[nodiscard]] Pool& pool() const;
  [[nodiscard]] record::SuspendedSlot& slot() const;

 private:
  std::byte* address_ = nullptr;
};

// What a registry holds.
class RegisteredTask : public TaskState {
 public:
  using TaskState::TaskState;

  // Called with no lock held, when the shutdown of a pool in which it is registered begins or is hurried.
  virtual void on_shutdown(StopCause cause) = 0;
  [[nodiscard]] virtual std::optional<TaskInfo> describe_if_started() { return std::nullopt; }
  // Under the lock of its lane. If this returns the task, the caller must retire it.
  [[nodiscard]] virtual WaitingTask* claim_for_shutdown(StopCause /*cause*/) { return nullptr; }

 protected:
  bool is_waiting_ = false;  // under `lock_`. Whoever clears it must make the task ready, or end it
  OnShutdown on_shutdown_ : 8 = OnShutdown::drain;
};

// A task that is admitted now, and becomes ready later. It is an ordinary task from then on.
class WaitingTask : public RegisteredTask {
 public:
  using RegisteredTask::RegisteredTask;

  // Takes `cell`, whose state must be this, and counts it in the pool's ledger. If the pool is closed, throws
  // Rejected and leaves the cell as it was.
  void admit(Pool& pool, Cell& cell, const record::AwaitNote& awaited);
  void change_awaited(const record::AwaitNote& awaited);

  // Returns true to one caller only, who must then call make_ready() or retire().
  [[nodiscard]] bool claim();
  // If the caller has not claimed the task, this does so unless someone else has. The pool must then be kept alive.
  void make_ready(bool is_claimed) noexcept;
  // Counts the task with `outcome`, and returns it. Call under the lock of its lane.
  [[nodiscard]] Cell retire(Outcome outcome);

  void on_shutdown(StopCause cause) override;
  [[nodiscard]] WaitingTask* claim_for_shutdown(StopCause cause) override;

 protected:
  bool cancel_alone(std::vector<StateRef>& inputs) override;
  // Called by whoever has claimed the task in order to end it. Returns the future that it waited for, if any.
  virtual StateRef stop_waiting() { return {}; }
  [[nodiscard]] const record::Label& label() const { return *label_; }

 private:
  [[nodiscard]] bool is_ended_by(StopCause cause) const;
  [[nodiscard]] Cell take_cell(Pool& pool);

  Registration registration_;
  const record::Label* label_ = nullptr;
  Attachment context_;
  Callable callable_;
};

// The task of Future::then or Future::recover.
class Continuation : public WaitingTask, private Listener {
 public:
  Continuation(StateRef input, bool runs_after_error)
      : WaitingTask(true, Kind::dependent), input_(std::move(input)), runs_after_error_(runs_after_error) {}

  // `cell` has the function, and this as its state.
  void attach(Pool& pool, Cell& cell, const TaskOptions& options, Site site);

 private:
  StateRef on_ready() noexcept override;
  StateRef stop_waiting() override;

  StateRef input_;  // used by whoever claims the task
  const bool runs_after_error_;
};

}  // namespace poolstat::detail
