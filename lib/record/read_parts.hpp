// The parts of Contents and the history, each read from a view.
#pragma once

#include <vector>

#include "record/reader.hpp"
#include "record/ring_reader.hpp"
#include "record/view.hpp"

namespace poolstat::record {

[[nodiscard]] std::vector<Pool> read_pools(View& view);
[[nodiscard]] std::vector<Pool> read_pool_totals(const View& view);

// Also unbalances the ledger of each pool that a dead thread took a task from.
[[nodiscard]] std::vector<Thread> read_threads(View& view, const Liveness& liveness, std::vector<Pool>& pools);

// Adds the suspended tasks to the pools, makes Contents::awaits, and ties the threads' waits to it.
void read_suspended(View& view, Contents& contents);

[[nodiscard]] std::vector<HoldCounter> read_hold_counters(View& view);

[[nodiscard]] std::optional<Lifecycle> read_lifecycle(View& view, const std::vector<Pool>& pools);
[[nodiscard]] bool read_readiness(const View& view);

// `readers` has one for each ThreadBlock that has been read before.
[[nodiscard]] std::vector<Event> read_new_events(View& view, std::vector<RingReader>& readers, Cuts cuts);

}  // namespace poolstat::record
