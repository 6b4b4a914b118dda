#include "diagnose/graph/root_causes.hpp"

#include <algorithm>
#include <deque>

namespace poolstat::diagnose {

RootCauseSearch::RootCauseSearch(const WaitGraph& graph, const Liveness& liveness)
    : graph_(graph), liveness_(liveness), reached_(graph.nodes.size()), came_from_(graph.nodes.size()) {
  Successors all(graph.nodes.size()), within_cycles(graph.nodes.size());
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    for (const Edge* edge : followed_.emplace_back(choose_edges(id))) {
      all[id].push_back(edge->to);
      if (liveness.cycle_bound[id] && liveness.cycle_bound[edge->to] && edge->use != Use::cause_if_stuck)
        within_cycles[id].push_back(edge->to);
    }
  }
  components_ = find_components(all);
  deadlocks_ = find_components(within_cycles);
  component_is_reported_.resize(components_.is_sink.size());
  deadlock_is_reported_.resize(deadlocks_.is_sink.size());
  component_has_thread_ = find_those_with_threads(components_);
  deadlock_has_thread_ = find_those_with_threads(deadlocks_);
}

NodeSet RootCauseSearch::find_those_with_threads(const Components& components) const {
  NodeSet found(components.is_sink.size());
  for (const auto& [thread, id] : graph_.threads) found[components.of[id]] = true;
  return found;
}

std::vector<const Edge*> RootCauseSearch::choose_edges(NodeId id) const {
  const Node& node = graph_.nodes[id];
  std::vector<const Edge*> edges;
  for (const Edge& edge : node.edges) {
    if (edge.use == Use::cause_if_stuck && liveness_.has_stuck_thread[edge.to]) edges.push_back(&edge);
    if (edge.use == Use::cause_if_stuck || edge.use == Use::escape) continue;
    // If one target is enough and one makes progress, the others do not matter.
    const bool is_beside_the_point = liveness_.draining[id] && !liveness_.draining[edge.to];
    // A process that is busy but does not read its pipe explains nothing.
    const bool is_busy_elsewhere = edge.use == Use::cause_without_progress && liveness_.draining[edge.to];
    if (!is_beside_the_point && !is_busy_elsewhere && !node.progresses) edges.push_back(&edge);
  }
  // A poll set is one wait. Its descriptors are followed only where they lead somewhere.
  if (node.kind == NodeKind::choice) {
    std::erase_if(edges, [&](const Edge* edge) {
      return graph_.nodes[edge->to].kind == NodeKind::descriptor && choose_edges(edge->to).empty();
    });
  }
  // A connected process that is proven to be stuck is a better answer than the wait's other edges can give.
  const auto is_plain = [](const Edge* edge) { return edge->use != Use::cause_if_stuck; };
  if (!liveness_.cycle_bound[id] && !std::ranges::all_of(edges, is_plain)) std::erase_if(edges, is_plain);
  // Of several guesses only the most telling is followed. The others are named as its alternatives.
  const bool are_guesses = std::ranges::all_of(edges, [](const Edge* edge) {
    return edge->use == Use::cause_if_stuck || edge->evidence.certainty == model::Certainty::inferred;
  });
  if (are_guesses && edges.size() > 1) {
    edges = {*std::ranges::min_element(edges, {}, [&](const Edge* edge) {
      return std::tuple(!liveness_.cycle_bound[edge->to], bool{liveness_.draining[edge->to]});
    })};
  }
  return edges;
}

std::vector<Path> RootCauseSearch::search_from(NodeId start) {
  std::vector<Path> paths;
  if (reached_[start]) return paths;
  reached_[start] = true;
  for (std::deque<NodeId> queue{start}; !queue.empty(); queue.pop_front()) {
    const NodeId id = queue.front();
    const NodeId component = components_.of[id];
    const bool is_thread = graph_.nodes[id].thread != nullptr;
    if (is_in_deadlock(id)) {
      if ((is_thread || !deadlock_has_thread_[deadlocks_.of[id]]) && !deadlock_is_reported_[deadlocks_.of[id]]) {
        deadlock_is_reported_[deadlocks_.of[id]] = component_is_reported_[component] = true;
        add_cycle(paths.emplace_back(path_to(id)), deadlocks_);
        paths.back().is_deadlock = true;
      }
    } else if (components_.is_sink[component] && !component_is_reported_[component] && !liveness_.cycle_bound[id] &&
               (is_thread || !component_has_thread_[component])) {
      component_is_reported_[component] = true;
      paths.push_back(path_to(id));
      if (components_.has_cycle[component]) add_cycle(paths.back(), components_);
    }
    for (const Edge* edge : followed_[id]) {
      if (reached_[edge->to]) continue;
      reached_[edge->to] = true;
      came_from_[edge->to] = {id, edge};
      queue.push_back(edge->to);
    }
  }
  return paths;
}

Path RootCauseSearch::path_to(NodeId node) const {
  Path path;
  for (; came_from_[node].edge != nullptr; node = came_from_[node].node)
    path.hops.push_back({node, came_from_[node].edge});
  path.hops.push_back({node});
  std::ranges::reverse(path.hops);
  return path;
}

// Extends the path by the shortest way from its last node back to that node.
void RootCauseSearch::add_cycle(Path& path, const Components& components) const {
  const NodeId first = path.hops.back().node;
  std::unordered_map<NodeId, Path::Hop> came_from;
  for (std::deque<NodeId> queue{first}; !came_from.contains(first); queue.pop_front()) {
    for (const Edge* edge : followed_[queue.front()]) {
      if (components.of[edge->to] == components.of[first] &&
          came_from.try_emplace(edge->to, Path::Hop{queue.front(), edge}).second)
        queue.push_back(edge->to);
    }
  }
  path.cycle_from = path.hops.size() - 1;
  std::vector<Path::Hop> cycle;
  NodeId node = first;
  do {
    cycle.push_back({node, came_from.at(node).edge});
    node = came_from.at(node).node;
  } while (node != first);
  path.hops.insert(path.hops.end(), cycle.rbegin(), cycle.rend());
}

}  // namespace poolstat::diagnose
