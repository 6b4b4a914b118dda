// Writes to the flight record the tasks that one thread runs for one pool, one after another.
//
// For each task call take(), then start() unless the task turns out to be cancelled, then finish(). A TaskRecorder
// lives on its thread's stack: a worker has one for its lifetime, and a caller that runs a task itself has one for that
// task.
#pragma once

#include "record/pool_writer.hpp"

namespace poolstat::record {

// Optional attributes, which few tasks have.
struct TaskAttributes {
  std::string_view name{}, detail{};  // `name` is set only if the task's label lacks it
  std::optional<Span> run_limit{};
  bool is_protected = false;
};

class TaskRecorder {
 public:
  enum class Role : std::uint8_t { worker, caller };

  // If `pool` is null, tasks appear in the record but are counted in no ledger.
  TaskRecorder(PoolWriter* pool, Role role) : TaskRecorder(pool, role, nullptr) {}
  // For the tasks of the same pool that a task runs while it waits for them.
  explicit TaskRecorder(TaskRecorder* outer) : TaskRecorder(outer->pool_, Role::caller, outer) {}
  TaskRecorder(const TaskRecorder&) = delete;
  TaskRecorder& operator=(const TaskRecorder&) = delete;
  ~TaskRecorder();

  // take(), start() and finish() do all their loads before their stores. Where speculative store bypass is disabled, as
  // it is on many cloud hosts, a load waits for the address of every store before it.

  // Records that a task leaves the pool's queue for this thread. Call under the pool's consumer lock, or the lane's
  // lock.
  void take() { take(pool_block_->left); }
  void take(LaneWriter& lane) { take(lane.block().left); }

  void start(TaskId task, LabelId label, Ticks at, const TaskAttributes* attributes = nullptr) {
    const std::uint32_t flags = attributes != nullptr ? write_attributes(*attributes) : 0;
    Frame& frame = *frame_;
    const std::uint64_t running = status_in(Phase::running);
    thread_.event(EventKind::started, at, {pool_id_, task, label});
    frame.task.set(task);
    frame.label.set(pack(flags, label));
    frame.started_at.set(at);
    frame.status.set(running);
  }

  // Returns the time at which the task ended. A cancelled task never ran, so it is added to no histogram.
  Ticks finish(TaskId task, LabelId label, Outcome outcome, Ticks queued_at, Ticks started_at) {
    return end_run(task, label, outcome, queued_at, started_at);
  }
  // In place of finish(), for a coroutine that goes back to the queue.
  Ticks suspend(TaskId task, LabelId label, Ticks queued_at, Ticks started_at) {
    return end_run(task, label, std::nullopt, queued_at, started_at);
  }

  // Any thread may make these calls, one at a time.
  void record_stop_request(TaskId task, Ticks at);
  void record_stop_seen(Ticks at) { frame_->stop_seen_at.set(at); }
  void count_stop_time(Ticks ticks) {
    if (pool_block_ != nullptr) add_time(pool_block_->stop_time, ticks, false);
  }
  void record_unwatched(TaskId task) { frame_->unwatched_task.set(task); }

 private:
  TaskRecorder(PoolWriter* pool, Role role, TaskRecorder* outer);
  void take(Word& left) {
    Frame& frame = *frame_;
    const std::uint64_t before = left.get();
    if (!is_listed_) count(unlisted(), 1, owns_tally_);
    frame.status.set(status_in(Phase::taking));
    left.set(before + 1);
  }
  [[gnu::always_inline]] Ticks end_run(TaskId task, LabelId label, std::optional<Outcome> outcome, Ticks queued_at,
                                       Ticks started_at) {
    Frame& frame = *frame_;
    Tally* tally = tally_;
    const bool is_sole_writer = owns_tally_;
    const bool is_counted_apart = !is_listed_ && tally != nullptr;
    const std::uint64_t finishing = status_in(Phase::finishing);
    const std::uint64_t next = pack(pool_id_, low_half(status_) + 4);
    const Ticks ended_at = now();
    thread_.event(outcome ? EventKind::finished : EventKind::suspended, ended_at, {pool_id_, task, label},
                  outcome.value_or(Outcome::succeeded));
    if (outcome && ended_at >= started_at + HistoryBlock::slow_ticks) [[unlikely]] {
      thread_.slow_task({pool_id_, task, label}, *outcome, started_at, ended_at);
    }
    frame.status.set(finishing);
    if (tally != nullptr) {
      count(outcome ? tally->outcomes[static_cast<std::size_t>(*outcome)] : suspensions(), 1, is_sole_writer);
      if (outcome != Outcome::cancelled) {
        add_time(tally->queue_time, started_at - std::min(queued_at, started_at), is_sole_writer);
        add_time(tally->run_time, ended_at - std::min(started_at, ended_at), is_sole_writer);
      }
    }
    frame.status.set(next);
    status_ = next;
    if (is_counted_apart) count(unlisted(), ~std::uint64_t{0}, is_sole_writer);  // one less
    return ended_at;
  }
  [[nodiscard]] Word& unlisted() const { return owns_tally_ ? tally_block_->unlisted : pool_block_->unlisted; }
  [[nodiscard]] Word& suspensions() const { return owns_tally_ ? tally_block_->suspensions : pool_block_->suspensions; }
  [[nodiscard]] std::uint64_t status_in(Phase phase) const { return status_ | static_cast<std::uint64_t>(phase); }
  std::uint32_t write_attributes(const TaskAttributes& attributes);  // returns the frame's flags
  static void count(Word& word, std::uint64_t amount, bool is_sole_writer) {
    if (is_sole_writer) {
      word.bump(amount);
    } else {
      word.add(amount);
    }
  }
  static void add_time(HistogramSlots& histogram, Ticks ticks, bool is_sole_writer) {
    count(histogram.total, ticks, is_sole_writer);
    count(histogram.buckets[HistogramSlots::bucket_of(ticks)], 1, is_sole_writer);
  }

  ThreadWriter& thread_;
  PoolWriter* pool_;
  PoolBlock* pool_block_;
  const std::uint32_t pool_id_;
  const Role role_;
  TallyBlock* tally_block_;  // null unless this thread has one to itself
  const bool owns_tally_;
  Tally* tally_ = nullptr;
  Frame* frame_;
  const bool is_listed_;
  std::uint64_t status_ = 0;  // the frame's status, without the phase bits
  Frame unlisted_frame_;
};

}  // namespace poolstat::record
