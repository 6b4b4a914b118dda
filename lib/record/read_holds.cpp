#include <map>

#include "record/read_parts.hpp"

namespace poolstat::record {

std::vector<HoldCounter> read_hold_counters(View& view) {
  std::map<std::uint64_t, HoldCounter> by_id;
  for (const HoldCounterBlock* block : view.hold_counters) {
    const std::uint64_t id = block->id.get();
    HoldCounter counter{.object = block->object.get(), .name = block->name.get(), .released = block->released.get()};
    counter.count = std::max(block->taken.get(), counter.released) - counter.released;
    if (id != 0 && block->id.get() == id) by_id.emplace(id, std::move(counter));
  }
  for (const HoldBlock* block : view.holds) {
    const auto found = by_id.find(block->counter.get());
    if (found == by_id.end()) continue;
    const Ticks since = block->since.get();
    Hold hold{block->detail.get(), view.label(block->label.get()).site, static_cast<std::int32_t>(block->tid.get()),
              view.time_of(since)};
    if (block->counter.get() == found->first && block->since.get() == since) {
      found->second.holds.push_back(std::move(hold));
    }
  }

  std::vector<HoldCounter> counters;
  for (auto& [id, counter] : by_id) {
    std::ranges::sort(counter.holds, {}, &Hold::since);
    if (counter.holds.size() > counter.count) counter.holds.resize(counter.count);  // taken since the count was read
    counters.push_back(std::move(counter));
  }
  return counters;
}

}  // namespace poolstat::record
