// The flight record's bytes: a header, then blocks one after another. docs/flight-record.md describes the format.
//
// A block never moves or changes its kind. It may be reused: its first field then names another owner, and is 0 in
// between. A reader skips kinds that it does not know and ignores what follows the fields that it knows, so both may
// be added without a new version.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "record/word.hpp"

namespace poolstat::record {

inline constexpr std::uint64_t magic = 0x7461'7473'6c6f'6f70;  // "poolstat"
// Version 2 adds lanes and suspended tasks, without which a reader would find the ledger unbalanced. A record says 1
// until its process first uses one of them, so that older tools can read it for as long as they would be right.
inline constexpr std::uint64_t format_version = 2, format_version_without_lanes = 1;

inline constexpr std::size_t cache_line = 64;
inline constexpr std::size_t max_record_bytes = std::size_t{256} << 20U;
inline constexpr std::size_t max_text_bytes = 96;  // a name or a detail
inline constexpr std::size_t max_path_bytes = 240;
inline constexpr std::size_t max_nested_tasks = 4;
inline constexpr std::size_t max_await_depth = 32;  // the outermost coroutines of a task whose sites are recorded
inline constexpr std::size_t max_held_locks = 16;
inline constexpr std::size_t max_history_events = 200'000;  // for one thread
inline constexpr std::size_t max_block_bytes = std::size_t{8} << 20U;
inline constexpr std::uint64_t no_limit = ~std::uint64_t{0};

using LabelId = std::uint32_t;  // 0 means none

// Something that went unrecorded.
enum class Gap : std::uint8_t { space, names, sites, nested_tasks, locks, holds, remains };
inline constexpr std::size_t gap_kinds = 7;

struct alignas(cache_line) Header {
  Word magic, version, header_bytes;
  Word used_bytes;  // where the last whole block ends
  Word pid, start_ticks;
  Word clock_source, origin_ticks, origin_time;
  Word nanoseconds_per_tick;  // the bits of a double, refined as the process ages
  Text<40> boot_id;
  Word directory_error;  // the errno that kept the record out of POOLSTAT_DIR
  std::array<Word, gap_kinds> gaps;
};

enum class BlockKind : std::uint8_t {
  padding = 1,
  label,
  thread,
  pool,
  tally,
  group,
  hold_counter,
  hold,
  lifecycle,
  phase,
  copy,
  ledger,
  readiness,
  totals,
  history,
  lane,
  suspended,
  join_input
};

struct BlockHeader {
  Word kind, bytes;
};

// A name, a call site, or both. Written once, `id` last. The site of a co_await has its function as the name.
struct alignas(cache_line) LabelBlock {
  static constexpr BlockKind kind = BlockKind::label;
  BlockHeader header;
  Word id;
  Word line;  // high half: for the site of a co_await, the label of the co_await that awaits its coroutine, or 0
  Text<max_text_bytes> name;
  Text<max_path_bytes> file;
};

// Two 32-bit values in a word.
constexpr std::uint64_t pack(std::uint64_t high, std::uint32_t low) { return high << 32U | low; }
constexpr std::uint32_t high_half(std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32U); }
constexpr std::uint32_t low_half(std::uint64_t word) { return static_cast<std::uint32_t>(word); }

// ---- Threads ----

struct EventEntry {
  Word at, task;
  Word subject;  // pool, label
  Word what;     // high half: tid; low half: argument << 8 | kind
};

struct WideEventEntry {
  EventEntry event;
  std::array<Word, 4> values;
};

// One writer fills entry `written % Size`, then counts it. So entry n is whole if `written`, read after it, is still
// below n + Size.
template <class Entry, std::size_t Size>
struct Ring {
  static_assert(std::has_single_bit(Size));
  Word written;
  alignas(cache_line) std::array<Entry, Size> entries;
};

enum class Phase : std::uint8_t { idle, taking, running, finishing };
constexpr Phase phase_of(std::uint64_t status) { return static_cast<Phase>(status & 3U); }

// A task on a thread. The other fields are valid while `status` is unchanged and its phase is `running`.
struct alignas(cache_line) Frame {
  static constexpr std::uint32_t has_particulars = 1, is_protected = 2;
  Word status;  // high half: pool; low half: task count << 2 | phase
  Word task;
  Word label;  // flags, label
  Word started_at;
  // Other threads write these, so they say which task they are about.
  Word stopped_task, stop_requested_at, stop_seen_at;
  Word unwatched_task;
  // The task's TaskAttributes. Valid only if `label` has the flag has_particulars.
  Word run_limit;
  Text<max_text_bytes> name, detail;  // `name` is set only if no label could hold it
};

struct WaitSlot {
  Word version;  // odd while the rest changes
  Word kind, pool, task, object, label, since;
  Word deadline;  // on CLOCK_MONOTONIC, or 0
  Word notifier_tid, notified_at;
};

struct LockSlot {
  Word object;  // set last, and 0 if the slot is free
  Word labels;  // name, site
  Word shared, since;
};

struct NotifySlot {
  Word object;  // set last
  Word tid, at;
};

struct alignas(cache_line) ThreadBlock {
  static constexpr BlockKind kind = BlockKind::thread;
  BlockHeader header;
  Word tid, worker_of;
  // The outermost parallel_for that the thread works on: when it joined in, or 0, and how many indices were left when
  // it last took some.
  Word loop_since, loop_left;
  std::array<Frame, max_nested_tasks> frames;
  WaitSlot wait;
  std::array<LockSlot, max_held_locks> locks;
  std::array<NotifySlot, 8> notified;
  // The rings outlive the thread: the block's next owner continues from where they stand.
  Ring<EventEntry, 1024> traffic;
  Ring<WideEventEntry, 128> rare;
  Ring<WideEventEntry, 32> contention;
};

struct SlowTaskEntry {
  EventEntry finished;
  Word started_at;
};

// What is kept of one ThreadBlock's task events after its traffic ring has overwritten them. A ThreadBlock may have
// none.
struct alignas(cache_line) HistoryBlock {
  static constexpr BlockKind kind = BlockKind::history;
  static constexpr std::size_t batch = 512;                             // half of the traffic ring
  static constexpr std::uint64_t slow_ticks = std::uint64_t{1} << 21U;  // about a millisecond
  BlockHeader header;
  Word thread;  // set last: which of the record's ThreadBlocks, counting from 1

  // The archive is a longer ring of EventEntry, at this offset in the block, and may have no entries. The traffic ring
  // is copied to it a batch at a time. Event n is at n % archive_entries. It is whole if it is below `archived`, read
  // before it, and not below `overwritten`, read after it.
  Word archive_offset, archive_entries;
  Word archived, overwritten;

  // Tasks that ran for at least slow_ticks. Each ring is for tasks eight times as slow as the one before, so that a
  // task is never pushed out by much quicker ones.
  std::array<Ring<SlowTaskEntry, 32>, 5> slow;
};

// ---- Pools ----

// Durations in ticks, four buckets to each doubling.
struct HistogramSlots {
  static constexpr std::size_t size = 176;
  // A bucket's number is the exponent and the first two bits of the fraction of ticks + 1, as a double.
  static constexpr std::uint64_t first = std::bit_cast<std::uint64_t>(1.0) >> 50U;
  static constexpr std::size_t bucket_of(std::uint64_t ticks) {
    const auto value = static_cast<double>(static_cast<std::int64_t>(ticks + 1));
    return std::min<std::size_t>((std::bit_cast<std::uint64_t>(value) >> 50U) - first, size - 1);
  }
  static constexpr std::uint64_t start_of(std::size_t bucket) {
    return static_cast<std::uint64_t>(std::bit_cast<double>((first + bucket) << 50U) - 0.25);
  }
  Word total;
  std::array<Word, size> buckets;
};

inline constexpr std::size_t completed_outcomes = 6;  // all but `rejected`

struct Tally {
  std::array<Word, completed_outcomes> outcomes;
  HistogramSlots queue_time, run_time;
};

// The tasks completed for one pool by one worker, and by the workers that had the block before.
struct alignas(cache_line) TallyBlock {
  static constexpr BlockKind kind = BlockKind::tally;
  BlockHeader header;
  Word pool;
  Tally tally;
  Word suspensions;  // how often a coroutine has gone from this worker back to the queue
  Word unlisted;     // tasks that this worker runs inside others, with no frame to show them in
};

struct alignas(cache_line) PoolBlock {
  static constexpr BlockKind kind = BlockKind::pool;
  BlockHeader header;
  Word id, is_probe, destroyed;
  Text<max_text_bytes> name;
  Word state, shutdown_at, stop_at, terminated_at;
  Word drain_deadline;  // on CLOCK_MONOTONIC, or 0
  Word threads, core_threads, max_threads, queue_capacity, thread_start_failures;
  std::array<Word, 4> rejected;  // by reason
  Word abandoned, delayed;

  alignas(cache_line) Word submitted;  // this cache line is written by producers
  Word admitting, entered;
  Word woken;  // as in LaneBlock

  alignas(cache_line) Word left;  // this cache line is written by consumers

  alignas(cache_line) Word in_hand;  // left the queue, and about to be counted without running
  Word unlisted;                     // running on threads that have no frame to show it in
  Tally shared;                      // for threads that have no TallyBlock of their own

  Word drain_timeouts, cancel_timeouts;
  HistogramSlots stop_time;
  Word lanes;        // how many LaneBlocks the pool has; set before any of them counts a task
  Word suspensions;  // as in TallyBlock, for threads that have none
};

// A share of a pool's counts, so that its workers need not write the same ones. A task may enter through one lane and
// leave through another, or through the PoolBlock, so only the sums have a meaning.
struct alignas(cache_line) LaneBlock {
  static constexpr BlockKind kind = BlockKind::lane;
  BlockHeader header;
  Word pool;
  alignas(cache_line) Word submitted;
  Word admitting, entered, left, in_hand;
  Word admitted_suspended;  // the part of `entered` that had to wait for something first
  Word woken;               // suspended tasks that have become ready, or have left the queue
};

// "The first `count` tasks of the group were all queued by `at`."
struct QueueMark {
  Word count, at;
};

// The counts of the destroyed pools of one name, added up, so that the name's metrics do not fall.
struct alignas(cache_line) TotalsBlock {
  static constexpr BlockKind kind = BlockKind::totals;
  BlockHeader header;
  Word id;  // changes with the name, and is 0 meanwhile
  Text<max_text_bytes> name;
  Word submitted, abandoned, thread_start_failures, drain_timeouts, cancel_timeouts;
  std::array<Word, 4> rejected;
  Tally tally;
  HistogramSlots stop_time;
};

// A pool's tasks of one label.
struct alignas(cache_line) GroupBlock {
  static constexpr BlockKind kind = BlockKind::group;
  BlockHeader header;
  Word pool, label;
  Word queue_limit;  // nanoseconds plus one, or 0
  Word delayed;
  Word next_due;  // on CLOCK_MONOTONIC
  Word abandoned, discarded, late, late_from;
  std::array<QueueMark, 6> marks;

  alignas(cache_line) Word entered;
  Word last_entered_at, mark_opened_at;

  alignas(cache_line) Word left;
};

// ---- Suspended tasks ----

// A task that is in no ready queue and on no thread, because it waits for something. The other fields are valid while
// `since` is unchanged and not 0, except that `stop_requested` may be added to the flags.
struct SuspendedSlot {
  static constexpr std::uint32_t is_coroutine = 1, is_protected = 2, stop_requested = 4;
  Word since;
  Word task;
  Word subject;  // pool, label
  // High half: coroutines left out between the innermost co_await and the next << 16 | flags << 8 | AwaitKind.
  // Low half: the label of the innermost co_await, or 0.
  Word what;
  Word awaited;          // the id of the task, promise or join; for a sleep, its end on CLOCK_MONOTONIC
  Word awaited_subject;  // pool, label
};

struct alignas(cache_line) SuspendedBlock {
  static constexpr BlockKind kind = BlockKind::suspended;
  static constexpr std::size_t size = 84;
  BlockHeader header;
  Word pool;
  std::array<SuspendedSlot, size> slots;
};

// An input of when_all or when_any that has not ended. The future that `then` unwraps is the one input of a when_all.
struct alignas(cache_line) JoinInputBlock {
  static constexpr BlockKind kind = BlockKind::join_input;
  BlockHeader header;
  Word join;  // set last; an id from the same series as those of tasks
  Word what;  // 1 if any one input is enough, AwaitKind
  Word awaited, awaited_subject;
};

// ---- Holds ----

struct alignas(cache_line) HoldCounterBlock {
  static constexpr BlockKind kind = BlockKind::hold_counter;
  BlockHeader header;
  Word id, object, taken, released;
  Text<max_text_bytes> name;
};

struct alignas(cache_line) HoldBlock {
  static constexpr BlockKind kind = BlockKind::hold;
  BlockHeader header;
  Word counter, label, tid, since;
  Text<max_text_bytes> detail;
};

// ---- Lifecycles. Their times are on CLOCK_MONOTONIC, or 0 ----

enum class Fate : std::uint8_t { failed, interrupted, left_over };

struct TaskCountSlot {
  Word count, label;  // the label is set first
};

struct alignas(cache_line) LifecycleBlock {
  static constexpr BlockKind kind = BlockKind::lifecycle;
  BlockHeader header;
  Word id;
  Word result;  // set last: completed or partly_failed
  Word budget, began_at, stored;
  Word leader;                                         // the thread in run_until_signal
  std::array<Word, 64> tids;                           // 0 where a slot is free
  std::array<std::array<TaskCountSlot, 32>, 3> tasks;  // by fate
};

struct alignas(cache_line) PhaseBlock {
  static constexpr BlockKind kind = BlockKind::phase;
  BlockHeader header;
  Word lifecycle, index;
  Word outcome;  // set after the times and the error that go with it
  Word started_at, deadline, ended_at;
  Text<max_text_bytes> name;
  Text<max_path_bytes> error;
  std::array<Word, 64> pools;
};

// Whether a Lifecycle's service wants work. A Lifecycle that has no such block does.
struct alignas(cache_line) ReadinessBlock {
  static constexpr BlockKind kind = BlockKind::readiness;
  BlockHeader header;
  Word lifecycle, is_ready;
};

// ---- Only in a copy ----

struct alignas(cache_line) CopyBlock {
  static constexpr BlockKind kind = BlockKind::copy;
  BlockHeader header;
  Word at;
};

// What the check of the live record found for one pool.
struct alignas(cache_line) LedgerBlock {
  static constexpr BlockKind kind = BlockKind::ledger;
  BlockHeader header;
  Word pool, balanced;
  std::array<Word, 15> counts;  // as `ledger_counts` lists them
};

static_assert(sizeof(LifecycleBlock) == 2112 && sizeof(PhaseBlock) == 960);
static_assert(sizeof(ReadinessBlock) == 64 && sizeof(TotalsBlock) == 4544);
static_assert(sizeof(CopyBlock) == 64 && sizeof(LedgerBlock) == 192);
static_assert(sizeof(Header) == 192 && sizeof(LabelBlock) == 384 && sizeof(ThreadBlock) == 45'376);
static_assert(sizeof(PoolBlock) == 4800 && sizeof(TallyBlock) == 2944 && sizeof(GroupBlock) == 320);
static_assert(sizeof(HistoryBlock) == 6784);
static_assert(sizeof(LaneBlock) == 128 && sizeof(SuspendedBlock) == 4096 && sizeof(JoinInputBlock) == 64);
static_assert(sizeof(HistoryBlock) + (max_history_events + 2 * HistoryBlock::batch) * sizeof(EventEntry) <=
              max_block_bytes);
static_assert(sizeof(HoldCounterBlock) == 192 && sizeof(HoldBlock) == 192);

}  // namespace poolstat::record
