#include "capture/records/settled_reading.hpp"

#include <algorithm>
#include <thread>

namespace poolstat::capture {
namespace {

constexpr std::chrono::milliseconds time_to_settle(100), between_readings(2);

// A pool that completes tasks never settles, and nor does a worker that has been in its task for long.
bool may_settle(const record::Pool& pool, const record::Contents& now, const std::vector<record::Pool>& at_first) {
  const auto first = std::ranges::find(at_first, pool.id, &record::Pool::id);
  if (first == at_first.end() || first->ledger.completed != pool.ledger.completed) return false;
  std::uint64_t long_tasks = 0;
  for (const record::Thread& thread : now.threads) {
    long_tasks += std::ranges::count_if(thread.tasks, [&](const record::Task& task) {
      return task.pool == pool.id && now.read_at - task.started_at > time_to_settle;
    });
  }
  // The counts and the suspended tasks are not read at the same instant.
  const bool has_missed_one = pool.ledger.suspended > 0 && pool.suspended.empty();
  return has_missed_one || pool.ledger.in_transit > 0 || pool.ledger.active > long_tasks ||
         (long_tasks == 0 && record::count_ready(pool.ledger) > 0);
}

}  // namespace

record::Contents read_when_settled(record::Reader& reader, const record::Liveness& liveness) {
  const auto deadline = std::chrono::steady_clock::now() + time_to_settle;
  record::Contents contents = reader.read(liveness);
  if (!reader.may_have_coroutines()) return contents;
  const std::vector<record::Pool> at_first = contents.pools;
  const auto is_unsettled = [&](const record::Pool& pool) { return may_settle(pool, contents, at_first); };
  while (std::ranges::any_of(contents.pools, is_unsettled) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(between_readings);
    contents = reader.read(liveness);
  }
  return contents;
}

}  // namespace poolstat::capture
