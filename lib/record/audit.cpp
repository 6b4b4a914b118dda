#include "record/audit.hpp"

#include <algorithm>
#include <numeric>

namespace poolstat::record {

void Audit::Sums::add(const Tally& tally) {
  for (std::size_t outcome = 0; outcome < outcomes.size(); ++outcome) {
    outcomes[outcome] += tally.outcomes[outcome].get();
  }
}

std::uint64_t Audit::Sums::completed() const {
  return std::accumulate(outcomes.begin(), outcomes.end(), std::uint64_t{0});
}

Audit::Audit(std::span<const PoolBlock* const> pools, std::pmr::memory_resource* memory) : accounts_(memory) {
  for (const PoolBlock* block : pools) {
    if (const PoolId id = block->id.get(); id != 0) accounts_[id].block = block;
  }
}

void Audit::check(Census& census) {
  look_for_loss(census);
  look_for_double_count(census);
  // A pool clears its id before its block is reused. So if a block still has the same id, the counts read from it
  // belong to that pool.
  std::erase_if(accounts_, [](const auto& entry) { return entry.second.block->id.get() != entry.first; });
}

template <class Blocks, class Visit>
void Audit::for_each_block(const Blocks& blocks, Visit visit) {
  for (const auto* block : blocks) {
    if (const auto found = accounts_.find(block->pool.get()); found != accounts_.end()) visit(*block, found->second);
  }
}

void Audit::look_for_loss(Census& census) {
  const auto add_counts = [](const auto& block, Account& account) {
    const std::uint64_t submitted = block.submitted.get();
    const std::uint64_t admitting = block.admitting.get();
    if (submitted > block.entered.get() + admitting) account.balanced = false;
    account.sums.left += block.left.get();
    account.sums.on_threads += block.in_hand.get();
  };
  for (auto& [id, account] : accounts_) {
    account.sums = {};
    add_counts(*account.block, account);
  }
  for_each_block(census.lanes, add_counts);
  for (auto& [id, account] : accounts_) account.sums.on_threads += account.block->unlisted.get();
  census.refresh();  // after the counts: any thread that took one of those tasks had its blocks by then
  for_each_block(census.tallies,
                 [](const TallyBlock& block, Account& account) { account.sums.on_threads += block.unlisted.get(); });
  add_frames(census, false);
  add_outcomes(census);
  for (auto& [id, account] : accounts_) {
    const Sums& sums = account.sums;
    if (sums.left > sums.on_threads + sums.completed() + sums.suspensions) account.balanced = false;
  }
}

// Reads each count from all blocks before the next, against the direction in which tasks move.
void Audit::add_queue_counts(Census& census) {
  for_each_block(census.tallies,
                 [](const TallyBlock& block, Account& account) { account.sums.unlisted += block.unlisted.get(); });
  for (auto& [id, account] : accounts_) {
    account.sums.unlisted += account.block->unlisted.get();
    account.sums.left = account.block->left.get();
    account.sums.woken = account.block->woken.get();
  }
  for_each_block(census.lanes, [](const LaneBlock& block, Account& account) {
    ++account.sums.lanes;
    account.sums.left += block.left.get();
    account.sums.woken += block.woken.get();
  });
  if (!census.lanes.empty()) census.refresh();  // a new worker may have suspended one of the tasks that have left
  for_each_block(census.tallies, [](const TallyBlock& block, Account& account) {
    account.sums.later_suspensions += block.suspensions.get();
  });
  for (auto& [id, account] : accounts_) {
    account.sums.later_suspensions += account.block->suspensions.get();
    account.sums.entered = account.block->entered.get();
    account.sums.submitted = account.block->submitted.get();
  }
  for_each_block(census.lanes, [](const LaneBlock& block, Account& account) {
    account.sums.admitted_suspended += block.admitted_suspended.get();
    account.sums.entered += block.entered.get();
    account.sums.submitted += block.submitted.get();
  });
}

void Audit::look_for_double_count(Census& census) {
  for (auto& [id, account] : accounts_) account.sums = {};
  add_outcomes(census);
  add_frames(census, true);
  add_queue_counts(census);
  for (auto& [id, account] : accounts_) {
    const PoolBlock& pool = *account.block;
    const Sums& sums = account.sums;
    const std::uint64_t left = sums.left;
    const std::uint64_t entered = sums.entered + sums.later_suspensions;
    const std::uint64_t submitted = sums.submitted;
    const bool has_all_lanes = sums.lanes == pool.lanes.get();
    const bool has_excess =
        sums.completed() + sums.suspensions + sums.on_threads > left || left > entered || sums.entered > submitted;
    if (has_all_lanes && has_excess) account.balanced = false;

    const auto count = [&](Outcome outcome) { return sums.outcomes[static_cast<std::size_t>(outcome)]; };
    Ledger ledger{.submitted = submitted,
                  .completed = sums.completed(),
                  .active = sums.on_threads + sums.unlisted,
                  .queued = entered - std::min(left, entered),
                  .succeeded = count(Outcome::succeeded),
                  .failed = count(Outcome::failed),
                  .interrupted = count(Outcome::interrupted),
                  .cancelled = count(Outcome::cancelled),
                  .discarded = count(Outcome::discarded),
                  .returned = count(Outcome::returned),
                  .abandoned = pool.abandoned.get()};
    for (const Word& rejected : pool.rejected) ledger.rejected += rejected.get();
    ledger.delayed = std::min(pool.delayed.get(), ledger.queued);
    const std::uint64_t put_to_wait = sums.admitted_suspended + sums.later_suspensions;
    ledger.suspended = std::min(put_to_wait - std::min(sums.woken, put_to_wait), ledger.queued - ledger.delayed);
    const std::uint64_t found = ledger.completed + ledger.active + ledger.queued;
    ledger.in_transit = std::max(found, submitted) - std::min(found, submitted);
    if (!account.best || ledger.in_transit <= account.best->in_transit) account.best = ledger;
  }
}

void Audit::add_frames(const Census& census, bool running_only) {
  for (const ThreadBlock* thread : census.threads) {
    for (const Frame& frame : thread->frames) {
      const std::uint64_t status = frame.status.get();
      if (running_only ? phase_of(status) != Phase::running : phase_of(status) == Phase::idle) continue;
      if (const auto found = accounts_.find(high_half(status)); found != accounts_.end()) {
        ++found->second.sums.on_threads;
      }
    }
  }
}

void Audit::add_outcomes(const Census& census) {
  for_each_block(census.tallies, [](const TallyBlock& block, Account& account) {
    account.sums.add(block.tally);
    account.sums.suspensions += block.suspensions.get();
  });
  for (auto& [id, account] : accounts_) {
    account.sums.add(account.block->shared);
    account.sums.suspensions += account.block->suspensions.get();
  }
}

bool Audit::adds_up() const {
  return std::ranges::all_of(accounts_,
                             [](const auto& entry) { return entry.second.best && entry.second.best->in_transit == 0; });
}

bool Audit::finds_unfinished_work() const {
  return std::ranges::any_of(accounts_, [](const auto& entry) {
    const std::optional<Ledger>& ledger = entry.second.best;
    return ledger && (ledger->completed != ledger->submitted || ledger->abandoned != 0);
  });
}

std::optional<Ledger> Audit::ledger_of(PoolId pool) const {
  const auto found = accounts_.find(pool);
  if (found == accounts_.end() || !found->second.best) return std::nullopt;
  Ledger ledger = *found->second.best;
  ledger.balanced = found->second.balanced;
  if (!ledger.balanced) ledger.in_transit = 0;  // a proven imbalance must not be put down to tasks in transit
  return ledger;
}

}  // namespace poolstat::record
