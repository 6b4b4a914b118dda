#include "record/copy.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "record/audit.hpp"
#include "record/clock.hpp"

namespace poolstat::record {
namespace {

constexpr int copy_attempts = 100;
constexpr int copy_audit_rounds = 16;

class ScopedMap {
 public:
  ScopedMap(int protection, int flags, int descriptor)
      : data_(mmap(nullptr, max_record_bytes, protection, flags | MAP_NORESERVE, descriptor, 0)) {}
  ScopedMap(const ScopedMap&) = delete;
  ScopedMap& operator=(const ScopedMap&) = delete;
  ~ScopedMap() {
    if (*this) munmap(data_, max_record_bytes);
  }
  explicit operator bool() const { return data_ != MAP_FAILED; }
  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  void* data_;
};

// The blocks of a record that is this process's own, and so can be trusted.
class LiveBlocks final : public Census {
 public:
  LiveBlocks(const std::byte* record, std::pmr::memory_resource* memory)
      : Census(memory), all(memory), pools(memory), record_(record) {}

  [[nodiscard]] const Header& header() const { return *reinterpret_cast<const Header*>(record_); }

  void refresh() override {
    for (const std::uint64_t end = header().used_bytes.get(); next_ < end;) {
      const auto* block = reinterpret_cast<const BlockHeader*>(record_ + next_);
      next_ += block->bytes.get();
      const auto kind = static_cast<BlockKind>(block->kind.get());
      if (kind != BlockKind::padding) all.push_back(block);
      if (kind == BlockKind::thread) threads.push_back(reinterpret_cast<const ThreadBlock*>(block));
      if (kind == BlockKind::tally) tallies.push_back(reinterpret_cast<const TallyBlock*>(block));
      if (kind == BlockKind::lane) lanes.push_back(reinterpret_cast<const LaneBlock*>(block));
      if (kind == BlockKind::pool) pools.push_back(reinterpret_cast<const PoolBlock*>(block));
    }
  }

  std::pmr::vector<const BlockHeader*> all;
  std::pmr::vector<const PoolBlock*> pools;

 private:
  const std::byte* record_;
  std::size_t next_ = sizeof(Header);
};

template <class Part>
auto words_of(Part& part, std::size_t bytes = sizeof(Part)) {
  using Element = std::conditional_t<std::is_const_v<Part>, const Word, Word>;
  return std::span(reinterpret_cast<Element*>(&part), bytes / sizeof(Word));
}

// Copies in ascending address order, which is the order in which a reader loads the words.
void copy_words(std::span<const Word> from, std::span<Word> to) {
  for (std::size_t i = 0; i < from.size(); ++i) to[i].set(from[i].get());
}

// Copies words that are valid only while the first word is unchanged. If the first word keeps changing, zeroes the
// copy, which marks it as unused.
void copy_consistent(std::span<const Word> from, std::span<Word> to) {
  for (int attempt = 0; attempt < copy_attempts; ++attempt) {
    copy_words(from, to);
    if (from.front().get() == to.front().get()) return;
  }
  for (Word& word : to) word.set(0);
}

template <class Slots>
void copy_slots(const Slots& from, Slots& to) {
  for (std::size_t i = 0; i < from.size(); ++i) copy_consistent(words_of(from[i]), words_of(to[i]));
}

// Marks the entries that the writer may have overwritten during the copy with an event kind that readers do not know,
// and so skip.
template <class Entry, std::size_t Size>
void invalidate_torn_entries(const Ring<Entry, Size>& from, Ring<Entry, Size>& to) {
  const std::uint64_t first = to.written.get();
  const std::uint64_t count = std::min<std::uint64_t>(from.written.get() - first + 1, Size);
  for (std::uint64_t n = first; n != first + count; ++n) {
    auto& event = reinterpret_cast<EventEntry&>(to.entries[n % Size]);
    event.at.set(0);
    event.what.set(0xff);
  }
}

void repair_thread_copy(const ThreadBlock& from, ThreadBlock& to) {
  invalidate_torn_entries(from.traffic, to.traffic);
  invalidate_torn_entries(from.rare, to.rare);
  invalidate_torn_entries(from.contention, to.contention);
  copy_slots(from.frames, to.frames);
  copy_slots(from.locks, to.locks);
  copy_slots(from.notified, to.notified);
  copy_consistent(words_of(from.wait), words_of(to.wait));
  if (from.tid.get() != to.tid.get()) to.tid.set(0);
}

void repair_history_copy(const HistoryBlock& from, HistoryBlock& to) {
  to.overwritten.set(from.overwritten.get());
  for (std::size_t i = 0; i < from.slow.size(); ++i) invalidate_torn_entries(from.slow[i], to.slow[i]);
}

// `buffer` must have room for max_block_bytes.
std::span<const Word> copy_block(const BlockHeader& block, BlockHeader& buffer) {
  constexpr std::size_t header_words = sizeof(BlockHeader) / sizeof(Word);
  const auto from = words_of(block, block.bytes.get());
  const auto to = words_of(buffer, block.bytes.get());
  copy_words(from.first(header_words), to);
  copy_consistent(from.subspan(header_words), to.subspan(header_words));
  if (static_cast<BlockKind>(block.kind.get()) == BlockKind::thread) {
    repair_thread_copy(reinterpret_cast<const ThreadBlock&>(block), reinterpret_cast<ThreadBlock&>(buffer));
  } else if (static_cast<BlockKind>(block.kind.get()) == BlockKind::history) {
    repair_history_copy(reinterpret_cast<const HistoryBlock&>(block), reinterpret_cast<HistoryBlock&>(buffer));
  } else if (static_cast<BlockKind>(block.kind.get()) == BlockKind::suspended) {
    copy_slots(reinterpret_cast<const SuspendedBlock&>(block).slots, reinterpret_cast<SuspendedBlock&>(buffer).slots);
  }
  return to;
}

template <class Block>
Block new_block() {
  Block block{};
  block.header.kind.set(static_cast<std::uint64_t>(Block::kind));
  block.header.bytes.set(sizeof(Block));
  return block;
}

class Output {
 public:
  Output(int file, std::size_t offset) : file_(file), offset_(offset) {}

  void write(std::span<const Word> words) {
    for (auto bytes = std::as_bytes(words); !bytes.empty() && error_ == std::errc();) {
      const ssize_t count = pwrite(file_, bytes.data(), bytes.size(), static_cast<off_t>(offset_));
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) {
        error_ = count < 0 ? std::errc(errno) : std::errc::io_error;
        return;
      }
      bytes = bytes.subspan(static_cast<std::size_t>(count));
      offset_ += static_cast<std::size_t>(count);
    }
  }
  void rewind() { offset_ = 0; }
  [[nodiscard]] std::size_t offset() const { return offset_; }
  [[nodiscard]] std::errc error() const { return error_; }

 private:
  int file_;
  std::size_t offset_;
  std::errc error_{};
};

void write_ledgers(LiveBlocks& live, std::pmr::memory_resource* memory, Output& output) {
  Audit audit(live.pools, memory);
  for (int round = 0; round < copy_audit_rounds; ++round) audit.check(live);
  for (const PoolBlock* pool : live.pools) {
    const PoolId id = pool->id.get();
    const std::optional<Ledger> ledger = audit.ledger_of(id);
    if (!ledger) continue;
    auto block = new_block<LedgerBlock>();
    block.pool.set(id);
    block.balanced.set(ledger->balanced ? 1 : 0);
    for (std::size_t i = 0; i < ledger_counts.size(); ++i) block.counts[i].set((*ledger).*ledger_counts[i]);
    output.write(words_of(block));
  }
}

// The header is written last, so that nothing in the copy is later than the copy's timestamp, and so that an unfinished
// copy is not a valid record.
void write_header(const Header& live, Output& output) {
  Header header{};
  copy_words(words_of(live), words_of(header));
  header.used_bytes.set(output.offset());
  const ClockReading origin{header.origin_ticks.get(), Time(header.origin_time.get())};
  const ClockReading present = read_both_clocks(static_cast<ClockSource>(header.clock_source.get()));
  header.nanoseconds_per_tick.set(std::bit_cast<std::uint64_t>(nanoseconds_per_tick(origin, present)));
  auto mark = new_block<CopyBlock>();
  mark.at.set(present.ticks);
  output.rewind();
  output.write(words_of(header));
  output.write(words_of(mark));
}

// The program may have closed the descriptor, and opened something else under its number.
bool is_own_record(int record) {
  Header header{};
  return pread(record, &header, sizeof header, 0) == sizeof header && header.magic.get() == magic &&
         header.pid.get() == static_cast<std::uint64_t>(getpid());
}

}  // namespace

std::errc save_copy(int record, int file) {
  if (!is_own_record(record)) return std::errc::bad_file_descriptor;
  const ScopedMap source(PROT_READ, MAP_SHARED, record);
  // The lists and the audit take less for each block than the block itself, so this cannot run out.
  const ScopedMap arena(PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (!source || !arena) return std::errc::not_enough_memory;
  std::pmr::monotonic_buffer_resource memory(arena.data(), max_record_bytes, std::pmr::null_memory_resource());
  BlockHeader& buffer = *static_cast<BlockHeader*>(memory.allocate(max_block_bytes, cache_line));

  LiveBlocks live(source.data(), &memory);
  Output output(file, sizeof(Header) + sizeof(CopyBlock));
  live.refresh();
  for (std::size_t next = 0; next < live.all.size() && output.error() == std::errc(); ++next) {
    output.write(copy_block(*live.all[next], buffer));
    live.refresh();  // that block may name a label that has just been made
  }
  write_ledgers(live, &memory, output);
  write_header(live.header(), output);
  return output.error();
}

}  // namespace poolstat::record
