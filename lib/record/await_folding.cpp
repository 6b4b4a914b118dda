#include "record/await_folding.hpp"

#include <algorithm>
#include <map>

namespace poolstat::record {
namespace {

constexpr std::uint32_t unassigned = UINT32_MAX;
constexpr std::size_t longest_compared = 64;  // Longer cycles, and longer sets of ends, are not compared in depth.

void sort_uniquely(std::vector<std::uint32_t>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

// An end is a vertex with no target, a vertex at which a cycle was cut, or all or any of a set of ends.
class Folder {
 public:
  explicit Folder(const AwaitGraph& graph)
      : graph_(graph), depth_(graph.vertices.size(), unassigned), end_of_(graph.vertices.size()) {
    folding_.class_of.assign(graph.vertices.size(), unassigned);
  }

  Folding fold() && {
    for (std::uint32_t start = 0; start < graph_.vertices.size(); ++start) {
      if (!has_class(start)) visit_from(start);
    }
    return std::move(folding_);
  }

 private:
  enum class EndKind : std::uint8_t { leaf, cycle, single_cycle, all, any };
  using End = std::pair<EndKind, std::vector<std::uint32_t>>;
  struct Visit {
    std::uint32_t vertex = 0, next_target = 0;
  };

  [[nodiscard]] bool has_class(std::uint32_t vertex) const { return folding_.class_of[vertex] != unassigned; }

  void enter(std::uint32_t vertex) {
    depth_[vertex] = static_cast<std::uint32_t>(path_.size());
    path_.push_back({vertex});
  }

  void visit_from(std::uint32_t start) {
    for (enter(start); !path_.empty();) {
      const std::uint32_t vertex = path_.back().vertex;
      const auto targets = graph_.targets_of(vertex);
      if (path_.back().next_target == targets.size()) {
        if (!has_class(vertex)) assign(vertex, end_from_targets(vertex), false);
        path_.pop_back();
      } else if (const std::uint32_t target = targets[path_.back().next_target++]; depth_[target] == unassigned) {
        enter(target);
      } else if (!has_class(target)) {
        assign(target, end_of_cycle(target), true);
      }
    }
  }

  // Cycles of the same keys are equally stuck, unless a when_any gives one of them a way out.
  std::uint32_t end_of_cycle(std::uint32_t first) {
    const auto cycle = std::span(path_).subspan(depth_[first]);
    const auto has_choice = [&](const Visit& visit) {
      return graph_.vertices[visit.vertex].needs_any && graph_.vertices[visit.vertex].target_count > 1;
    };
    if (cycle.size() > longest_compared || std::ranges::any_of(cycle, has_choice))
      return end_id({EndKind::single_cycle, {first}});
    End end{EndKind::cycle, {}};
    for (const Visit& visit : cycle) end.second.push_back(graph_.vertices[visit.vertex].key);
    return end_id(std::move(end));
  }

  std::uint32_t end_from_targets(std::uint32_t vertex) {
    const auto targets = graph_.targets_of(vertex);
    if (targets.empty()) return end_id({EndKind::leaf, {graph_.vertices[vertex].key}});
    if (targets.size() == 1) return end_of_[targets.front()];
    std::vector<std::uint32_t> parts(targets.size());
    std::ranges::transform(targets, parts.begin(), [&](std::uint32_t target) { return end_of_[target]; });
    sort_uniquely(parts);
    End end{graph_.vertices[vertex].needs_any ? EndKind::any : EndKind::all, {}};
    for (const std::uint32_t part : parts) {
      const auto& [kind, inner] = *ends_[part];
      if (kind == end.first && inner.size() <= longest_compared) {
        end.second.insert(end.second.end(), inner.begin(), inner.end());
      } else {
        end.second.push_back(part);
      }
    }
    sort_uniquely(end.second);
    return end.second.size() == 1 ? end.second.front() : end_id(std::move(end));
  }

  std::uint32_t end_id(End end) {
    const auto [found, is_new] = end_ids_.try_emplace(std::move(end), ends_.size());
    if (is_new) ends_.push_back(&found->first);
    return found->second;
  }

  // A cycle's own vertex is kept apart from those that lead to it, or the cycle would seem to have one member only.
  void assign(std::uint32_t vertex, std::uint32_t end, bool cuts_cycle) {
    const auto [found, is_new] =
        classes_.try_emplace({graph_.vertices[vertex].key, end, cuts_cycle}, folding_.representatives.size());
    if (is_new) folding_.representatives.push_back(vertex);
    folding_.class_of[vertex] = found->second;
    end_of_[vertex] = end;
  }

  const AwaitGraph& graph_;
  Folding folding_;
  std::vector<Visit> path_;
  std::vector<std::uint32_t> depth_, end_of_;  // for each vertex; `depth_` is its index in `path_` while it is there
  std::map<End, std::uint32_t> end_ids_;
  std::vector<const End*> ends_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, bool>, std::uint32_t> classes_;
};

}  // namespace

Folding fold(const AwaitGraph& graph) { return Folder(graph).fold(); }

}  // namespace poolstat::record
