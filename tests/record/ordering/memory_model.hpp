// The C++ memory model for release, acquire and relaxed accesses, for writers that have run and one reader.
//
// Each location keeps all its stores, in order. A thread has a view: for each location, the oldest store that it may
// still read. A release store carries its thread's view, and an acquire load of that store adds the view to its own.
// Sequential consistency counts as no more than release and acquire, which only allows more executions.
//
// The reader writes nothing, so whatever it could see while the writers run, it can see by choosing among their stores
// afterwards. Trying every choice therefore covers every interleaving as well as every reordering.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace poolstat::test::ordering {

using Location = std::uint64_t;

// One atomic operation of a writer. A read-modify-write both loads and stores.
struct Access {
  std::size_t thread = 0;
  Location location = 0;
  bool loads = false, stores = false, acquires = false, releases = false;
  std::uint64_t before = 0, after = 0;
};

// Makes all loads, or all stores, of a range of locations relaxed.
struct Weakening {
  enum class Of { loads, stores } of = Of::loads;
  Location first = 0, end = 0;

  [[nodiscard]] bool covers(Of kind, Location location) const {
    return of == kind && first <= location && location < end;
  }
};

class MemoryModel {
 public:
  MemoryModel(std::span<const Access> accesses, Weakening weakening);

  // True if a writer could have loaded another value than it did, so that its accesses are not the only ones possible.
  [[nodiscard]] bool writers_race() const { return writers_race_; }

  // The reader's next load. `unchanged` is the result if no writer stored there.
  [[nodiscard]] std::uint64_t load(Location location, bool acquires, std::uint64_t unchanged);
  // Starts the reader afresh, with choices that it has not made yet. Returns false if there are none.
  [[nodiscard]] bool next_execution();

 private:
  using View = std::vector<std::size_t>;  // an index into each of `stores_`
  struct Store {
    std::uint64_t value = 0;
    View view;
  };
  struct Choice {
    std::size_t taken = 0, count = 0;
  };

  void apply(const Access& access, View& view);
  [[nodiscard]] std::size_t choose(std::size_t count);

  const Weakening weakening_;
  std::map<Location, std::size_t> indices_;
  std::vector<std::vector<Store>> stores_;  // for each location, starting with its initial value
  bool writers_race_ = false;

  View reader_;
  std::vector<Choice> choices_;
  std::size_t next_choice_ = 0;
};

}  // namespace poolstat::test::ordering
