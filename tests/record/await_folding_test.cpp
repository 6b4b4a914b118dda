#include "record/await_folding.hpp"

#include <algorithm>
#include <random>

#include "support/catch.hpp"

namespace poolstat::record {
namespace {

using Vertices = std::vector<std::uint32_t>;

void add(AwaitGraph& graph, std::uint32_t key, const Vertices& targets, bool needs_any = false) {
  graph.vertices.push_back(
      {key, needs_any, static_cast<std::uint32_t>(graph.targets.size()), static_cast<std::uint32_t>(targets.size())});
  graph.targets.insert(graph.targets.end(), targets.begin(), targets.end());
}

AwaitGraph folded(const AwaitGraph& graph, const Folding& folding) {
  AwaitGraph small;
  for (const std::uint32_t vertex : folding.representatives) {
    Vertices targets;
    for (const std::uint32_t target : graph.targets_of(vertex)) targets.push_back(folding.class_of[target]);
    add(small, graph.vertices[vertex].key, targets, graph.vertices[vertex].needs_any);
  }
  return small;
}

// The vertices whose waits end, if those of the ends whose keys are among `ending` do.
std::vector<bool> live_in(const AwaitGraph& graph, unsigned ending) {
  std::vector<bool> live(graph.vertices.size());
  const auto is_live = [&](std::uint32_t vertex) { return live[vertex]; };
  for (std::size_t round = 0; round <= live.size(); ++round) {
    for (std::uint32_t vertex = 0; vertex < live.size(); ++vertex) {
      const auto targets = graph.targets_of(vertex);
      live[vertex] = targets.empty()                    ? (ending >> graph.vertices[vertex].key & 1U) != 0
                     : graph.vertices[vertex].needs_any ? std::ranges::any_of(targets, is_live)
                                                        : std::ranges::all_of(targets, is_live);
    }
  }
  return live;
}

TEST_CASE("folding a random graph of waits never changes which of them can end") {
  std::mt19937 random(19);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  std::size_t vertices = 0, classes = 0;
  for (int round = 0; round < 300; ++round) {
    AwaitGraph graph;
    const std::uint32_t size = 2 + random() % 24;
    for (std::uint32_t vertex = 0; vertex < size; ++vertex) {
      const std::uint32_t key = random() % 8;  // two kinds of end, four of task, a when_all and a when_any
      Vertices targets(key < 2 ? 0 : key < 6 ? 1 : 2 + random() % 2);
      for (std::uint32_t& target : targets) target = random() % size;
      add(graph, key, targets, key == 7);
    }
    const Folding folding = fold(graph);
    vertices += size;
    classes += folding.representatives.size();
    for (unsigned ending = 0; ending < 4; ++ending) {
      const std::vector<bool> small = live_in(folded(graph, folding), ending);
      std::vector<bool> unfolded;
      unfolded.reserve(folding.class_of.size());
      for (const std::uint32_t of_vertex : folding.class_of) unfolded.push_back(small[of_vertex]);
      REQUIRE(unfolded == live_in(graph, ending));
    }
  }
  CHECK(classes < vertices * 9 / 10);
}

TEST_CASE("long chains, rings, many small cycles and deep joins fold to a few vertices") {
  constexpr std::uint32_t size = 50'000;
  AwaitGraph graph;
  bool can_end = true;
  SECTION("a chain of two kinds of task") {
    for (std::uint32_t vertex = 0; vertex < size; ++vertex) add(graph, 1 + vertex % 2, {vertex + 1});
  }
  SECTION("each join awaits the one before and a promise") {
    for (std::uint32_t vertex = 0; vertex < size; ++vertex) add(graph, 1, {vertex + 1, size});
  }
  SECTION("one ring") {
    for (std::uint32_t vertex = 0; vertex < size; ++vertex) add(graph, 1, {(vertex + 1) % size});
    can_end = false;
  }
  SECTION("pairs") {
    for (std::uint32_t vertex = 0; vertex < size; ++vertex) add(graph, 1, {vertex ^ 1U});
    can_end = false;
  }
  add(graph, 0, {});
  const Folding folding = fold(graph);
  REQUIRE(folding.representatives.size() <= 3);
  CHECK(live_in(folded(graph, folding), 1)[folding.class_of[size / 2]] == can_end);
}

}  // namespace
}  // namespace poolstat::record
