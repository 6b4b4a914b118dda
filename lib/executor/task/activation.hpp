// The task that one thread is running, in a form that lets other threads ask the task to stop.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <poolstat/detail/cell.hpp>
#include <poolstat/detail/suspended_task.hpp>
#include <stop_token>

#include "executor/task/extras.hpp"
#include "record/task_recorder.hpp"

namespace poolstat::detail {

// The state that a task's stop tokens and cancellable waits share. Created on demand, and may outlive the task.
class StopState {
 public:
  explicit StopState(Activation& owner) : owner_(&owner) {}

  [[nodiscard]] bool check();  // true if the task was asked to stop; marks the request as seen
  [[nodiscard]] std::stop_token unwatched_token();
  // The caller must pass the returned source to deliver_stop() once it holds no lock.
  [[nodiscard]] std::stop_source request();

 private:
  friend class Activation;
  std::atomic<bool> requested_ = false, seen_ = false;
  std::stop_source source_;
  SpinLock lock_;  // guards `owner_`; taken before the owner's lock
  Activation* owner_;
};

// Whether `cause` is a stop request for a task that has started.
[[nodiscard]] inline bool is_asked_by(StopCause cause, OnShutdown policy) {
  if (cause == StopCause::shutdown) return policy == OnShutdown::stop;
  return cause == StopCause::cancel || policy != OnShutdown::protect;
}

// What a coroutine takes from one Activation to the next.
struct StopHistory {
  bool is_requested = false, is_seen = false, is_unwatched = false;
  std::shared_ptr<StopState> state{};  // only if tokens refer to it
};

// One Activation is reused for each task that its thread runs. `lock_` ensures that a stop request reaches one task
// before that task ends, or has no effect.
//
// A task may call into a plug-in that has its own copy of this library, and that copy then uses the task's Activation.
// The functions that write to the record or allocate are virtual so that the owner's copy runs them: the record must
// be the owner's, and nothing may point into a plug-in that can be unloaded.
class Activation {
 public:
  explicit Activation(std::uint32_t pool_id) : pool_id_(pool_id) {}
  Activation(const Activation&) = delete;
  Activation& operator=(const Activation&) = delete;
  virtual ~Activation() { release_stop_state(); }

  // Call under the pool's consumer lock, which every other thread that could read these fields also holds.
  void assign(const Cell& cell, Ticks at) {
    id_ = cell.id;
    label_ = &cell.group->label();
    label_id_ = label_->id;
    extras_ = extras_of(cell);
    detail_ = cell.attachment.detail();
    started_at_ = at;
    busy_.store(true, std::memory_order_release);  // pairs with the load in is_busy
  }

  // ---- For the running thread ----

  void attach(record::TaskRecorder* task_recorder);
  [[nodiscard]] record::LabelId label_id() const { return label_id_; }
  [[nodiscard]] record::Subject subject() const { return {pool_id_, id_, label_id_}; }
  [[nodiscard]] Ticks started_at() const { return started_at_; }
  void end(Outcome outcome) {
    lock_.lock();
    busy_.store(false, std::memory_order_release);  // pairs with the load in is_busy
    const bool needs_reset = requested_ || stop_state_;
    lock_.unlock();
    if (needs_reset) reset_stop_state(outcome);
  }
  // Lists the Activation in which this one's task runs its children while it waits for them, or null.
  void set_nested(Activation* nested) {
    const std::lock_guard lock(lock_);
    nested_ = nested;
  }
  [[nodiscard]] bool is_asked_to_stop() const { return requested_; }  // unlike check(), does not count as seeing it
  // For a coroutine, in place of end(), and after the assign() that resumes it.
  [[nodiscard]] StopHistory suspend_task();
  [[nodiscard]] std::stop_source continue_task(StopHistory history);  // for deliver_stop()
  [[nodiscard]] bool has_tokens() const { return unwatched_ || stop_state_.use_count() > 1; }
  [[nodiscard]] bool check() {
    if (!requested_) return false;
    if (!seen_) mark_seen();
    return true;
  }
  [[nodiscard]] bool has_seen_request() const { return seen_ || (requested_ && unwatched_); }
  [[nodiscard]] virtual const std::shared_ptr<StopState>& stop_state();
  // A token for this library's own waits. A wait that the token wakes must call check().
  [[nodiscard]] std::stop_token wake_token() { return stop_state()->source_.get_token(); }

  // ---- For other threads ----

  [[nodiscard]] bool is_busy() const { return busy_; }
  [[nodiscard]] std::optional<TaskInfo> describe_task();
  void for_each_nested(const std::function<void(Activation&)>& visit);  // this one first

  // The caller must pass the returned source to deliver_stop() once it holds no lock.
  [[nodiscard]] std::stop_source request_stop(StopCause cause);

 private:
  friend class StopState;
  virtual void mark_seen();
  void stop_watching();
  void reset_stop_state(Outcome outcome);
  void release_stop_state();

  const std::uint32_t pool_id_;
  SpinLock lock_;  // guards the rest; the atomics may be read without it
  std::atomic<bool> busy_ = false, requested_ = false, seen_ = false, unwatched_ = false;
  std::uint64_t id_ = 0;
  const record::Label* label_ = nullptr;
  record::LabelId label_id_ = 0;
  const Extras* extras_ = nullptr;
  const DetailEntry* detail_ = nullptr;
  Ticks started_at_ = 0, requested_at_ = 0;
  record::TaskRecorder* task_recorder_ = nullptr;  // null until a new worker has started
  std::shared_ptr<StopState> stop_state_;
  Activation* nested_ = nullptr;
};

// Wakes a task's waits and runs the callbacks of its std::stop_token. Leaves `source` empty.
void deliver_stop(std::stop_source& source);

}  // namespace poolstat::detail
