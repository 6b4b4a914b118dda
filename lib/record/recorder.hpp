// This process's record: hands out its blocks and takes them back. Any thread may call it.
//
// No operation fails for lack of a record. When the record is full or could not be made, blocks come from private
// memory, which works the same way but which no reader sees.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "record/audit.hpp"
#include "record/clock.hpp"
#include "record/had_memory_for.hpp"
#include "record/region.hpp"

namespace poolstat::record {

// How many forks lie between the first process and this one. Only the child's one thread writes it, inside fork.
extern unsigned fork_generation;

class Recorder;

// A block, for as long as its user needs it. Giving it back sets its owner field to 0.
template <class Block>
class Lease {
 public:
  Lease(Recorder& recorder, Block& listed) : recorder_(&recorder), block_(&listed) {}
  explicit Lease(std::unique_ptr<Block> own) : private_(std::move(own)), block_(private_.get()) {}
  explicit Lease(Block& unread) : block_(&unread) {}
  Lease(Lease&& other) noexcept
      : recorder_(other.recorder_), private_(std::move(other.private_)), block_(std::exchange(other.block_, nullptr)) {}
  ~Lease();

  Block* operator->() const { return block_; }
  Block& operator*() const { return *block_; }
  [[nodiscard]] bool is_listed() const { return recorder_ != nullptr; }  // whether readers see it
  Block* release() { return std::exchange(block_, nullptr); }            // a listed block is then never given back

 private:
  Recorder* recorder_ = nullptr;
  std::unique_ptr<Block> private_;
  Block* block_;
};

class Recorder {
 public:
  // Made at first use, and again in a forked child. Destroyed only when a plug-in that holds it is unloaded.
  static Recorder& instance();
  // Guards the region, the lists of blocks and the making of labels. Held across fork.
  static std::mutex& mutex();

  // Returns a zeroed block, except that a ThreadBlock keeps its rings. Leasing a ThreadBlock succeeds even when there
  // is no memory.
  template <class Block>
  [[nodiscard]] Lease<Block> lease();
  template <class Block>
  void give_back(Block& block) noexcept;
  [[nodiscard]] LabelBlock* append_label();  // the caller holds the lock
  // The HistoryBlock stays with the ThreadBlock when that is reused. Null if there is no room for one.
  [[nodiscard]] HistoryBlock* history_of(const ThreadBlock& thread);

  // Keeps the blocks of a pool that lost work, or of a thread that exited holding a lock, as evidence. When too many
  // are kept, the oldest are released.
  template <class Owner>
  void keep(Owner blocks) noexcept {
    if (!had_memory_for([&] { keep_shared(std::make_shared<Owner>(std::move(blocks))); })) note(Gap::remains);
  }

  void note(Gap gap);
  void raise_format_version() { region_.header().version.set(format_version); }  // before using what it adds
  [[nodiscard]] std::uint32_t next_owner_id();                                   // of a pool or a hold counter
  [[nodiscard]] TaskId reserve_task_ids(std::uint64_t count) { return next_task_id_.fetch_add(count); }
  [[nodiscard]] int descriptor() const { return region_.descriptor(); }  // -1 if there is no record

  // Refines the tick rate that a reader will use once this process has died. Cheap unless a refinement is due.
  void calibrate(Ticks moment);
  [[nodiscard]] Span span_of(Ticks ticks);

  [[nodiscard]] Ledger ledger_of(const PoolBlock& pool, std::span<const LaneBlock* const> lanes);

 private:
  template <class Block>
  struct BlockList {
    std::vector<const Block*> all;
    std::vector<Block*> free;
  };
  class OwnCensus;
  friend struct ProcessEvents;

  explicit Recorder(const Recorder* inherited);
  template <class Block>
  BlockList<Block>& block_list() {
    return std::get<BlockList<Block>>(block_lists_);
  }
  void keep_shared(std::shared_ptr<const void> blocks);
  [[nodiscard]] HistoryBlock* append_history(std::size_t thread_index);
  [[nodiscard]] bool has_users_besides_threads();
  void remove_file_unless_work_is_lost();

  Region region_;
  std::tuple<BlockList<ThreadBlock>, BlockList<PoolBlock>, BlockList<TallyBlock>, BlockList<GroupBlock>,
             BlockList<HoldCounterBlock>, BlockList<HoldBlock>, BlockList<LifecycleBlock>, BlockList<PhaseBlock>,
             BlockList<ReadinessBlock>, BlockList<TotalsBlock>, BlockList<LaneBlock>, BlockList<SuspendedBlock>,
             BlockList<JoinInputBlock>>
      block_lists_;
  std::vector<HistoryBlock*> histories_;  // in the order of the ThreadBlocks
  const std::size_t archive_entries_;
  std::deque<std::shared_ptr<const void>> kept_;
  std::atomic<std::uint32_t> next_owner_id_ = 1;
  std::atomic<TaskId> next_task_id_ = 1;
  std::atomic<Ticks> next_calibration_ = 0;
  [[maybe_unused]] const Recorder* inherited_;  // keeps the parent's Recorder reachable, for leak checkers
};

template <class Block>
Lease<Block>::~Lease() {
  if (block_ != nullptr && is_listed()) recorder_->give_back(*block_);
}

}  // namespace poolstat::record
