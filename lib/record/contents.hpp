// What a flight record says, as plain data. Nothing here points into the record.
//
// Text is the watched program's own: it may hold any bytes. Thread ids are those that the owner sees, so in another
// PID namespace they need translating. Pool and task ids are unique in one record, and 0 means none.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace poolstat::record {

using Time = std::chrono::nanoseconds;  // a moment on the owner's CLOCK_MONOTONIC
using Span = std::chrono::nanoseconds;
using PoolId = std::uint64_t;
using TaskId = std::uint64_t;
using AwaitId = std::uint64_t;  // of an AwaitNode, in one reading

enum class PoolState : std::uint8_t { running, shutdown, stop, tidying, terminated };
enum class Outcome : std::uint8_t { succeeded, failed, interrupted, cancelled, discarded, returned, rejected };

struct Site {
  std::string file;
  std::uint32_t line = 0;  // 0 if unknown
  bool operator==(const Site&) const = default;
};

struct Ledger {
  std::uint64_t submitted = 0, completed = 0, active = 0, queued = 0;
  std::uint64_t succeeded = 0, failed = 0, interrupted = 0, cancelled = 0, discarded = 0, returned = 0;
  std::uint64_t rejected = 0, abandoned = 0, delayed = 0;
  // False only on proof that a task was lost or counted twice.
  bool balanced = true;
  // How far the counts may be from adding up, because tasks moved between stages while the counts were read.
  std::uint64_t in_transit = 0;
  std::uint64_t suspended = 0;  // the part of `queued` that is suspended coroutines and waiting continuations
};

// What a suspended task waits for.
enum class AwaitKind : std::uint8_t {
  task,          // the future of a task, which may be running, ready, delayed, suspended or handed back
  promise,       // the future of a Promise, which has a name and a site but no pool
  join,          // the future of when_all or when_any, or of a `then` whose function returns a future
  sleep,         // resume_after
  turn,          // the task before it in a SerialQueue. It counts as queued, but not as suspended
  other_pool,    // its own stay in the pool that resume_on took it to, where it is a task with the same id
  foreign,       // an awaitable of another library, which a stop request cannot interrupt
  outside_work,  // no task, and in no ledger: asio's outstanding work, for which a drain waits
};

// A task that a thread is running.
struct Task {
  TaskId id = 0;
  PoolId pool = 0;
  std::string name, detail;  // the name is empty for a task that is known by its call site alone
  Site site;
  Time started_at{};
  std::optional<Time> stop_requested_at, stop_seen_at;
  std::optional<Span> run_limit;
  bool checks_unwatched = false;  // it holds a plain std::stop_token
  bool is_protected = false;      // a shutdown never asks it to stop
};

// Tasks of one name and call site.
struct TaskGroup {
  std::string name;
  Site site;
  std::uint64_t count = 0;
  std::optional<Time> oldest_submitted_at;  // never earlier than the truth
  std::optional<Span> queue_limit;
  std::optional<Time> next_due_at;  // for delayed tasks
};

// A co_await, and the coroutine that it is in.
struct AwaitSite {
  std::string function;
  Site site;
};

// Suspended tasks that were made at one site, are suspended at one site, and await the same kind of thing.
struct SuspendedGroup {
  std::string name;  // empty if the site has too many names to list
  Site site;
  std::uint64_t count = 0;
  Time since{};  // of the one that has waited longest
  bool is_coroutine = false, is_protected = false, stop_requested = false;
  std::vector<AwaitSite> stack;       // the innermost co_await first; empty for a continuation
  std::uint32_t frames_left_out = 0;  // between the first of `stack` and the second
  AwaitKind awaits = AwaitKind::task;
  std::string awaited_name;  // of the task or the promise
  Site awaited_site;
  PoolId awaited_pool = 0;
  std::optional<Time> wakes_at;  // of the sleep that ends last
};

enum class AwaitNodeKind : std::uint8_t {
  suspended,  // its target is what it awaits, unless that is a sleep or is outside the executor
  all,        // a when_all, whose targets are its unfinished inputs
  any,        // a when_any
  promise,
  task,  // one that is not suspended: it is running, ready, delayed or handed back
};

// A node of the graph of what awaits what. It stands for all that are alike, and whose waits come down to the same
// things. So the graph is small, and yet has a cycle or an end wherever the whole graph has one.
struct AwaitNode {
  AwaitId id = 0;
  AwaitNodeKind kind = AwaitNodeKind::suspended;
  PoolId pool = 0;
  TaskId task = 0;       // one of the tasks
  SuspendedGroup group;  // a promise, and a task that is not suspended, have only a name, a site and a count
  std::vector<AwaitId> targets;
};

// Submissions that a pool refused after its shutdown began, and that came from the tasks of another pool.
struct LateFeeder {
  PoolId from = 0;
  TaskGroup tasks;
};

// Durations, in buckets that are at most a quarter wider than their start.
struct Histogram {
  struct Bucket {
    Span from{}, to{};
    std::uint64_t count = 0;
  };
  std::uint64_t count = 0;
  Span total{};
  std::vector<Bucket> buckets;  // shortest first, without the empty ones
};

struct Rejections {
  std::uint64_t saturated = 0, shut_down = 0, no_thread = 0;
};

struct Pool {
  PoolId id = 0;
  std::optional<std::int32_t> pid;  // set in a report, which may cover several processes
  std::string name;
  bool is_probe = false;  // a PoolProbe: another library's pool, whose state and workers are unknown
  PoolState state = PoolState::running;
  std::optional<Time> shutdown_at, stop_at, terminated_at;
  std::optional<Time> drain_deadline;  // when a close() under way starts to cancel
  std::uint64_t threads = 0, core_threads = 0, max_threads = 0;
  std::optional<std::uint64_t> queue_capacity;  // empty if unbounded
  std::uint64_t thread_start_failures = 0;
  Ledger ledger;
  std::vector<TaskGroup> queued, delayed;  // delayed tasks are not repeated in `queued`
  std::vector<TaskGroup> abandoned, discarded;
  std::vector<LateFeeder> late_feeders;
  bool destroyed = false;          // listed only because it lost work
  Rejections rejections;           // the ledger's `rejected`, by reason
  Histogram queue_time, run_time;  // of the tasks that have run
  Histogram stop_time;             // from a stop request to the end of its task
  // How often each of the two waits in close() timed out.
  std::uint64_t drain_timeouts = 0, cancel_timeouts = 0;
  // These are not repeated in `queued`. Tasks in a SerialQueue and outstanding outside work are among them.
  std::vector<SuspendedGroup> suspended;
};

// The queued tasks that need nothing but a thread, or their turn in a SerialQueue.
constexpr std::uint64_t count_ready(const Ledger& ledger) {
  const std::uint64_t due = ledger.queued > ledger.delayed ? ledger.queued - ledger.delayed : 0;
  return due > ledger.suspended ? due - ledger.suspended : 0;
}

enum class WaitKind : std::uint8_t {
  none,
  termination,  // of `pool`: await_termination, close or the destructor
  future,       // of `task`, which was submitted to `pool`
  queue_space,  // in `pool`, under the block policy
  sleep,        // this_task::sleep_for
  lock,         // the Mutex or SharedMutex at `object`, exclusively
  shared_lock,  // the SharedMutex at `object`, as a reader
  condition,    // the ConditionVariable at `object`
  holds,        // the HoldCounter at `object`
  descriptor,   // a cancellable wait on the file descriptor whose number is `object`
  promise,      // the future of the Promise whose id is `task`
  join,         // the future of the when_all or when_any whose id is `task`
};

// The thread that last notified a ConditionVariable.
struct Notifier {
  std::int32_t tid = 0;
  Time at{};
};

// What a thread has said that it is waiting for. A worker that waits for work says nothing.
struct Wait {
  WaitKind kind = WaitKind::none;
  PoolId pool = 0;
  TaskId task = 0;
  std::uint64_t object = 0;  // an address in the owner
  std::string name;          // of that task or object
  Time since{};
  std::optional<Time> deadline;
  std::optional<Notifier> last_notifier;
  AwaitId await = 0;  // set if it waits for a suspended task, a promise or a join
  Site site;          // where that task or promise was made
};

struct HeldLock {
  std::uint64_t object = 0;
  std::string name;
  bool shared = false;
  Site site;
  Time since{};
};

// One thread's part in a parallel_for.
struct Loop {
  std::uint64_t id = 0;
  std::uint64_t left = 0;  // the indices of the whole loop, when this thread last took some
};

struct Thread {
  std::int32_t tid = 0;
  PoolId worker_of = 0;
  std::vector<Task> tasks;  // outermost first: a task may run another under the caller-runs policy
  Wait wait;
  std::vector<HeldLock> locks;
  bool died = false;  // in a live process: the thread is gone, and left a task or a lock in its slot
  std::optional<Loop> loop;
};

struct Hold {
  std::string detail;
  Site site;
  std::int32_t tid = 0;  // the thread that took it
  Time since{};
};

struct HoldCounter {
  std::uint64_t object = 0;
  std::optional<std::int32_t> pid;  // as in Pool
  std::string name;
  std::uint64_t count = 0, released = 0;
  std::vector<Hold> holds;  // fewer than `count` if some went unrecorded
};

enum class ShutdownStatus : std::uint8_t { running, draining, waiting, completed, partly_failed };
enum class PhaseOutcome : std::uint8_t { pending, under_way, completed, failed, overran, skipped };

// Whether a pool makes its Lifecycle's status `draining`. Delayed tasks do not count while the pool is still open.
constexpr bool is_draining(bool is_open, std::uint64_t queued, std::uint64_t delayed) {
  return queued > (is_open ? delayed : 0);
}

struct ShutdownPhase {
  std::string name;
  PhaseOutcome outcome = PhaseOutcome::pending;
  std::optional<Time> started_at, ended_at, deadline;
  std::string error;          // what it threw
  std::vector<PoolId> pools;  // the pools that the phase closes
};

struct Lifecycle {
  ShutdownStatus status = ShutdownStatus::running;
  Span budget{};
  std::optional<Time> began_at;  // when the shutdown began
  // The threads that run the current phases. After the last phase, the thread to which run_until_signal returned.
  std::vector<std::int32_t> tids;
  std::vector<ShutdownPhase> phases;
  std::vector<TaskGroup> failed, left_over;
  std::vector<TaskGroup> interrupted;  // because a drain was cut short
  std::uint64_t stored = 0;            // jobs that are kept for the next start
};

enum class EventKind : std::uint8_t {
  submitted,
  rejected,
  started,
  finished,
  handed_back,
  stop_requested,
  stop_seen,
  stop_answered,  // a task that was asked to stop has ended
  state_changed,
  reconfigured,
  reconfigure_refused,
  lock_contended,
  phase_started,  // of a Lifecycle; the name is the phase's
  phase_ended,
  suspended,    // a coroutine has left its thread; it has another `started` when it is resumed
  history_cut,  // never stored: the reader found that earlier events of this thread were overwritten
};

struct Event {
  Time at{};
  EventKind kind = EventKind::submitted;
  std::int32_t tid = 0;
  PoolId pool = 0;
  TaskId task = 0;
  std::string name;  // of the task, or the lock
  Site site;
  std::optional<Outcome> outcome;  // finished, stop_answered
  std::optional<PoolState> state;  // state_changed
  std::optional<Span> waited;      // lock_contended
  std::string detail;     // a rejection's reason, a reconfiguration's settings, a phase's outcome, what was cut
  std::string pool_name;  // empty if the record no longer knows it
};

struct Owner {
  std::int32_t pid = 0;           // in its own PID namespace
  std::uint64_t start_ticks = 0;  // field 22 of /proc/PID/stat
};

// The present state of the process. The history is read separately, since it is large and seldom wanted.
struct Contents {
  Owner owner;
  Time read_at{};
  std::vector<Pool> pools;  // also destroyed ones that lost work
  std::vector<Thread> threads;
  std::vector<HoldCounter> hold_counters;
  std::optional<Lifecycle> lifecycle;
  bool is_copy = false;               // the owner saved this copy while running, at `read_at`
  std::vector<std::string> unknowns;  // what went unrecorded, or could not be read
  std::vector<AwaitNode> awaits;
};

}  // namespace poolstat::record
