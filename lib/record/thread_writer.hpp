// The calling thread's part of the record: its events, its wait and the locks that it holds.
// Only a thread's first use takes a lock or allocates.
#pragma once

#include <optional>

#include "record/recorder.hpp"

namespace poolstat::record {

// What an event is about.
struct Subject {
  std::uint32_t pool = 0;
  TaskId task = 0;
  LabelId label = 0;
};

enum class Rejection : std::uint8_t { saturated, shut_down, no_thread, forked };

using EventValues = std::array<std::uint64_t, 4>;

struct WaitNote {
  WaitKind kind = WaitKind::none;
  Subject subject{};
  const void* object = nullptr;
  int descriptor = 0;  // in place of an object
  std::optional<Time> deadline{};
  std::int32_t notifier_tid = 0;
  Ticks notified_at = 0;
};

class ThreadWriter {
 public:
  static ThreadWriter& current() { return of_this_thread != nullptr ? *of_this_thread : make_current(); }
  static void forget_inherited();  // in a forked child
  static void delete_all();        // only for a library that is being unloaded

  [[nodiscard]] std::int32_t tid() const { return tid_; }
  [[nodiscard]] Recorder& recorder() const { return recorder_; }
  void set_worker_of(PoolId pool) { block_->worker_of.set(pool); }

  // Shows how far the thread's parallel_for has come. Inside another it does nothing.
  class LoopScope {
   public:
    LoopScope(ThreadWriter& thread, Ticks at, std::uint64_t left)
        : block_(thread.block_->loop_since.get() == 0 ? &*thread.block_ : nullptr) {
      set_left(left);
      if (block_ != nullptr) block_->loop_since.set(at);
    }
    LoopScope(const LoopScope&) = delete;
    LoopScope& operator=(const LoopScope&) = delete;
    ~LoopScope() {
      if (block_ != nullptr) block_->loop_since.set(0);
    }
    void set_left(std::uint64_t left) {
      if (block_ != nullptr) block_->loop_left.set(left);
    }

   private:
    ThreadBlock* block_;
  };

  [[nodiscard]] TaskId next_task_id() {
    if (next_task_id_ == task_ids_end_) reserve_task_ids();
    return next_task_id_++;
  }

  // The argument is the event's Outcome, PoolState or Rejection.
  template <class Argument = std::uint8_t>
  void event(EventKind kind, Ticks at, Subject subject, Argument argument = {}) {
    Word& written = block_->traffic.written;
    EventEntry& entry = *next_event_;
    const std::uint64_t count = events_written_ + 1;
    next_event_ = &block_->traffic.entries[count % block_->traffic.entries.size()];
    events_written_ = count;
    fill(entry, kind, at, subject, static_cast<std::uint8_t>(argument));
    written.set(count);
    if (count % HistoryBlock::batch == 0) [[unlikely]]
      archive_batch();
  }
  // Keeps a task that ran for at least HistoryBlock::slow_ticks, for when its events have been overwritten.
  void slow_task(Subject subject, Outcome outcome, Ticks started_at, Ticks ended_at);
  template <class Argument = std::uint8_t>
  void rare_event(EventKind kind, Ticks at, Subject subject, Argument argument = {}, const EventValues& values = {}) {
    append_wide(block_->rare, kind, at, subject, static_cast<std::uint8_t>(argument), values);
    recorder_.calibrate(at);
  }
  void lock_contended(LabelId name, LabelId site, Ticks since);

  void lock_taken(const void* object, LabelId name, LabelId site, bool shared) {
    if (locks_end_ == max_held_locks && !close_lock_gaps()) return;
    LockSlot& slot = block_->locks[locks_end_++];
    slot.labels.set(pack(name, site));
    slot.shared.set(shared ? 1 : 0);
    slot.since.set(now());
    slot.object.set(reinterpret_cast<std::uintptr_t>(object));
  }
  void lock_released(const void* object) {
    if (locks_end_ != 0 && block_->locks[locks_end_ - 1].object.get() == reinterpret_cast<std::uintptr_t>(object)) {
      block_->locks[--locks_end_].object.set(0);
    } else {
      release_out_of_order(object);
    }
  }
  void notified(const void* object, Ticks at);

  void set_wait(const WaitNote& note);

  // A thread keeps a few of these blocks, so that most joins need no lock of the recorder.
  [[nodiscard]] JoinInputBlock* take_join_input() noexcept;  // null if no reader could see it
  void return_join_input(JoinInputBlock& block) noexcept;

  // Frames are taken and given back in stack order. Null if no reader could see the frame. That is noted as a gap in
  // the record, unless such nesting `is_usual`.
  [[nodiscard]] Frame* push_frame(bool is_usual = false);
  void pop_frame() { --depth_; }
  [[nodiscard]] PoolId pool_of_running_task() const;  // the pool of the innermost running task that has one, or 0

 private:
  ThreadWriter();
  static ThreadWriter& make_current();
  static void at_thread_exit(void* writer);
  void destroy();
  void archive_batch() noexcept;
  void reserve_task_ids();
  bool close_lock_gaps();
  void release_out_of_order(const void* object);

  void fill(EventEntry& entry, EventKind kind, Ticks at, Subject subject, std::uint8_t argument) const {
    const std::uint64_t what = pack(static_cast<std::uint32_t>(tid_), argument * 256U + static_cast<unsigned>(kind));
    entry.at.set(at);
    entry.task.set(subject.task);
    entry.subject.set(pack(subject.pool, subject.label));
    entry.what.set(what);
  }
  template <std::size_t Size>
  void append_wide(Ring<WideEventEntry, Size>& ring, EventKind kind, Ticks at, Subject subject, std::uint8_t argument,
                   const EventValues& values) {
    WideEventEntry& entry = ring.entries[ring.written.get() % Size];
    fill(entry.event, kind, at, subject, argument);
    for (std::size_t i = 0; i < values.size(); ++i) entry.values[i].set(values[i]);
    ring.written.bump();
  }

  static inline constinit thread_local ThreadWriter* of_this_thread = nullptr;

  Recorder& recorder_;
  Lease<ThreadBlock> block_;
  std::int32_t tid_;
  // The position in the traffic ring, computed one event ahead.
  std::uint64_t events_written_ = block_->traffic.written.get();
  EventEntry* next_event_ = &block_->traffic.entries[events_written_ % block_->traffic.entries.size()];
  std::size_t depth_ = 0;
  std::size_t locks_end_ = 0;  // no slot from here on is in use
  TaskId next_task_id_ = 0, task_ids_end_ = 0;
  HistoryBlock* history_ = recorder_.history_of(*block_);  // may be null
  std::array<JoinInputBlock*, 32> spare_join_inputs_{};
  std::size_t spare_join_input_count_ = 0;
  ThreadWriter *previous_ = nullptr, *next_ = nullptr;  // in the list of all writers, under the recorder's lock
};

// Records what the calling thread is waiting for, until the ScopedWait is destroyed.
class ScopedWait {
 public:
  explicit ScopedWait(const WaitNote& note) : thread_(ThreadWriter::current()) { thread_.set_wait(note); }
  ScopedWait(const ScopedWait&) = delete;
  ScopedWait& operator=(const ScopedWait&) = delete;
  ~ScopedWait() { thread_.set_wait({}); }

 private:
  ThreadWriter& thread_;
};

}  // namespace poolstat::record
