// QueueOrder::any. The numbers are those of the statements in docs/async.md.
#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

void post_tree(Executor& pool, std::atomic<int>& runs, int size) {
  pool.post("branch", [&pool, &runs, size] {
    for (int i = 0; i < 2 && size > 1; ++i) post_tree(pool, runs, size / 2);
    ++runs;
  });
}

TEST_CASE("69 the ledger of a pool in any order balances at full speed, inside and outside") {
  constexpr int size = is_sanitized ? (1 << 14) - 1 : (1 << 19) - 1;
  Executor pool({.name = "tree", .core_threads = 4, .queue_order = QueueOrder::any});
  Onlooker onlooker;
  std::atomic<int> runs = 0;
  post_tree(pool, runs, size);
  bool is_balanced = true;
  while (runs != size) is_balanced = is_balanced && pool.ledger().balanced && onlooker.pool("tree").ledger.balanced;
  drain(pool);
  CHECK(is_balanced);
  CHECK(pool.ledger().succeeded == size);
  CHECK(onlooker.pool("tree").ledger.submitted == size);
  CHECK(onlooker.pool("tree").queued.empty());
}

TEST_CASE("69 an idle worker takes the tasks of one that is held up") {
  Executor pool({.core_threads = 2, .queue_order = QueueOrder::any});
  pool.prestart();
  for (int round = 0; round < 2000; ++round) {
    REQUIRE(pool.submit([&] { return pool.submit(nothing).wait_for(patience); }).get() == std::future_status::ready);
  }
}

TEST_CASE("69 tasks that keep posting starve no other") {
  Executor pool({.core_threads = 2, .queue_order = QueueOrder::any});
  pool.prestart();
  std::atomic<int> others = 0;
  const std::function<void()> again = [&] {
    if (others != 202) pool.post(again);
  };
  const Gate held;
  pool.post([&] {
    held();
    pool.post([&] { ++others; });  // in the lane of a worker that does not return
    while (others != 202) std::this_thread::yield();
  });
  held.wait_for_arrivals();
  pool.submit([&] {
        pool.post([&] { ++others; });
        pool.post(again);
      })
      .get();
  held.open();
  for (int i = 0; i < 199; ++i) pool.post([&] { ++others; });
  pool.post({.on_shutdown = OnShutdown::skip}, [&] { ++others; });  // in the shared queue
  CHECK(eventually([&] { return others == 202; }));
  others = 202;
  drain(pool);
}

TEST_CASE("70 tasks in lanes are shown, cancelled and handed back") {
  Executor pool({.name = "lanes", .core_threads = 1, .queue_order = QueueOrder::any});
  const Gate gate;
  std::vector<Future<void>> futures;
  pool.post([&] {
    for (int i = 0; i < 100; ++i) futures.push_back(pool.submit("kept", nothing));
    gate();
  });
  gate.wait_for_arrivals();
  for (int i = 0; i < 100; ++i) futures.push_back(pool.submit("kept", nothing));
  for (std::size_t i = 0; i < futures.size(); i += 2) CHECK((futures[i].cancel() && futures[i].is_ready()));
  std::uint64_t shown = 0;
  for (const record::TaskGroup& group : Onlooker().pool("lanes").queued) shown += group.count;
  CHECK(shown == 100);

  Unfinished unfinished = pool.shutdown_now();
  CHECK(unfinished.queued.size() == 100);
  Executor spare({.core_threads = 1, .queue_order = QueueOrder::any});
  for (Task& task : unfinished.queued) spare.post(std::move(task));
  gate.open();
  drain(spare);
  drain(pool);
  CHECK(spare.ledger().succeeded == 100);
  CHECK(adds_up(pool.ledger()));
}

TEST_CASE("70 a bounded pool in any order keeps its capacity") {
  Executor pool({.core_threads = 1, .queue_capacity = 2, .queue_order = QueueOrder::any});
  const Blocker blocker(pool);
  pool.post(nothing);
  pool.post(nothing);
  CHECK_FALSE(pool.try_post(nothing));
}

}  // namespace
}  // namespace poolstat::test
