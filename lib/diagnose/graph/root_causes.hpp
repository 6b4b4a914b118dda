// Finds the root causes in the wait graph, and the shortest path to each.
//
// A root cause is a deadlock, or a strongly connected component that no followed edge leaves. Most often that is one
// node: a thread that waits for nothing that can be followed, or the object that it waits on.
#pragma once

#include "diagnose/graph/components.hpp"
#include "diagnose/graph/liveness.hpp"

namespace poolstat::diagnose {

// Nodes, each with the edge that led to it. The first has no edge.
struct Path {
  struct Hop {
    NodeId node = 0;
    const Edge* edge = nullptr;
  };
  std::vector<Hop> hops;
  // Set if the last node is on the path twice: the index of its first hop. It is a thread, if the cycle has one.
  std::optional<std::size_t> cycle_from;
  bool is_deadlock = false;
};

class RootCauseSearch {
 public:
  RootCauseSearch(const WaitGraph& graph, const Liveness& liveness);

  // The paths from `start` to the root causes that no earlier call has found, nearest first.
  std::vector<Path> search_from(NodeId start);

  [[nodiscard]] bool has_reached(NodeId node) const { return reached_[node]; }
  [[nodiscard]] bool is_in_deadlock(NodeId node) const { return deadlocks_.has_cycle[deadlocks_.of[node]]; }

 private:
  [[nodiscard]] std::vector<const Edge*> choose_edges(NodeId id) const;
  [[nodiscard]] Path path_to(NodeId node) const;
  [[nodiscard]] NodeSet find_those_with_threads(const Components& components) const;
  void add_cycle(Path& path, const Components& components) const;

  const WaitGraph& graph_;
  const Liveness& liveness_;
  std::vector<std::vector<const Edge*>> followed_;  // For each node.
  Components components_, deadlocks_;
  NodeSet reached_, component_is_reported_, deadlock_is_reported_;
  NodeSet component_has_thread_, deadlock_has_thread_;
  std::vector<Path::Hop> came_from_;  // For each node that was reached: its predecessor, and the edge from that.
};

}  // namespace poolstat::diagnose
