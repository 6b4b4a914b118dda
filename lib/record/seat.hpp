// Where one thread shows the tasks that it runs for one pool, one after another.
//
// For each task: take, then start unless it turns out to be cancelled, then finish. A seat lives on its thread's
// stack: a worker has one for life, and a thread that runs a task itself has one for that task.
#pragma once

#include "record/pool_writer.hpp"

namespace poolstat::record {

// What few tasks have.
struct Particulars {
  std::string_view name{}, detail{};  // the name only if the label lacks it
  std::optional<Span> run_limit{};
  bool is_protected = false;
};

class Seat {
 public:
  enum class Holder : std::uint8_t { worker, visitor };

  // With no pool, tasks are shown but are in no ledger.
  Seat(PoolWriter* pool, Holder holder);
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;
  ~Seat();

  // A consumer's call: a task leaves the pool's queue for this thread.
  void take() {
    if (!is_listed_) pool_->block_->unlisted.add();
    enter(Phase::taking);
    pool_->block_->left.bump();
  }

  void start(TaskId task, LabelId label, Ticks at, const Particulars* particulars = nullptr) {
    frame_->task.set(task);
    frame_->label.set(pack(particulars != nullptr ? show(*particulars) : 0, label));
    frame_->started_at.set(at);
    enter(Phase::running);
    thread_.event(EventKind::started, at, {pool_id_, task, label});
  }

  // For a task that ran, before finish.
  void add_times(Ticks queued_at, Ticks started_at, Ticks ended_at) {
    if (tally_ == nullptr) return;
    add_time(tally_->queue_time, started_at - std::min(queued_at, started_at));
    add_time(tally_->run_time, ended_at - std::min(started_at, ended_at));
  }

  void finish(TaskId task, LabelId label, Outcome outcome, Ticks at) {
    enter(Phase::finishing);
    if (tally_ != nullptr) count(tally_->outcomes[static_cast<std::size_t>(outcome)], 1);
    status_ = pack(pool_id_, low_half(status_) + 4);
    enter(Phase::idle);
    if (!is_listed_ && pool_ != nullptr) pool_->block_->unlisted.subtract();
    thread_.event(EventKind::finished, at, {pool_id_, task, label}, outcome);
  }

  // Any thread may make these calls, one at a time.
  void show_stop_request(TaskId task, Ticks at);
  void show_stop_seen(Ticks at) { frame_->stop_seen_at.set(at); }
  void show_unwatched(TaskId task) { frame_->unwatched_task.set(task); }

 private:
  void enter(Phase phase) { frame_->status.set(status_ | static_cast<std::uint64_t>(phase)); }
  std::uint32_t show(const Particulars& particulars);  // returns the frame's flags
  void count(Word& word, std::uint64_t amount) const {
    if (owns_tally_) {
      word.bump(amount);
    } else {
      word.add(amount);
    }
  }
  void add_time(HistogramSlots& histogram, Ticks ticks) const {
    count(histogram.buckets[HistogramSlots::bucket_of(ticks)], 1);
    count(histogram.total, ticks);
  }

  ThreadWriter& thread_;
  PoolWriter* pool_;
  const std::uint32_t pool_id_;
  const Holder holder_;
  Tally* tally_;
  const bool owns_tally_;
  Frame* frame_;
  const bool is_listed_;
  std::uint64_t status_ = 0;  // the frame's, without the phase
  Frame unlisted_frame_;
};

}  // namespace poolstat::record
