// The wait graph of all the processes in a snapshot. An edge leads from something that waits to what it waits for.
#pragma once

#include <string_view>
#include <vector>

#include "diagnose/progress/analysis.hpp"

namespace poolstat::diagnose {

using NodeId = std::uint32_t;

enum class NodeKind : std::uint8_t {
  thread,
  task,
  await,       // A suspended task, or the promise, join or task that one awaits.
  pool,        // Its termination.
  queue,       // A pool's queue, which moves when any worker is free.
  lock,        // A mutex, an initialiser or a file lock.
  event,       // A condition variable, a semaphore, a future or a library's call.
  descriptor,  // A pipe, a socket or a message queue.
  choice,      // A set of descriptors or children, any of which ends the wait.
  children,    // Those that a parent waits for without a call to waitpid. It needs them all.
  process,
  timer,
  unidentified,  // Some thread of one process, with no evidence as to which.
  outside,       // Anything that the snapshot does not cover.
};

enum class Needs : std::uint8_t { any, all };

// What ties the two ends of an edge together.
struct Evidence {
  model::Certainty certainty = model::Certainty::seen;
  std::string_view text;  // Empty for an edge that only joins two parts of one wait.
};

enum class Use : std::uint8_t {
  cause,  // The chain follows the edge, and progress at its far end is progress at its near end.
  // The same, but the far end may be busy with anything, so its progress counts for nothing.
  cause_without_progress,
  // The two ends are connected, but nothing shows that this wait is for that process. The chain follows the edge only
  // if it leads to a thread that is proven to be stuck.
  cause_if_stuck,
  escape,  // A way in which the wait might end. The chain never follows it, so nobody is blamed through it.
};

struct Edge {
  NodeId to = 0;
  Use use = Use::cause;
  Evidence evidence;
};

struct Node {
  NodeKind kind = NodeKind::thread;
  Needs needs = Needs::any;
  Pid pid = 0;
  const Thread* thread = nullptr;
  const record::Pool* pool = nullptr;
  const AwaitNode* await = nullptr;
  bool progresses = false;  // The node makes progress by itself, whatever its edges lead to.
  std::vector<Edge> edges;  // In an order that does not depend on thread ids.
};

struct WaitGraph {
  std::vector<Node> nodes;
  std::unordered_map<const Thread*, NodeId> threads;
  std::unordered_map<const AwaitNode*, NodeId> awaits;
  std::map<std::pair<Pid, record::PoolId>, NodeId> pools;
};

WaitGraph build_graph(const Analysis& analysis);

}  // namespace poolstat::diagnose
