// The rows that are measured against other pools.
#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>

#include "pools.hpp"

namespace poolstat::bench {
namespace {

constexpr int rounds = 9;
constexpr int tasks = 1 << 19;

// The whole work of a tiny task is to count itself here. The clock stops when the last has run.
class alignas(64) Countdown {
 public:
  explicit Countdown(int count) : left_(count) {}
  void count() {
    if (--left_ != 0) return;
    const std::lock_guard lock(mutex_);
    is_done_ = true;
    done_.notify_one();
  }
  void wait() {
    std::unique_lock lock(mutex_);
    done_.wait(lock, [this] { return is_done_; });
  }

 private:
  std::atomic<int> left_;
  std::mutex mutex_;
  std::condition_variable done_;
  bool is_done_ = false;
};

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

void race(const Table& table, const std::string& row, double target, const std::vector<Contender>& contenders) {
  if (!table.wants(row)) return;
  const std::vector<Figure> figures = compare(contenders, rounds);
  const Figure& fastest = *std::ranges::min_element(figures.begin() + 1, figures.end(), {}, &Figure::median);
  const double ratio = fastest.median / figures[0].median;
  Table::print(row, fixed(ratio, 2) + "x " + fastest.name, fixed(target, 1) + "x the fastest peer", ratio >= target,
               figures);
}

}  // namespace

void measure_throughput(const Table& table) {
  race(table, "post, 1 producer, 1 worker", 3, all_pools(1, posts_from(1)));
  race(table, "post, 1 producer, 2 workers", 3, all_pools(2, posts_from(1)));
  race(table, "post, 1 producer, 8 workers", 3, all_pools(8, posts_from(1)));
  race(table, "post, 4 producers, 2 workers", 2, all_pools(2, posts_from(4)));
  race(table, "tasks that post tasks, 2 workers", 1.5, all_pools(2, tree_of_tasks));
  race(table, "bounded at 1,024, 1 worker", 1, all_pools<OurBoundedPool>(1, posts_from(1)));
  race(table, "bounded at 1,024, 2 workers", 1, all_pools<OurBoundedPool>(2, posts_from(1)));
  race(table, "submit and get, 1 worker", 2, all_pools(1, batches_of_futures));
  race(table, "submit and get, 2 workers", 2, all_pools(2, batches_of_futures));

  if (const std::string row = "waking an idle worker"; table.wants(row)) {
    const std::vector<Figure> figures =
        compare({contender<OurPool>(1, wake_ups), contender<AsioPool>(1, wake_ups)}, 2 * rounds - 1);
    Table::print(row, fixed(figures[0].median / figures[1].median, 2) + " of asio's time", "level, within the spread",
                 figures[0].low <= figures[1].high, figures);
  }
}

}  // namespace poolstat::bench
