// The rows that are measured against other pools.
#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>

#include "countdown.hpp"
#include "pools.hpp"

namespace poolstat::bench {
namespace {

constexpr int tasks = 1 << 19;

auto posts_from(int producers) {
  return [producers](auto& pool) {
    Countdown countdown(tasks);
    const auto produce = [&] {
      for (int i = 0; i < tasks / producers; ++i) pool.post([&countdown] { countdown.count(); });
    };
    const auto start = Clock::now();
    std::vector<std::jthread> others(static_cast<std::size_t>(producers) - 1);
    for (std::jthread& other : others) other = std::jthread(produce);
    produce();
    countdown.wait();
    return nanoseconds_since(start) / tasks;
  };
}

template <class Pool>
struct Branch {
  Pool* pool;
  Countdown* countdown;
  int size;  // of the tree from here down
  void operator()() const {
    for (int i = 0; i < 2 && size > 1; ++i) pool->post(Branch{pool, countdown, size / 2});
    countdown->count();
  }
};

constexpr auto tree_of_tasks = []<class Pool>(Pool& pool) {
  Countdown countdown(tasks - 1);
  const auto start = Clock::now();
  pool.post(Branch<Pool>{&pool, &countdown, tasks - 1});
  countdown.wait();
  return nanoseconds_since(start) / (tasks - 1);
};

constexpr auto batches_of_futures = [](auto& pool) {
  constexpr int batch = 1000;
  constexpr int batches = 200;
  const auto task_for = [](int i) { return [i] { return i; }; };
  std::vector<decltype(pool.submit(task_for(0)))> futures(batch);
  long sum = 0;
  const auto start = Clock::now();
  for (int round = 0; round < batches; ++round) {
    for (int i = 0; i < batch; ++i) futures[i] = pool.submit(task_for(i));
    for (auto& future : futures) sum += std::exchange(future, {}).get();
  }
  if (sum != long{batches} * batch * (batch - 1) / 2) throw std::logic_error("a future gave a wrong result");
  return nanoseconds_since(start) / (batch * batches);
};

constexpr auto wake_ups = [](auto& pool) {
  std::vector<double> samples(200);
  for (double& sample : samples) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));  // long enough for the worker to fall asleep
    Countdown countdown(1);
    const auto start = Clock::now();
    pool.post([&] {
      sample = nanoseconds_since(start);
      countdown.count();
    });
    countdown.wait();
  }
  return summarise("", samples).median;
};

}  // namespace

void measure_throughput(const Table& table) {
  table.race("post, 1 producer, 1 worker", 3, all_pools(1, posts_from(1)));
  table.race("post, 1 producer, 2 workers", 3, all_pools(2, posts_from(1)));
  table.race("post, 1 producer, 8 workers", 3, all_pools(8, posts_from(1)));
  table.race("post, 4 producers, 2 workers", 2, all_pools(2, posts_from(4)));
  table.race("tasks that post tasks, 2 workers", 1, all_pools(2, tree_of_tasks));
  table.race("tasks that post tasks, any order", 1.5, all_pools<OurUnorderedPool, TbbGroupPool>(2, tree_of_tasks));
  table.race("post, any order, 2 workers", 1, all_pools<OurUnorderedPool>(2, posts_from(1)));
  table.race("bounded at 1,024, 1 worker", 1, all_pools<OurBoundedPool>(1, posts_from(1)));
  table.race("bounded at 1,024, 2 workers", 1, all_pools<OurBoundedPool>(2, posts_from(1)));
  table.race("submit and get, 1 worker", 2, all_pools(1, batches_of_futures));
  table.race("submit and get, 2 workers", 2, all_pools(2, batches_of_futures));

  if (const std::string row = "waking an idle worker"; table.wants(row)) {
    const std::vector<Figure> figures =
        compare({contender<OurPool>(1, wake_ups), contender<AsioPool>(1, wake_ups)}, 2 * Table::rounds - 1);
    Table::print(row, fixed(figures[0].median / figures[1].median, 2) + " of asio's time", "level, within the spread",
                 figures[0].low <= figures[1].high, figures);
  }
}

}  // namespace poolstat::bench
