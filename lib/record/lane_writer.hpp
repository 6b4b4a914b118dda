// One lane's share of a pool's counts, and the slots that show its suspended tasks.
#pragma once

#include "record/label.hpp"
#include "record/thread_writer.hpp"

namespace poolstat::record {

class Group;

// What a suspended task or a join waits for. For a sleep, `subject.task` is the time at which the sleep ends.
struct AwaitNote {
  AwaitKind kind = AwaitKind::task;
  Subject subject{};
};

struct SuspensionNote {
  AwaitNote awaited;
  std::uint32_t flags = 0;  // those of SuspendedSlot
  LabelId await_site = 0;
  std::uint32_t omitted_coroutines = 0;
};

// One thread at a time may write to a slot.
inline void show_suspended(SuspendedSlot& slot, Subject task, Ticks since, const SuspensionNote& note) {
  const std::uint32_t omitted = std::min<std::uint32_t>(note.omitted_coroutines, 0xffff);
  slot.since.set(0);
  slot.task.set(task.task);
  slot.subject.set(pack(task.pool, task.label));
  slot.what.set(pack(omitted << 16U | note.flags << 8U | static_cast<unsigned>(note.awaited.kind), note.await_site));
  slot.awaited.set(note.awaited.subject.task);
  slot.awaited_subject.set(pack(note.awaited.subject.pool, note.awaited.subject.label));
  slot.since.set(since);
}
inline void show_stop_request(SuspendedSlot& slot) {
  slot.what.set(slot.what.get() | pack(SuspendedSlot::stop_requested << 8U, 0));
}
inline void hide_suspended(SuspendedSlot& slot) { slot.since.set(0); }

// The pool makes every call under the lane's lock.
class LaneWriter {
 public:
  LaneWriter(Recorder& recorder, std::uint32_t pool, std::size_t index)
      : block_(recorder.lease<LaneBlock>()), index_(index) {
    block_->pool.set(pool);
  }

  [[nodiscard]] LaneBlock& block() const { return *block_; }

  // Counts a new task. No other thread may see the task before the call.
  void admit(bool is_suspended) {
    LaneBlock& block = *block_;
    block.admitting.set(1);
    block.submitted.bump();
    block.entered.bump();
    block.admitting.set(0);
    if (is_suspended) block.admitted_suspended.bump();
  }
  void count_woken() { block_->woken.bump(); }

 private:
  friend class PoolWriter;
  Lease<LaneBlock> block_;
  std::size_t index_;
  std::array<std::atomic<Group*>, 64> groups_{};
};

// Shows an input of a join. Returns null if the record has no room for it.
[[nodiscard]] inline JoinInputBlock* show_join_input(TaskId join, bool any_is_enough, const AwaitNote& input) {
  JoinInputBlock* block = ThreadWriter::current().take_join_input();
  if (block == nullptr) return nullptr;
  block->what.set(pack(any_is_enough ? 1 : 0, static_cast<unsigned>(input.kind)));
  block->awaited.set(input.subject.task);
  block->awaited_subject.set(pack(input.subject.pool, input.subject.label));
  block->join.set(join);
  return block;
}
inline void hide_join_input(JoinInputBlock& block) {
  block.join.set(0);
  ThreadWriter::current().return_join_input(block);
}

}  // namespace poolstat::record
