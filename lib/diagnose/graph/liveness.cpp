#include "diagnose/graph/liveness.hpp"

#include <algorithm>

namespace poolstat::diagnose {
namespace {

// What an edge does for the node that it leaves.
enum class Gives { nothing, release, what_its_target_has };

// Takes time in proportion to the size of the graph.
NodeSet solve(const WaitGraph& graph, const auto& is_live, const auto& edge_gives) {
  const std::size_t size = graph.nodes.size();
  NodeSet live(size);
  std::vector<std::size_t> missing(size);  // How many more of its targets must be live before the node is.
  std::vector<std::vector<NodeId>> waiters(size);
  std::vector<NodeId> newly_live;
  for (NodeId id = 0; id < size; ++id) {
    const Node& node = graph.nodes[id];
    missing[id] = node.needs == Needs::all ? std::max<std::size_t>(node.edges.size(), 1) : 1;
    for (const Edge& edge : node.edges) {
      const Gives gives = edge_gives(edge);
      if (gives == Gives::release && missing[id] > 0) --missing[id];
      if (gives == Gives::what_its_target_has) waiters[edge.to].push_back(id);
    }
    if (node.progresses || missing[id] == 0 || is_live(node)) {
      live[id] = true;
      newly_live.push_back(id);
    }
  }
  while (!newly_live.empty()) {
    const NodeId id = newly_live.back();
    newly_live.pop_back();
    for (const NodeId waiter : waiters[id]) {
      if (live[waiter] || --missing[waiter] > 0) continue;
      live[waiter] = true;
      newly_live.push_back(waiter);
    }
  }
  return live;
}

NodeSet complement(NodeSet nodes) {
  nodes.flip();
  return nodes;
}

bool is_cause(const Edge& edge) { return edge.use == Use::cause || edge.use == Use::cause_without_progress; }

bool is_timer_or_outside(const Node& node) { return node.kind == NodeKind::timer || node.kind == NodeKind::outside; }

bool is_held_by_a_stop(const Analysis& analysis, const Thread& thread) {
  return is_stopped(thread) && analysis.progress(thread) == Progress::blocked;
}

NodeSet find_draining(const WaitGraph& graph) {
  return solve(
      graph, [](const Node&) { return false; },
      [](const Edge& edge) { return edge.use == Use::cause ? Gives::what_its_target_has : Gives::nothing; });
}

NodeSet find_may_clear(const Analysis& analysis, const WaitGraph& graph) {
  const auto is_live = [&](const Node& node) {
    if (node.thread == nullptr) return is_timer_or_outside(node);
    const ResolvedWait& wait = analysis.wait(*node.thread);
    return !is_held_by_a_stop(analysis, *node.thread) && (!wait.lasted || wait.what == Awaits::nothing);
  };
  return solve(graph, is_live, [](const Edge& edge) {
    return edge.use == Use::cause_if_stuck ? Gives::nothing : Gives::what_its_target_has;
  });
}

NodeSet find_proven_stuck(const Analysis& analysis, const WaitGraph& graph) {
  const auto is_live = [&](const Node& node) {
    if (node.await != nullptr) return !analysis.progress_of(*node.await).is_proven;
    if (node.thread == nullptr || is_held_by_a_stop(analysis, *node.thread)) return false;
    return !analysis.wait(*node.thread).proven || std::ranges::none_of(node.edges, is_cause);
  };
  return complement(solve(graph, is_live, [](const Edge& edge) {
    if (edge.use == Use::cause_if_stuck) return Gives::nothing;
    const bool is_certain = is_cause(edge) && edge.evidence.certainty == model::Certainty::seen;
    return is_certain ? Gives::what_its_target_has : Gives::release;
  }));
}

NodeSet find_cycle_bound(const WaitGraph& graph) {
  const auto is_end = [](const Node& node) { return std::ranges::none_of(node.edges, is_cause); };
  return complement(solve(graph, is_end, [&](const Edge& edge) {
    if (is_cause(edge)) return Gives::what_its_target_has;
    const bool is_way_out = edge.use == Use::escape && graph.nodes[edge.to].kind != NodeKind::timer;
    return is_way_out ? Gives::release : Gives::nothing;
  }));
}

NodeSet find_stuck_threads(const WaitGraph& graph, const NodeSet& proven_stuck) {
  NodeSet nodes(graph.nodes.size());
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    const auto leads_to_one = [&](const Edge& edge) {
      return edge.use == Use::cause_if_stuck && proven_stuck[edge.to];
    };
    nodes[id] = node.thread != nullptr ? proven_stuck[id] : std::ranges::any_of(node.edges, leads_to_one);
  }
  return nodes;
}

}  // namespace

Liveness find_liveness(const Analysis& analysis, const WaitGraph& graph) {
  Liveness liveness{.draining = find_draining(graph),
                    .may_clear = find_may_clear(analysis, graph),
                    .proven_stuck = find_proven_stuck(analysis, graph),
                    .cycle_bound = find_cycle_bound(graph)};
  liveness.has_stuck_thread = find_stuck_threads(graph, liveness.proven_stuck);
  return liveness;
}

}  // namespace poolstat::diagnose
