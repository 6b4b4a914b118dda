// SerialQueue. The numbers are those of the statements in docs/async.md.
#include <poolstat/serial_queue.hpp>
#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

TEST_CASE("65 a serial queue runs each thread's tasks in order, and one at a time") {
  Executor pool({.core_threads = 4, .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::priority, QueueOrder::any)});
  constexpr int each = 500;
  std::array<int, 3> next{};
  int in_order = 0;
  {
    SerialQueue queue(pool, "account");
    std::array<std::jthread, 3> posters;
    for (std::size_t poster = 0; poster < posters.size(); ++poster) {
      posters[poster] = std::jthread([&, poster] {
        for (int i = 0; i < each; ++i) queue.post([&, poster, i] { in_order += next[poster]++ == i ? 1 : 0; });
      });
    }
  }
  CHECK(in_order == 3 * each);
}

TEST_CASE("65 waiting tasks count as queued, survive an error and a cancel, and a drain waits for them") {
  Log log;
  Executor pool({.core_threads = 2, .queue_capacity = 0, .hooks = log.errors()});
  SerialQueue queue(pool, "account");
  const Gate gate;
  queue.post(gate);
  queue.post(fail);
  Future<void> cancelled = queue.submit(log.task("never"));
  Future<int> last = queue.submit("last", [] { return 7; });
  gate.wait_for_arrivals();
  const Ledger ledger = pool.ledger();
  CHECK(ledger.queued == 3);
  CHECK(ledger.suspended == 0);
  CHECK(cancelled.cancel());
  CHECK(cancelled.is_ready());
  pool.shutdown();
  CHECK(rejection_of([&] { queue.post(nothing); }) == RejectReason::shut_down);
  gate.open();
  CHECK(pool.await_termination(patience));
  CHECK(last.get() == 7);
  CHECK(log.text() == "account: boom");
  CHECK(adds_up(pool.ledger()));
}

TEST_CASE("66 the pool's shutdown and the queue's close hand its tasks back in order") {
  const bool by_pool = GENERATE(false, true);
  const bool has_started = GENERATE(false, true);
  Executor pool({.core_threads = 1, .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::any)});
  SerialQueue queue(pool, "head");
  const Gate started;
  started.open();
  std::optional<Blocker> blocker;
  if (!has_started) blocker.emplace(pool);
  queue.post([&] { started(), sleep_until_stopped(); });
  if (has_started) started.wait_for_arrivals();
  queue.submit("gone", nothing).cancel();
  queue.post("a", nothing);
  Future<int> future = queue.submit("b", [] { return 2; });
  queue.post("c", nothing);

  const CloseOptions options{.drain = 1ms, .cancel = has_started || !by_pool ? Duration(patience) : 1ms};
  CloseResult result = by_pool ? pool.close(options) : queue.close(options);
  CHECK(names_of(result.unfinished.queued) == (has_started ? "a b c" : "head a b c"));
  CHECK(result.interrupted.size() == (has_started ? 1 : 0));
  CHECK(result.terminated == (has_started || !by_pool));
  CHECK(rejection_of([&] { queue.post(nothing); }) == RejectReason::shut_down);
  CHECK((pool.state() == PoolState::running) != by_pool);
  CHECK(queue.close({.drain = 0s}).terminated);
  result.unfinished.queued.rbegin()[1]();
  CHECK(future.get() == 2);
  result.unfinished.dismiss();
  CHECK(adds_up(pool.ledger()));
}

TEST_CASE("66 the destructor of a serial queue does not wait for tasks that the pool has handed back") {
  Executor pool({.core_threads = 1});
  auto queue = std::make_unique<SerialQueue>(pool);
  queue->post(sleep_until_stopped);
  queue->post(nothing);
  std::jthread destroyer([&] { queue.reset(); });
  static_cast<void>(Onlooker().waiter(record::WaitKind::future));
  Unfinished unfinished = pool.shutdown_now();
  destroyer.join();
  CHECK_FALSE(unfinished.queued.empty());
  unfinished.dismiss();
}

TEST_CASE("66 a serial queue may be destroyed by its own task, and may outlive its pool") {
  Log log;
  std::optional<Executor> pool(std::in_place, ExecutorOptions{.core_threads = 1});
  SerialQueue survivor(*pool);
  auto queue = std::make_unique<SerialQueue>(*pool);
  const Gate gate;
  queue->post([&] { gate(), queue.reset(); });
  queue->post(log.task("ran"));
  gate.open();
  pool.reset();
  CHECK(log.text() == "ran");
  CHECK(rejection_of([&] { survivor.post(nothing); }) == RejectReason::shut_down);
}

}  // namespace
}  // namespace poolstat::test
