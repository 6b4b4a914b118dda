// Counts how far a pool's workers share cache lines, which two cores cannot show by timing. The library is linked in a
// build that reports each of its stores to count_store(). docs/performance.md gives the method.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <poolstat/coroutine.hpp>
#include <poolstat/task_group.hpp>
#include <thread>

#include "store_counts.hpp"

namespace poolstat::bench {
namespace {

constexpr std::size_t workers = 32;
constexpr int depth = 17;

// Gives up the processor now and then, so that all the workers take part however few cores there are.
void work() {
  thread_local unsigned calls = 0;
  if (++calls % 64 == 0) std::this_thread::yield();
}

void post_tree(Executor& pool, int levels) {
  pool.post("branch", [&pool, levels] {
    work();
    for (int i = 0; i < 2 && levels > 0; ++i) post_tree(pool, levels - 1);
  });
}

void nest_groups(Executor& pool, int levels) {
  work();
  TaskGroup group(pool, "half");
  for (int i = 0; i < 2 && levels > 0; ++i) group.post([&] { nest_groups(pool, levels - 1); });
  group.wait();
}

Async<> spawn_tree(Executor& pool, int levels) {
  work();
  if (levels == 0) co_return;
  Future<void> left = pool.spawn("branch", spawn_tree(pool, levels - 1));
  Future<void> right = pool.spawn("branch", spawn_tree(pool, levels - 1)).then(pool, "after", work);
  co_await when_all(std::move(left), std::move(right));
}

void measure(const char* row, void (*start)(Executor&)) {
  std::printf("%-32s", row);
  for (const QueueOrder order : {QueueOrder::fifo, QueueOrder::any}) {
    Executor pool({.core_threads = workers, .queue_order = order});
    pool.prestart();
    begin_counting_stores();
    start(pool);
    for (Ledger ledger = pool.ledger(); ledger.completed != ledger.submitted; ledger = pool.ledger()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    const SharedLine line = end_counting_stores();
    std::printf("%10.4f (%2zu threads)",
                static_cast<double>(line.stores) / static_cast<double>(pool.ledger().completed), line.writers);
  }
  std::printf("\n");
}

}  // namespace
}  // namespace poolstat::bench

int main() {
  using namespace poolstat;
  using namespace poolstat::bench;
  std::printf("\nStores for each task to the most shared cache line, by all but its main writer, with %zu workers.\n",
              workers);
  std::printf("%-32s%23s%23s\n", "", "QueueOrder::fifo", "QueueOrder::any");
  measure("tasks that post tasks", [](Executor& pool) { post_tree(pool, depth); });
  measure("nested groups", [](Executor& pool) { pool.post([&pool] { nest_groups(pool, depth); }); });
  measure("coroutines, then and when_all", [](Executor& pool) { pool.spawn(spawn_tree(pool, depth - 1)); });
  measure("posts from one other thread", [](Executor& pool) {
    for (int i = 0; i < 2 << depth; ++i) pool.post(work);
  });
}
