// TaskGroup and parallel_for. The numbers are those of the statements in docs/async.md.
#include <limits>
#include <poolstat/task_group.hpp>
#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

int fibonacci(Executor& pool, int n) {
  if (n < 2) return n;
  int left = 0;
  int right = 0;
  TaskGroup group(pool, "fibonacci");
  group.post([&] { left = fibonacci(pool, n - 1); });
  group.post([&] { right = fibonacci(pool, n - 2); });
  group.wait();
  return left + right;
}

TEST_CASE("61 groups nest on any pool, even one with one thread and no queue, and each child is a task") {
  const std::size_t threads = GENERATE(1, 3);
  const QueueOrder order = GENERATE(QueueOrder::fifo, QueueOrder::priority, QueueOrder::any);
  const std::size_t capacity = GENERATE(std::size_t{0}, unbounded);
  Executor pool({.core_threads = threads, .queue_capacity = capacity, .queue_order = order});
  CHECK(pool.submit([&] { return fibonacci(pool, 13); }).get() == 233);
  const Ledger ledger = pool.ledger();
  CHECK(ledger.submitted == 753);
  CHECK(ledger.succeeded == 753);
  CHECK(adds_up(ledger));
}

TEST_CASE("61 a waiting worker runs only its own group's children, whoever posts them") {
  Log log;
  Executor pool({.core_threads = 1, .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::any)});
  TaskGroup group(pool);
  const Gate gate;
  Future<void> parent = pool.submit([&] {
    gate();
    group.post([&] { group.post(log.task("child")); });
    pool.post(log.task("stranger"));
    group.wait();
    log.add("done");
  });
  gate.wait_for_arrivals();
  group.post(log.task("child"));
  gate.open();
  parent.get();
  drain(pool);
  CHECK(log.text() == "child child done stranger");
}

TEST_CASE("61 in any order a waiting worker helps the worker that has taken its child") {
  Executor pool({.core_threads = 2, .queue_order = QueueOrder::any});
  pool.prestart();
  const Gate first_grandchild;
  const auto child = [&] {
    TaskGroup inner(pool);
    inner.post([&] { first_grandchild.open(); });
    inner.post(first_grandchild);  // the newest runs first, and holds this worker
    inner.wait();
  };
  const Future<void> root = pool.submit([&] {
    TaskGroup outer(pool);
    outer.post(child);
    first_grandchild.wait_for_arrivals();
    outer.wait();
  });
  CHECK(root.wait_for(patience) == std::future_status::ready);
  first_grandchild.open();
}

TEST_CASE("62 the first error cancels the rest, and is thrown only when no child runs") {
  Log log;
  Executor pool({.core_threads = 3, .hooks = log.errors()});
  const Gate gate;
  std::atomic<bool> has_ended = false;
  TaskGroup group(pool);
  group.post("second", [&] {
    gate();
    spin_until_stopped();
    std::this_thread::sleep_for(20ms);
    has_ended = true;
    throw std::runtime_error("later");
  });
  group.post([&] { gate(), fail(); });
  const Blocker blocker(pool);
  group.post(log.task("never"));
  gate.wait_for_arrivals(2);
  gate.open();
  CHECK(error_of([&] { group.wait(); }) == "boom");
  CHECK(has_ended);
  CHECK(pool.ledger().cancelled == 1);
  CHECK(eventually([&] { return log.text() == "second: later"; }));

  group.post(log.task("again"));
  group.wait();
  CHECK(log.text() == "second: later again");
}

TEST_CASE("62 the caller's stop request and a shutdown cancel the children") {
  const bool by_shutdown = GENERATE(false, true);
  Executor pool({.core_threads = 2, .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::any)});
  const Gate started;
  started.open();
  Future<void> parent = pool.submit([&] {
    TaskGroup group(pool);
    for (int i = 0; i < 5; ++i) group.post([&] { started(), sleep_until_stopped(); });
    group.wait();
  });
  started.wait_for_arrivals(2);
  if (by_shutdown) {
    CHECK(pool.shutdown_now().queued.empty());
  } else {
    parent.cancel();
  }
  CHECK_THROWS_AS(parent.get(), Cancelled);
  const Ledger ledger = pool.ledger();
  CHECK(ledger.interrupted + ledger.cancelled == 6);
  CHECK(adds_up(ledger));
}

TEST_CASE("62 wait does not report success for children that stopped early, and their successors do not start") {
  Executor pool({.core_threads = 1});
  const Gate started;
  started.open();
  std::atomic<bool> successor_ran = false;
  TaskGroup group(pool);
  group.post([&] {
    started();
    spin_until_stopped();
    if (pool.state() != PoolState::running) group.post([&] { successor_ran = true; });
  });
  started.wait_for_arrivals();
  GENERATE(false, true) ? group.cancel() : pool.shutdown_now().dismiss();
  CHECK_THROWS_AS(group.wait(), Cancelled);
  CHECK_FALSE(successor_ran);
}

TEST_CASE("62 a shutdown sees a child that its waiting parent runs, and obeys the child's options") {
  const OnShutdown policy = GENERATE(OnShutdown::stop, OnShutdown::protect);
  Executor pool({.core_threads = 1});
  const Gate gate;
  bool was_asked = false;
  Future<void> parent = pool.submit("parent", [&] {
    TaskGroup group(pool, {.name = "child", .on_shutdown = policy});
    group.post([&] { gate(), was_asked = this_task::stop_requested(); });
    group.wait();
  });
  gate.wait_for_arrivals();
  if (policy == OnShutdown::stop) {
    pool.shutdown();
  } else {
    CHECK(pool.shutdown_now().running.at(1).name == "child");
  }
  gate.open();
  CHECK_THROWS_AS(parent.get(), Cancelled);
  CHECK(was_asked == (policy == OnShutdown::stop));
}

TEST_CASE("63 the destructor waits, cancels first during unwinding, and reports an error that was not thrown") {
  Log log;
  Executor pool({.core_threads = 1, .hooks = log.errors()});
  {
    TaskGroup group(pool, "child");
    group.post([&] { std::this_thread::sleep_for(10ms), log.add("ran"); });
    group.post(fail);
  }
  CHECK(eventually([&] { return log.text() == "ran child: boom"; }));
  CHECK(error_of([&] {
          TaskGroup group(pool);
          group.post(sleep_until_stopped);
          fail();
        }) == "boom");
  CHECK(pool.ledger().completed == 3);
}

TEST_CASE("63 a task can use a group during the drain, and another thread is refused") {
  Executor pool({.core_threads = 1});
  const Gate gate;
  Future<int> result = pool.submit([&] { return gate(), fibonacci(pool, 6); });
  pool.shutdown();
  TaskGroup outside(pool);
  CHECK(rejection_of([&] { outside.post(nothing); }) == RejectReason::shut_down);
  CHECK_NOTHROW(outside.wait());
  gate.open();
  CHECK(result.get() == 8);
}

TEST_CASE("64 parallel_for calls each index once, from outside or nested, over any range") {
  Executor pool({.core_threads = GENERATE(1, 4), .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::any)});
  std::vector<int> calls(10'000);
  parallel_for(pool, "rows", std::size_t{0}, 100, [&](std::size_t row) {
    parallel_for(pool, std::size_t{0}, 100, [&](std::size_t column) { ++calls[100 * row + column]; });
  });
  CHECK(std::ranges::count(calls, 1) == 10'000);

  std::atomic<int> sum = 0;
  parallel_for(pool, std::int8_t{-128}, std::int8_t{127}, [&](std::int8_t i) { sum += i; });
  CHECK(sum == -255);
  parallel_for(pool, 5, 5, [](int) { fail(); });
  parallel_for(pool, 5, 2, [](int) { fail(); });
}

TEST_CASE("64 an error or a stop request ends parallel_for early, and a dropped task is no success") {
  Executor pool({.core_threads = 2});
  constexpr auto endless = std::numeric_limits<std::int64_t>::max();
  const auto fail_at_ten = [](std::int64_t i) { i == -endless + 10 ? fail() : nothing(); };
  CHECK(error_of([&] { parallel_for(pool, -endless, endless, fail_at_ten); }) == "boom");

  std::atomic<bool> has_begun = false;
  Future<void> loop =
      pool.submit([&] { parallel_for(pool, std::int64_t{0}, endless, [&](std::int64_t) { has_begun = true; }); });
  REQUIRE(eventually([&] { return has_begun.load(); }));
  loop.cancel();
  CHECK_THROWS_AS(loop.get(), Cancelled);

  pool.set_rejection_policy(GENERATE(RejectionPolicy::discard(), RejectionPolicy::handler([](Task, RejectReason) {})));
  pool.shutdown();
  CHECK_THROWS_AS(parallel_for(pool, 0, 9, [](int) {}), Rejected);
}

}  // namespace
}  // namespace poolstat::test
