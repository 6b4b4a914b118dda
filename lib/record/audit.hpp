// The ledger check: submitted = completed + active + queued, read without a lock from pools that may be at full speed.
//
// A task only moves forward: submitted, entered, left, on a thread, completed. Each step is written before the previous
// step is cleared. So reading the counts in that order sees every task at least once, and a shortfall proves a loss;
// reading them in reverse sees no task twice, and an excess proves a double count. A check that passes proves nothing
// while the counts are changing, which is why the check is repeated.
//
// A coroutine that suspends goes back to the queue. To keep all movement forward, a suspension counts as the end of one
// entry and the start of another.
#pragma once

#include <map>
#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "record/contents.hpp"
#include "record/layout.hpp"

namespace poolstat::record {

inline constexpr std::array<std::uint64_t Ledger::*, 15> ledger_counts{
    &Ledger::submitted, &Ledger::completed,   &Ledger::active,    &Ledger::queued,     &Ledger::succeeded,
    &Ledger::failed,    &Ledger::interrupted, &Ledger::cancelled, &Ledger::discarded,  &Ledger::returned,
    &Ledger::rejected,  &Ledger::abandoned,   &Ledger::delayed,   &Ledger::in_transit, &Ledger::suspended};

// The blocks that can hold a pool's tasks and outcomes.
class Census {
 public:
  explicit Census(std::pmr::memory_resource* memory = std::pmr::new_delete_resource())
      : threads(memory), tallies(memory), lanes(memory) {}
  virtual ~Census() = default;
  virtual void refresh() = 0;  // adds the blocks that have appeared

  std::pmr::vector<const ThreadBlock*> threads;
  std::pmr::vector<const TallyBlock*> tallies;
  std::pmr::vector<const LaneBlock*> lanes;
};

// Checks many pools in one sweep, so that the cost is the sum of pools and threads, not their product.
class Audit {
 public:
  explicit Audit(std::span<const PoolBlock* const> pools,
                 std::pmr::memory_resource* memory = std::pmr::new_delete_resource());

  void check(Census& census);

  [[nodiscard]] bool adds_up() const;  // every pool has had a reading with nothing in transit
  [[nodiscard]] bool finds_unfinished_work() const;
  // Returns the reading with the fewest tasks in transit, or nothing if the pool was destroyed meanwhile.
  [[nodiscard]] std::optional<Ledger> ledger_of(PoolId pool) const;

 private:
  struct Sums {
    std::uint64_t left = 0, on_threads = 0, suspensions = 0;
    std::uint64_t unlisted = 0, entered = 0, submitted = 0, admitted_suspended = 0, woken = 0, lanes = 0;
    std::uint64_t later_suspensions = 0;  // read again, after `left`
    std::array<std::uint64_t, completed_outcomes> outcomes{};
    void add(const Tally& tally);
    [[nodiscard]] std::uint64_t completed() const;
  };
  struct Account {
    const PoolBlock* block = nullptr;
    Sums sums;
    std::optional<Ledger> best;
    bool balanced = true;
  };

  void look_for_loss(Census& census);
  void look_for_double_count(Census& census);
  void add_frames(const Census& census, bool running_only);
  void add_outcomes(const Census& census);
  // Calls `visit` with each block that belongs to one of the pools, and with that pool's account.
  template <class Blocks, class Visit>
  void for_each_block(const Blocks& blocks, Visit visit);
  void add_queue_counts(Census& census);

  std::pmr::map<PoolId, Account> accounts_;
};

}  // namespace poolstat::record
