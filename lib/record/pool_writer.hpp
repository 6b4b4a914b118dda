// A pool's part of the record: its state, its ledger, and its tasks counted by name and call site.
//
// The frequently updated counts have one writer at a time, so that none needs an atomic addition. The pool ensures this
// with two locks: calls marked "producer" exclude one another, and so do calls marked "consumer". Any thread may make
// the other calls.
#pragma once

#include <deque>
#include <forward_list>
#include <string_view>

#include "record/lane_writer.hpp"

namespace poolstat::record {

// A pool's tasks of one label, in its shared queue or in one lane. A lane's lock stands for both of the pool's.
class Group {
 public:
  Group(Recorder& recorder, std::uint32_t pool, const Label& label, Group* next, std::optional<std::size_t> lane);

  [[nodiscard]] const Label& label() const { return label_; }
  [[nodiscard]] std::optional<std::size_t> lane() const { return lane_; }

  // Producer: a task is ready to run, and waits its turn.
  void enter(Ticks at) {
    GroupBlock& block = *block_;
    if (at > block.mark_opened_at.get() + mark_interval) close_mark(at);
    block.last_entered_at.set(std::max(at, block.last_entered_at.get()));
    block.entered.bump();
  }
  void leave() { block_->left.bump(); }  // consumer

  void set_queue_limit(Span limit);                      // producer; keeps the longest limit
  void set_delayed(std::uint64_t count, Time next_due);  // producer
  [[nodiscard]] std::uint64_t delayed() const { return block_->delayed.get(); }

 private:
  friend class PoolWriter;
  static constexpr Ticks mark_interval = Ticks{1} << 21U;  // about a millisecond
  void close_mark(Ticks at);

  const Label& label_;
  Group* next_;  // in its bucket
  Lease<GroupBlock> block_;
  Recorder& recorder_;
  std::optional<std::size_t> lane_;
};

struct PoolSizes {
  std::uint64_t core_threads = 0, max_threads = 0;
  std::uint64_t queue_capacity = no_limit;
  Span keep_alive{};
};

class PoolWriter {
 public:
  // When the last reference is dropped the blocks are reused, unless the pool lost work.
  [[nodiscard]] static std::shared_ptr<PoolWriter> make(std::string_view name, bool is_probe);
  PoolWriter(const PoolWriter&) = delete;
  PoolWriter& operator=(const PoolWriter&) = delete;
  ~PoolWriter();

  [[nodiscard]] std::uint32_t id() const { return id_; }
  [[nodiscard]] bool is_inherited() const { return generation_ != fork_generation; }

  // Takes no lock for a label that the pool has seen.
  [[nodiscard]] Group& group(const Label& label) { return group_in(buckets_, label, nullptr); }
  [[nodiscard]] Group& group(const Label& label, LaneWriter& lane) { return group_in(lane.groups_, label, &lane); }

  // The first call makes `count` lanes, and later calls return the same ones.
  [[nodiscard]] std::deque<LaneWriter>& open_lanes(std::size_t count);
  [[nodiscard]] Lease<SuspendedBlock> lease_suspended_block();

  // Producer: put the task in the queue between begin_admission() and end_admission(). No consumer may see the task
  // before end_admission().
  void begin_admission() {
    PoolBlock& block = *block_;
    block.admitting.set(1);
    block.submitted.bump();
  }
  void end_admission() {
    PoolBlock& block = *block_;
    block.entered.bump();
    block.admitting.set(0);
  }
  void set_delayed(std::uint64_t count) { block_->delayed.set(count); }  // producer
  void count_woken() { block_->woken.bump(); }                           // producer

  // Consumer: a task leaves the queue without running. A task that will run leaves through TaskRecorder::take().
  void retire(Group& group, TaskId task, Outcome outcome);
  // The same for a task that is not ready, under the lock of `lane`. It cannot have been discarded.
  void retire(LaneWriter& lane, LabelId label, TaskId task, Outcome outcome);

  void reject(Group& group, TaskId task, Rejection reason);  // on the thread that submitted it
  void abandon(Group& group);

  void set_state(PoolState state);
  void set_drain_deadline(std::optional<Time> deadline);
  void set_threads(std::uint64_t count) { block_->threads.set(count); }
  void set_sizes(const PoolSizes& sizes);
  void reconfigured(const PoolSizes& sizes, bool accepted);
  void drain_timed_out() { block_->drain_timeouts.add(); }
  void cancel_timed_out() { block_->cancel_timeouts.add(); }
  void thread_start_failed() { block_->thread_start_failures.add(); }
  [[nodiscard]] std::uint64_t thread_start_failures() const { return block_->thread_start_failures.get(); }

  [[nodiscard]] Ledger ledger() const;
  [[nodiscard]] std::optional<Span> mean_run_time();

 private:
  friend class TaskRecorder;
  PoolWriter(std::string_view name, bool is_probe);
  using Buckets = std::array<std::atomic<Group*>, 64>;
  Group& group_in(Buckets& buckets, const Label& label, const LaneWriter* lane) {
    std::atomic<Group*>& bucket = buckets[label.id % buckets.size()];
    for (Group* group = bucket; group != nullptr; group = group->next_) {
      if (&group->label_ == &label) return *group;
    }
    return add_group(bucket, label, lane);
  }
  Group& add_group(std::atomic<Group*>& bucket, const Label& label, const LaneWriter* lane);
  void count_retired(Word& in_hand, Word& left, Subject task, Outcome outcome);
  [[nodiscard]] bool lost_work() const;
  [[nodiscard]] TallyBlock* borrow_tally();  // null if no reader could see it
  void return_tally(TallyBlock& tally);

  Recorder& recorder_;
  Lease<PoolBlock> block_;
  const std::uint32_t id_;
  const unsigned generation_ = fork_generation;
  Buckets buckets_{};

  mutable std::mutex mutex_;  // guards the rest
  std::forward_list<Group> groups_;
  std::vector<Lease<TallyBlock>> tallies_;
  std::vector<TallyBlock*> free_tallies_;
  std::unique_ptr<std::deque<LaneWriter>> lanes_;
};

}  // namespace poolstat::record
