// A Lifecycle and a ConfigWatcher with no memory: neither ends the process, nor leaves its work undone in silence.
#include <poolstat/service.hpp>

#include "faults/each_allocation.hpp"

namespace poolstat::test {
namespace {

TEST_CASE("whichever allocation fails a shutdown runs its phases or says that it has not") {
  const std::size_t allocations = fail_each_allocation(GENERATE(1, 4), [](const WhileShort& while_short) {
    std::atomic<int> ran = 0, flushed = 0;
    int status = -1;
    std::uint64_t abandoned = 0;
    {
      Executor pool({.core_threads = 1});
      Lifecycle lifecycle({.budget = 10min, .termination_log = ""});
      lifecycle.phase("a pool with a long name", pool);
      lifecycle.phase("a callback with a long name", [&] { ++flushed; });
      for (int count = 0; count < 3; ++count) pool.post([&] { ++ran; });
      lifecycle.request_shutdown();
      while_short([&] { is_refused([&] { status = lifecycle.run_until_signal(); }); });
      abandoned = pool.ledger().abandoned;  // by the second close, if the first threw before the drain
    }
    return ran + abandoned == 3 && (status != 0 || (flushed == 1 && abandoned == 0));
  });
  CHECK(allocations > 10);
}

TEST_CASE("whichever allocation fails a change of settings is made in the end") {
  const ScopedFolder folder;
  const std::string file = folder / "pools.json", next = folder / "next.json";
  const std::size_t length = GENERATE(1, 4);
  const std::size_t allocations = fail_each_allocation(length, [&](const WhileShort& while_short) {
    write_file(file, R"({"pools": {"a": {"queue_capacity": 1}}})");
    write_file(next, R"({"pools": {"a": {"queue_capacity": 2}}})");
    Executor pool({.name = "a", .core_threads = 1});
    std::atomic<bool> complained = false;
    const ConfigWatcher watcher(file, {pool},
                                {.poll_interval = 1ms, .on_warning = [&](const std::string&) { complained = true; }});
    bool changed = false;
    while_short([&] {
      rename(next.c_str(), file.c_str());
      changed = eventually([&] { return pool.settings().queue_capacity == 2U; });
    });
    return changed && !complained;
  });
  CHECK(allocations > 10);
}

}  // namespace
}  // namespace poolstat::test
