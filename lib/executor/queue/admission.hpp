// Decides what becomes of each submission: a new thread, the queue, or the rejection policy.
#pragma once

#include <optional>
#include <poolstat/executor.hpp>

#include "executor/os/futex.hpp"

namespace poolstat::detail {

class Admission {
 public:
  Admission(Pool& pool, RejectionPolicy policy) : pool_(pool), policy_(std::move(policy)) {}

  // If a submit function throws or returns false and `cell` still has its callable, the caller still owns the task.
  void submit(Cell& cell);
  [[nodiscard]] bool try_submit(Cell& cell);
  // As try_submit(), but returns the reason for a refusal, and does not count it.
  [[nodiscard]] std::optional<RejectReason> offer(Cell& cell);
  void submit_delayed(Cell& cell);
  // For a task of this pool, which is adding to its own work. Admits the cell whatever the capacity and the state.
  void submit_regardless(Cell& cell);

  [[nodiscard]] bool is_open_to(const Cell& cell) const;  // under the control lock
  [[noreturn]] void refuse(Cell& cell, RejectReason reason);

  // Cancels the task, if it is still in the queue.
  void withdraw(TaskState& state);

  void set_policy(RejectionPolicy policy);

  // Call under the consumer lock. Returns true if a submitter is blocked on a full queue; the caller must then call
  // wake_blocked() after unlocking.
  [[nodiscard]] bool claim_blocked() {
    if (!has_blocked_) return false;
    has_blocked_ = false;
    return true;
  }
  void wake_blocked();

 private:
  // What enqueue() does when the queue is full, in addition to returning false.
  struct WhenFull {
    std::uint32_t* room_seen = nullptr;  // if set, request a wake-up and store the value of `room_` here
    Cell* evicted = nullptr;  // if set, receives the least urgent task, unless the new task is even less urgent
  };

  bool enqueue_quickly(Cell& cell);
  bool enqueue_in_lane(Cell& cell);
  void submit_slowly(Cell& cell);
  std::optional<RejectReason> attempt(Cell& cell, WhenFull when_full);
  bool enqueue(Cell& cell, WhenFull when_full);
  [[nodiscard]] bool applies_back_pressure() const;  // under the control lock

  void apply_policy(Cell& cell, RejectReason reason, bool may_run_now);
  [[nodiscard]] RejectionPolicy policy();
  void count_rejection(Cell& cell, RejectReason reason);
  void run_here(Cell& cell);
  void discard(Cell& cell, RejectReason reason);
  void discard_oldest(Cell& cell);
  void block(Cell& cell, Duration limit);

  Pool& pool_;
  alignas(64) bool has_blocked_ = false;  // set under both of the queue's locks
  alignas(64) Futex room_ = 0;            // changes when there may be room
  std::atomic<int> sleeping_submitters_ = 0;
  SpinLock policy_lock_;
  RejectionPolicy policy_;
};

}  // namespace poolstat::detail
