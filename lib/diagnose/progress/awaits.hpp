// What each suspended task, and each thing that one awaits, did over the window.
#pragma once

#include <unordered_map>

#include "diagnose/threads/snapshot_index.hpp"

namespace poolstat::diagnose {

using record::AwaitNode;

enum class AwaitState : std::uint8_t {
  waiting,      // For its targets.
  repeating,    // A coroutine that is resumed, only to be suspended again, while none like it ends.
  pending,      // A promise, or work outside the executor. Any thread might end it.
  shrinking,    // The same, but there are fewer like it than at the start of the window.
  due_soon,     // A sleep or a delayed task that ends within the time allowed.
  due_late,     // One that does not.
  running,      // A task that is on a thread.
  ready,        // A task that is in its pool's queue.
  handed_back,  // A task that its pool will never run.
  unknown,      // A task or a join that changed while it was read.
};

struct AwaitProgress {
  AwaitState state = AwaitState::unknown;
  std::optional<Span> due_in;                 // For a sleep or a delayed task.
  std::uint64_t count = 0, count_before = 0;  // For `shrinking`: of all that have its name and site.
  bool was_resumed = false;                   // For `repeating`: that was seen, during the window.
  bool is_proven = false;                     // It held at one and the same instant as every other proven wait.
};

using AwaitProgresses = std::unordered_map<const AwaitNode*, AwaitProgress>;

const std::vector<AwaitNode>& awaits_of(const model::Process& process);
void judge_awaits(const SnapshotIndex& index, const model::Process& process, AwaitProgresses& into);

inline bool is_suspended(const AwaitNode& node) { return node.kind == record::AwaitNodeKind::suspended; }

// How long ago the pool began to close, or nothing if it is open.
std::optional<Span> closing_for(const record::Pool& pool);

// Closing a pool is routine in some programs, so by itself it does not make a wait for a peer a hang at once.
inline constexpr std::chrono::seconds routine_wait{10};

}  // namespace poolstat::diagnose
