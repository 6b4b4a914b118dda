#include "record/recorder.hpp"

#include <pthread.h>

#include "record/environment.hpp"
#include "record/label.hpp"
#include "record/thread_writer.hpp"
#include "record/unchecked_access.hpp"
#include "record/unloading.hpp"

namespace poolstat::record {
namespace {

constexpr std::size_t max_kept_owners = 64;
constexpr Ticks longest_calibration_gap = Ticks{1} << 32U;  // a second or two

constinit std::mutex recorder_mutex;
constinit std::atomic<Recorder*> current_recorder = nullptr;
constinit Recorder* parent_recorder = nullptr;

// The archive holds one batch more than it promises, since the oldest batch is overwritten all at once.
std::size_t archive_entries_for(std::size_t events) {
  constexpr std::size_t batch = HistoryBlock::batch;
  return events <= 2 * batch ? 0 : (events + batch - 1) / batch * batch + batch;
}

template <class Block>
std::span<Word> fields_of(Block& block) {
  // In a ThreadBlock the fields after `locks` are history, which is kept when the block is reused.
  std::size_t end = sizeof(Block);
  if constexpr (Block::kind == BlockKind::thread) end = offsetof(ThreadBlock, notified);
  return std::span(reinterpret_cast<Word*>(&block), end / sizeof(Word)).subspan(sizeof(BlockHeader) / sizeof(Word));
}

}  // namespace

constinit unsigned fork_generation = 0;

struct ProcessEvents {
  static void before_fork() { recorder_mutex.lock(); }
  static void in_parent() { recorder_mutex.unlock(); }
  static void in_child() {
    ++fork_generation;
    ThreadWriter::forget_inherited();
    if (Recorder* recorder = current_recorder.exchange(nullptr)) {
      recorder->region_.detach_from_parent();
      parent_recorder = recorder;
    }
    recorder_mutex.unlock();
  }
  static void at_exit_or_unload(Recorder& recorder, bool is_unload) {
    had_memory_for([&] { recorder.remove_file_unless_work_is_lost(); });
    if (!is_unload) return;
    const UncheckedAccess unchecked;
    recorder.kept_.clear();
    if (recorder.has_users_besides_threads()) return;  // the host may still use an object that the plug-in made
    ThreadWriter::delete_all();
    delete_all_labels();
    current_recorder = nullptr;
    delete &recorder;
  }
};

// Priority 101 makes this run after the destructors of static objects, which may include pools.
[[gnu::destructor(101)]] static void finish_record() {
  if (Recorder* recorder = current_recorder) ProcessEvents::at_exit_or_unload(*recorder, is_being_unloaded());
}

Recorder& Recorder::instance() {
  if (Recorder* recorder = current_recorder) return *recorder;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once,
               [] { pthread_atfork(ProcessEvents::before_fork, ProcessEvents::in_parent, ProcessEvents::in_child); });
  const std::lock_guard lock(recorder_mutex);
  if (current_recorder == nullptr) {
    const UncheckedAccess unchecked;  // other threads find the recorder without a lock
    auto* recorder = new Recorder(parent_recorder);
    write_all_labels(*recorder);
    current_recorder = recorder;
  }
  return *current_recorder;
}

Recorder::Recorder(const Recorder* inherited)
    : archive_entries_(archive_entries_for(history_events_wanted())), inherited_(inherited) {}

std::mutex& Recorder::mutex() { return recorder_mutex; }

template <class Block>
Lease<Block> Recorder::lease() {
  const std::lock_guard lock(recorder_mutex);
  BlockList<Block>& blocks = block_list<Block>();
  Block* block = nullptr;
  if (!blocks.free.empty()) {
    block = blocks.free.back();
    blocks.free.pop_back();
    for (Word& field : fields_of(*block)) field.set(0);
  } else {
    had_memory_for([&] {
      blocks.all.reserve(std::bit_ceil(blocks.all.size() + 1));
      blocks.free.reserve(blocks.all.capacity());  // so that giving back cannot fail
      block = region_.append<Block>();
      if (block != nullptr) blocks.all.push_back(block);
    });
  }
  if (block != nullptr) return {*this, *block};

  note(Gap::space);
  std::unique_ptr<Block> own(new (std::nothrow) Block());
  if (own) return Lease(std::move(own));
  if constexpr (Block::kind == BlockKind::thread) {
    static ThreadBlock unread;  // threads may share it, for no count is kept in a block that is not listed
    return Lease(unread);
  }
  throw std::bad_alloc();
}

template <class Block>
void Recorder::give_back(Block& block) noexcept {
  fields_of(block).front().set(0);
  const std::lock_guard lock(recorder_mutex);
  block_list<Block>().free.push_back(&block);
}

template Lease<ThreadBlock> Recorder::lease();
template Lease<PoolBlock> Recorder::lease();
template Lease<TallyBlock> Recorder::lease();
template Lease<GroupBlock> Recorder::lease();
template Lease<HoldCounterBlock> Recorder::lease();
template Lease<HoldBlock> Recorder::lease();
template Lease<LifecycleBlock> Recorder::lease();
template Lease<PhaseBlock> Recorder::lease();
template Lease<ReadinessBlock> Recorder::lease();
template Lease<TotalsBlock> Recorder::lease();
template Lease<LaneBlock> Recorder::lease();
template Lease<SuspendedBlock> Recorder::lease();
template Lease<JoinInputBlock> Recorder::lease();
template void Recorder::give_back(ThreadBlock&) noexcept;
template void Recorder::give_back(PoolBlock&) noexcept;
template void Recorder::give_back(TallyBlock&) noexcept;
template void Recorder::give_back(GroupBlock&) noexcept;
template void Recorder::give_back(HoldCounterBlock&) noexcept;
template void Recorder::give_back(HoldBlock&) noexcept;
template void Recorder::give_back(LifecycleBlock&) noexcept;
template void Recorder::give_back(PhaseBlock&) noexcept;
template void Recorder::give_back(ReadinessBlock&) noexcept;
template void Recorder::give_back(TotalsBlock&) noexcept;
template void Recorder::give_back(LaneBlock&) noexcept;
template void Recorder::give_back(SuspendedBlock&) noexcept;
template void Recorder::give_back(JoinInputBlock&) noexcept;

LabelBlock* Recorder::append_label() {
  auto* block = region_.append<LabelBlock>();
  if (block == nullptr) note(Gap::space);
  return block;
}

HistoryBlock* Recorder::history_of(const ThreadBlock& thread) {
  const std::lock_guard lock(recorder_mutex);
  const std::vector<const ThreadBlock*>& threads = block_list<ThreadBlock>().all;
  const auto index = static_cast<std::size_t>(std::ranges::find(threads, &thread) - threads.begin());
  if (index == threads.size()) return nullptr;
  HistoryBlock* history = nullptr;
  had_memory_for([&] {
    histories_.resize(threads.size());
    if (histories_[index] == nullptr) histories_[index] = append_history(index);
    history = histories_[index];
  });
  return history;
}

// The present state matters more than a long history, so archives may fill only the first half of the record.
HistoryBlock* Recorder::append_history(std::size_t thread_index) {
  std::size_t entries = region_.header().used_bytes.get() < max_record_bytes / 2 ? archive_entries_ : 0;
  auto* history = region_.append<HistoryBlock>(entries * sizeof(EventEntry));
  if (history == nullptr && std::exchange(entries, 0) != 0) history = region_.append<HistoryBlock>();
  if (history == nullptr) return nullptr;
  history->archive_offset.set(sizeof(HistoryBlock));
  history->archive_entries.set(entries);
  history->thread.set(thread_index + 1);
  return history;
}

bool Recorder::has_users_besides_threads() {
  const std::lock_guard lock(recorder_mutex);
  const auto is_used = []<class Block>(const BlockList<Block>& blocks) {
    // A TotalsBlock is never given back, and nothing outside this library refers to it. Threads keep JoinInputBlocks.
    return Block::kind != BlockKind::thread && Block::kind != BlockKind::totals &&
           Block::kind != BlockKind::join_input && blocks.free.size() != blocks.all.size();
  };
  return std::apply([&](const auto&... lists) { return (is_used(lists) || ...); }, block_lists_);
}

void Recorder::keep_shared(std::shared_ptr<const void> blocks) {
  std::shared_ptr<const void> oldest;  // gives its blocks back after the lock is released
  const std::lock_guard lock(recorder_mutex);
  kept_.push_back(std::move(blocks));
  if (kept_.size() > max_kept_owners) {
    oldest = std::move(kept_.front());
    kept_.pop_front();
    note(Gap::remains);
  }
}

void Recorder::note(Gap gap) {
  Word& noted = region_.header().gaps[static_cast<std::size_t>(gap)];
  if (noted.get() == 0) noted.set(1);
}

std::uint32_t Recorder::next_owner_id() {
  const std::uint32_t id = next_owner_id_++;
  return id != 0 ? id : next_owner_id_++;
}

void Recorder::calibrate(Ticks moment) {
  if (moment < next_calibration_) return;
  Header& header = region_.header();
  const ClockReading origin{header.origin_ticks.get(), Time(header.origin_time.get())};
  const ClockReading reading = read_both_clocks(clock_source());
  next_calibration_ = reading.ticks + std::min(reading.ticks - origin.ticks, longest_calibration_gap);
  header.nanoseconds_per_tick.set(std::bit_cast<std::uint64_t>(nanoseconds_per_tick(origin, reading)));
}

Span Recorder::span_of(Ticks ticks) {
  calibrate(now());
  const auto rate = std::bit_cast<double>(region_.header().nanoseconds_per_tick.get());
  return Span(static_cast<Span::rep>(static_cast<double>(ticks) * rate));
}

class Recorder::OwnCensus final : public Census {
 public:
  explicit OwnCensus(Recorder& recorder) : recorder_(recorder) {}
  void refresh() override {
    const std::lock_guard lock(recorder_mutex);
    threads.assign(recorder_.block_list<ThreadBlock>().all.begin(), recorder_.block_list<ThreadBlock>().all.end());
    tallies.assign(recorder_.block_list<TallyBlock>().all.begin(), recorder_.block_list<TallyBlock>().all.end());
  }

 private:
  Recorder& recorder_;
};

Ledger Recorder::ledger_of(const PoolBlock& pool, std::span<const LaneBlock* const> lanes) {
  OwnCensus census(*this);
  census.lanes.assign(lanes.begin(), lanes.end());
  Audit audit(std::array{&pool});
  for (int round = 0; round < 16 && !audit.adds_up(); ++round) audit.check(census);
  return audit.ledger_of(pool.id.get()).value_or(Ledger{});
}

void Recorder::remove_file_unless_work_is_lost() {
  std::unique_lock lock(recorder_mutex);
  if (!region_.is_file()) return;
  Audit audit(block_list<PoolBlock>().all);
  OwnCensus census(*this);
  census.lanes.assign(block_list<LaneBlock>().all.begin(), block_list<LaneBlock>().all.end());
  lock.unlock();
  audit.check(census);
  if (audit.finds_unfinished_work()) return;
  lock.lock();
  region_.remove_file();
}

}  // namespace poolstat::record
