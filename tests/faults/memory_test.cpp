// With no memory a task is refused or has its outcome. Nothing ends the process, and nothing is lost in silence.
#include <sys/resource.h>

#include <poolstat/probes.hpp>
#include <thread>

#include "faults/each_allocation.hpp"

namespace poolstat::test {
namespace {

constexpr const char* long_name = "a name too long for a short string";

struct Counts {
  std::atomic<int> accepted = 0, outcomes = 0;
};

// A task of each kind, to be ended in whichever way the caller chooses.
void post_every_kind(Executor& pool, Counts& counts, std::vector<Future<void>>& futures) {
  const auto offer = [&](const auto& submit) {
    is_refused([&] {
      const auto count = [&counts](Outcome outcome) { counts.outcomes += outcome != Outcome::rejected ? 1 : 0; };
      submit(TaskOptions{.name = long_name, .detail = long_name, .on_outcome = count});
      ++counts.accepted;
    });
  };
  offer([&](const TaskOptions& options) { pool.post(options, nothing); });
  offer([&](const TaskOptions& options) { pool.post(options, [] { throw 1; }); });
  offer([&](const TaskOptions& options) { futures.push_back(pool.submit(options, [] { throw 1; })); });
  offer([&](const TaskOptions& options) { pool.post_after(1ms, options, nothing); });
  offer([&](const TaskOptions& options) { pool.post_after(1h, options, nothing); });
  offer([&](const TaskOptions& options) { pool.post_at_fixed_rate(1ms, options, nothing); });
  offer([&](TaskOptions options) {
    options.run_limit = options.queue_limit = 1h;
    options.on_shutdown = OnShutdown::stop;
    pool.post(options, sleep_until_stopped);
  });
  offer([&](TaskOptions options) {
    options.on_shutdown = OnShutdown::skip;
    futures.push_back(pool.submit(options, nothing));
  });
}

enum class Ending { destructor, close, shutdown_now };

void live_and_end(Ending ending, QueueOrder order, Counts& counts, std::vector<Future<void>>& futures) {
  is_refused([&] {
    Executor pool({.name = long_name,
                   .core_threads = 2,
                   .queue_order = order,
                   .hooks = {.on_error = [](const TaskInfo&, const std::exception_ptr&) {}},
                   .delayed_tasks_after_shutdown = false});
    post_every_kind(pool, counts, futures);
    std::this_thread::sleep_for(3ms);  // so that timers mostly get their turn; either way must be right
    if (ending == Ending::close) pool.close().unfinished.dismiss();
    if (ending == Ending::shutdown_now) pool.shutdown_now().dismiss();
  });
}

TEST_CASE("whichever allocation fails each accepted task has one outcome") {
  const Ending ending = GENERATE(Ending::destructor, Ending::close, Ending::shutdown_now);
  const QueueOrder order = ending == Ending::close ? QueueOrder::priority : QueueOrder::fifo;
  CAPTURE(ending);
  const std::size_t allocations = fail_each_allocation(GENERATE(1, 4), [&](const WhileShort& while_short) {
    Counts counts;
    std::vector<Future<void>> futures;
    futures.reserve(2);
    while_short([&] { live_and_end(ending, order, counts, futures); });
    return counts.outcomes == counts.accepted &&
           std::ranges::all_of(futures, [](const Future<void>& future) { return future.is_ready(); });
  });
  CHECK(allocations > 50);
}

TEST_CASE("whichever allocation fails a task that makes way for a newer one has one outcome") {
  const QueueOrder order = GENERATE(QueueOrder::fifo, QueueOrder::priority);
  const std::size_t allocations = fail_each_allocation(GENERATE(1, 4), [&](const WhileShort& while_short) {
    Counts counts;
    std::vector<Future<void>> futures;
    futures.reserve(2);
    Executor pool({.core_threads = 1,
                   .queue_capacity = 1,
                   .queue_order = order,
                   .hooks = {.on_error = [](const TaskInfo&, const std::exception_ptr&) {}},
                   .delayed_tasks_after_shutdown = false});
    pool.set_rejection_policy(RejectionPolicy::discard_oldest());
    const Blocker blocker(pool);
    while_short([&] { post_every_kind(pool, counts, futures); });
    blocker.release();
    pool.close().unfinished.dismiss();
    return counts.outcomes == counts.accepted && adds_up(pool.ledger());
  });
  CHECK(allocations > 10);
}

TEST_CASE("a pool that has its tasks drains and ends with no memory at all") {
  Fork child([] {
    std::atomic<int> ran = 0;
    std::optional<Executor> pool(std::in_place, ExecutorOptions{.name = long_name, .core_threads = 2});
    const Gate gate;
    pool->post(gate);
    pool->post(gate);
    for (int i = 0; i < 100; ++i) pool->post(long_name, [&] { ++ran; });
    Future<void> failing = pool->submit(long_name, [] { throw 1; });
    bool was_refused = false;
    fail_allocations(0, SIZE_MAX, [&] {
      was_refused = is_refused([&] { static_cast<void>(pool->submit(nothing)); });
      gate.open();
      pool.reset();
    });
    try {
      failing.get();
    } catch (int) {
      return was_refused && ran == 100;
    }
    return false;
  });
  CHECK(child.wait() == 0);
}

TEST_CASE("a thread that first meets the library with no memory can lock and post") {
  Fork child([] {
    Executor pool({.core_threads = 1});
    Mutex mutex("shared");
    std::atomic<int> ran = 0;
    const auto use = [&] {
      const std::lock_guard lock(mutex);
      pool.post([&] { ++ran; });
    };
    const Blocker blocker(pool);
    use();
    use();
    std::thread([&] { fail_allocations(0, SIZE_MAX, use); }).join();
    blocker.release();
    drain(pool);
    return ran == 3 && adds_up(pool.ledger());
  });
  CHECK(child.wait() == 0);
}

TEST_CASE("a queue that meets the process's limit on memory refuses, and runs all that it took") {
  Fork child([] {
    Executor pool({.core_threads = 1});
    const Blocker blocker(pool);
    constexpr rlim_t bytes = rlim_t{64} << 20U;
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_DATA, &limit);
    std::uint64_t accepted = 0;
    std::atomic<std::uint64_t> ran = 0;
    while (!is_refused([&] { pool.post([&] { ++ran; }); })) ++accepted;
    blocker.release();
    return eventually([&] { return ran == accepted; }) && accepted > 10'000 && pool.close().terminated &&
           adds_up(pool.ledger());
  });
  CHECK(child.wait() == 0);
}

}  // namespace
}  // namespace poolstat::test
