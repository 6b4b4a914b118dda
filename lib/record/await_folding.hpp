// Folds a graph of waits into a small one with the same ends and the same cycles.
//
// Two vertices fold if they have the same key and their waits come down to the same ends, however long the way there
// is. So a queue of 100,000 folds to a vertex or two, and does not become a cycle by being folded.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace poolstat::record {

struct AwaitGraph {
  struct Vertex {
    std::uint32_t key = 0;   // the same for vertices that look alike
    bool needs_any = false;  // one target is enough; otherwise it needs them all
    std::uint32_t first_target = 0, target_count = 0;
  };
  std::vector<Vertex> vertices;
  std::vector<std::uint32_t> targets;

  [[nodiscard]] std::span<const std::uint32_t> targets_of(std::uint32_t vertex) const {
    return std::span(targets).subspan(vertices[vertex].first_target, vertices[vertex].target_count);
  }
};

struct Folding {
  std::vector<std::uint32_t> class_of;  // for each vertex
  // For each class, the vertex whose edges stand for those of the class. Another member's might lead back into it.
  std::vector<std::uint32_t> representatives;
};

// Does not recurse, and takes time in proportion to the size of the graph, but for a logarithm.
[[nodiscard]] Folding fold(const AwaitGraph& graph);

}  // namespace poolstat::record
