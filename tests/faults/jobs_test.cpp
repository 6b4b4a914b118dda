// A JobQueue with no memory refuses a job or runs it, and does not end the process.
#include <poolstat/durable.hpp>

#include "faults/each_allocation.hpp"

namespace poolstat::test {
namespace {

TEST_CASE("whichever allocation fails a job that was stored is run") {
  const ScopedFolder folder;
  const std::size_t allocations = fail_each_allocation(GENERATE(1, 4), [&](const WhileShort& while_short) {
    const Job job{.type = "a type with a long name",
                  .key = std::to_string(Clock::now().time_since_epoch().count()) + " is its own"};
    Executor pool({.core_threads = 1});
    std::optional<JobQueue> queue;
    queue.emplace(pool, (folder / "jobs.db"), JobQueueOptions{.poll_interval = 1h, .on_warning = [](const auto&) {}});
    std::atomic<int> runs = 0;
    queue->handle(job.type, [&](const Job& given) { runs += given.key == job.key ? 1 : 0; });
    bool is_stored = false, has_run = false;
    while_short([&] {
      is_refused([&] { is_stored = queue->enqueue(job); });
      has_run = is_stored && eventually([&] {
                  queue->start();  // spares the pause that follows a failure
                  return runs != 0;
                });
      is_refused([&] { queue->close().unfinished.dismiss(); });
      queue.reset();
    });
    return has_run == is_stored && runs <= 1;
  });
  CHECK(allocations > 50);
}

}  // namespace
}  // namespace poolstat::test
