// What each thread and pool did over the window. Waking up is never progress, and neither is a call that timed out.
#pragma once

#include <unordered_map>

#include "diagnose/progress/awaits.hpp"
#include "diagnose/progress/transfers.hpp"
#include "diagnose/progress/trends.hpp"

namespace poolstat::diagnose {

enum class Progress : std::uint8_t {
  blocked,     // The thread never ran.
  looping,     // It ran, only to wait again, and nothing that can be observed changed.
  spinning,    // It hardly waited, and nothing that can be observed changed.
  active,      // It moved data, with no known end.
  converging,  // Something finite shrank: the threads or children that it waits for, or what its loop has left.
};

struct ThreadProgress {
  Progress progress = Progress::blocked;
  std::optional<Transfer> transfer;        // For `active`.
  std::size_t collected = 0;               // For `converging`: how many threads or children ended.
  std::optional<Convergence> convergence;  // For `converging`, if none did.
  std::uint32_t connections_closed = 0;    // For `converging`, if its loop waits for its connections.
  std::uint32_t started = 0;               // For `active`, if it moved no data: how many further commands it started.
  std::uint64_t indices_taken = 0;         // For `converging`, if it is in a parallel_for: by all of its workers.
};

struct PoolProgress {
  std::uint64_t tasks_run = 0;  // During the window. Tasks that were dropped without running do not count.
  std::uint64_t tasks_left = 0;
  std::uint64_t tasks_left_before = 0;  // At the start of the window.
  bool is_draining = false;             // It runs tasks, and is not down to tasks that outlasted the window.
};

// A snapshot's index, with the progress of everything in it. The graph and the rules work from this.
class Analysis : public SnapshotIndex {
 public:
  Analysis(model::Snapshot snapshot, bool exiting);

  [[nodiscard]] const ThreadProgress& progress_of(const Thread& thread) const { return threads_.at(&thread); }
  [[nodiscard]] Progress progress(const Thread& thread) const { return progress_of(thread).progress; }
  [[nodiscard]] bool advances(const Thread& thread) const { return progress(thread) >= Progress::active; }

  [[nodiscard]] PoolProgress progress_of(Pid pid, const record::Pool& pool) const;
  [[nodiscard]] const AwaitProgress& progress_of(const AwaitNode& node) const { return awaits_.at(&node); }
  // The counter that the thread waits for, now and at the start of the window. Either may be null.
  [[nodiscard]] std::pair<const record::HoldCounter*, const record::HoldCounter*> holds_awaited(
      const Thread& thread) const;

 private:
  std::unordered_map<const Thread*, ThreadProgress> threads_;
  AwaitProgresses awaits_;
};

}  // namespace poolstat::diagnose
