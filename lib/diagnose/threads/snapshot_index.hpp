// A Snapshot, indexed for the questions that diagnosis asks of it.
#pragma once

#include <chrono>
#include <map>
#include <unordered_map>
#include <vector>

#include "diagnose/threads/resolved_wait.hpp"
#include "model/report.hpp"

namespace poolstat::diagnose {

using model::Pid;
using model::Span;
using model::Thread;
using Threads = std::vector<const Thread*>;

// It keeps its own copy of the snapshot. In that copy a thread that loops has the stack and the wait that stand for its
// loop, whichever of them the last sample caught. Every Thread that is passed to a member must be of that copy.
class SnapshotIndex {
 public:
  // `exiting` says that the process has been asked to exit.
  SnapshotIndex(model::Snapshot snapshot, bool exiting);
  SnapshotIndex(const SnapshotIndex&) = delete;
  SnapshotIndex& operator=(const SnapshotIndex&) = delete;
  ~SnapshotIndex() = default;

  [[nodiscard]] bool exiting() const { return exiting_; }
  [[nodiscard]] const model::Snapshot& snapshot() const { return snapshot_; }
  [[nodiscard]] const model::Process& target() const { return snapshot_.processes.front(); }
  // The target, and the processes that are to end with it. Those that a chain merely leads to are left out.
  [[nodiscard]] std::vector<const model::Process*> subjects() const;
  [[nodiscard]] const record::Lifecycle* shutdown_under_way() const;

  // These give null for an id that is not in the snapshot.
  [[nodiscard]] const model::Process* process(Pid pid) const;
  [[nodiscard]] const Thread* thread(Pid tid) const;
  [[nodiscard]] const model::Process& process_of(const Thread& thread) const { return *details_.at(&thread).process; }

  [[nodiscard]] const std::vector<model::Frame>& frames(const Thread& thread) const;
  [[nodiscard]] const StackFacts& facts(const Thread& thread) const;
  // Unlike the stack's own facts, this knows the runtime to which a thread without interpreted frames belongs.
  [[nodiscard]] Language language(const Thread& thread) const;
  // True for a thread of the Go runtime, whose waits say nothing of the program.
  [[nodiscard]] bool is_opaque(const Thread& thread) const;
  // The frame to show a person, or null. For a loop with several waits it is the function that holds them all.
  [[nodiscard]] const model::Frame* place(const Thread& thread) const;
  [[nodiscard]] const ResolvedWait& wait(const Thread& thread) const { return details_.at(&thread).wait; }
  // True if the last sample found the thread in an untimed wait that it had not been in all along.
  [[nodiscard]] bool began_wait_late(const Thread& thread) const { return details_.at(&thread).began_wait_late; }

  // What the program's own variables say of the thread, or null.
  [[nodiscard]] const model::ProgramState* state(const Thread& thread) const { return details_.at(&thread).state; }
  // False if the state was read while the thread was in another wait of its loop.
  [[nodiscard]] bool is_state_of_wait(const Thread& thread) const;
  // The named object that the thread waits on, or null.
  [[nodiscard]] const model::WaitedObject* object(const Thread& thread) const;
  // The threads that join this one, or want a lock that it owns.
  [[nodiscard]] Threads direct_waiters_for(const Thread& thread) const;

  // How many threads or children the thread saw end while it waited for one after another.
  [[nodiscard]] std::size_t collected(const Thread& thread) const { return details_.at(&thread).collected; }

  // True if the thread waits for work, and so has no part in any trouble.
  [[nodiscard]] bool is_idle(const Thread& thread) const { return details_.at(&thread).idle; }
  // The other threads that sleep on the same futex or condition variable.
  [[nodiscard]] Threads fellow_waiters(const Thread& thread) const;
  // An order of threads that depends on where they are and what they wait for, and only last on their ids.
  [[nodiscard]] bool comes_before(const Thread& one, const Thread& other) const;
  void sort(Threads& threads) const;

  // The ids of pools and tasks mean something only within their process.
  [[nodiscard]] const std::vector<record::Pool>& pools(Pid pid) const;
  [[nodiscard]] const record::Pool* pool(Pid pid, record::PoolId id) const;
  [[nodiscard]] const record::Pool* pool_at_window_start(Pid pid, record::PoolId id) const;
  [[nodiscard]] Threads workers_of(Pid pid, const record::Pool& pool) const;
  // The pool's running tasks that the record names. Those that are nested too deep on a thread are only counted.
  [[nodiscard]] std::uint64_t count_named_tasks(Pid pid, const record::Pool& pool) const;
  [[nodiscard]] const Thread* thread_running(Pid pid, record::TaskId id) const;

 private:
  struct Details {
    const model::Process* process = nullptr;
    const model::ProgramState* state = nullptr;
    ResolvedWait wait;
    std::optional<std::size_t> place;
    std::size_t collected = 0;
    bool idle = false, began_wait_late = false;
  };

  void describe_loop(Thread& thread, Details& details);
  void find_idle_threads(const model::Process& process);

  model::Snapshot snapshot_;
  bool exiting_;
  std::vector<StackFacts> facts_;  // One for each stack.
  std::unordered_map<const Thread*, Details> details_;
  std::unordered_map<Pid, const model::Process*> processes_;
  std::unordered_map<Pid, const Thread*> threads_;
  std::map<std::pair<Pid, record::TaskId>, const Thread*> running_;
  std::multimap<std::pair<Pid, std::uint64_t>, const Thread*> waiters_;  // By futex address.
  std::multimap<Pid, const Thread*> waiters_by_owner_;
};

// How long a task may take over a stop request before it is flagged.
inline constexpr std::chrono::seconds stop_grace{1};

// The thread's innermost task that was asked to stop and has had time to, or null.
const record::Task* unanswered_stop(const Thread& thread);

enum class TermFate : std::uint8_t { takes_effect, stays_pending, ignored, discarded_for_init };
// What becomes of a SIGTERM that is sent to the process. It is `takes_effect` unless the opposite is certain.
TermFate fate_of_sigterm(const model::Process& process);

}  // namespace poolstat::diagnose
