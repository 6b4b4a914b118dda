// The rows about groups, loops, continuations and coroutines.
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_group.h>

#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/use_awaitable.hpp>
#include <poolstat/coroutine.hpp>
#include <poolstat/task_group.hpp>
#include <random>

#include "countdown.hpp"
#include "pools.hpp"

#ifdef HAS_FOLLY
#include <folly/futures/Future.h>
#endif

namespace poolstat::bench {
namespace {

constexpr std::size_t workers = 2;

// Takes about a nanosecond for each step.
[[gnu::noinline]] void compute(int steps) {
  std::uint64_t value = 1;
  for (int step = 0; step < steps; ++step) {
    value = value * 6'364'136'223'846'793'005U + 1;
    asm volatile("" : "+r"(value));
  }
}

double time_of(int count, auto work) {
  const auto start = Clock::now();
  work();
  return nanoseconds_since(start) / count;
}

// `work` is given the pool, and runs as one of its tasks.
Contender in_our_pool(int count, auto work) {
  return {OurPool::name, [=] {
            Executor pool({.core_threads = workers, .queue_order = QueueOrder::any});
            pool.prestart();
            return time_of(count, [&] { pool.submit([&] { work(pool); }).get(); });
          }};
}

// The calling thread is one of the arena's two.
Contender in_arena(int count, auto work) {
  return {TbbPool::name, [=] {
            const tbb::global_control allowance(tbb::global_control::max_allowed_parallelism, workers);
            tbb::task_arena arena(workers);
            arena.initialize();
            return time_of(count, [&] { arena.execute(work); });
          }};
}

void our_groups(Executor& pool, int depth, int leaf_steps) {
  if (depth == 0) return compute(leaf_steps);
  TaskGroup group(pool, "half");
  for (int i = 0; i < 2; ++i) group.post([&] { our_groups(pool, depth - 1, leaf_steps); });
  group.wait();
}

void tbb_groups(int depth, int leaf_steps) {
  if (depth == 0) return compute(leaf_steps);
  tbb::task_group group;
  for (int i = 0; i < 2; ++i) group.run([&] { tbb_groups(depth - 1, leaf_steps); });
  group.wait();
}

std::vector<Contender> nested_groups(int depth, int leaf_steps) {
  const int tasks = (2 << depth) - 2;
  return {in_our_pool(tasks, [=](Executor& pool) { our_groups(pool, depth, leaf_steps); }),
          in_arena(tasks, [=] { tbb_groups(depth, leaf_steps); })};
}

// Most indices are light, one in a hundred is a thousand times heavier, and all grow heavier towards the end.
std::vector<Contender> uneven_loops() {
  constexpr int count = 200'000;
  const auto steps = std::make_shared<std::vector<int>>(count);
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): each run is to have the same work
  for (int i = 0; i < count; ++i) (*steps)[i] = (random() % 100 == 0 ? 1000 : 1) * (10 + 60 * i / count);
  const auto body = [steps](int i) { compute((*steps)[i]); };
  return {in_our_pool(count, [=](Executor& pool) { parallel_for(pool, "uneven", 0, count, body); }),
          in_arena(count, [=] { tbb::parallel_for(0, count, body); })};
}

// Each chain is built on a promise, which is then kept. Both halves are timed.
template <class Promise>
double time_chains(auto begin, auto extend, auto finish) {
  constexpr int chains = 100;
  constexpr int length = 2000;
  return time_of(chains * length, [&] {
    for (int chain = 0; chain < chains; ++chain) {
      Promise promise;
      auto future = begin(promise);
      for (int link = 0; link < length; ++link) future = extend(std::move(future));
      if (finish(promise, std::move(future)) != length) throw std::logic_error("a chain gave a wrong result");
    }
  });
}

[[maybe_unused]] double our_chains() {
  Executor pool({.core_threads = workers, .queue_order = QueueOrder::any});
  pool.prestart();
  return time_chains<Promise<int>>(
      [](Promise<int>& promise) { return promise.future(); },
      [&](Future<int> future) { return std::move(future).then(pool, "add", [](int sum) { return sum + 1; }); },
      [](Promise<int>& promise, Future<int> future) { return promise.set_value(0), future.get(); });
}

#ifdef HAS_FOLLY
double folly_chains() {
  folly::CPUThreadPoolExecutor pool(workers);
  return time_chains<folly::Promise<int>>(
      [&](folly::Promise<int>& promise) { return promise.getSemiFuture().via(&pool); },
      [](folly::Future<int> future) { return std::move(future).thenValue([](int sum) { return sum + 1; }); },
      [](folly::Promise<int>& promise, folly::Future<int> future) {
        return promise.setValue(0), std::move(future).get();
      });
}
#endif

Async<> our_hops(Executor& home, Executor& away, int round_trips, Countdown& countdown) {
  for (int trip = 0; trip < round_trips; ++trip) {
    co_await resume_on(away);
    co_await resume_on(home);
  }
  countdown.count();
}

asio::awaitable<void> asio_hops(asio::thread_pool& home, asio::thread_pool& away, int round_trips,
                                Countdown& countdown) {
  for (int trip = 0; trip < round_trips; ++trip) {
    co_await asio::post(asio::bind_executor(away, asio::use_awaitable));
    co_await asio::post(asio::bind_executor(home, asio::use_awaitable));
  }
  countdown.count();
}

// Each of the two pools has one thread.
std::vector<Contender> hopping(int coroutines, int round_trips) {
  const auto time_hops = [=](auto spawn) {
    Countdown countdown(coroutines);
    return time_of(2 * coroutines * round_trips, [&] {
      for (int i = 0; i < coroutines; ++i) spawn(countdown);
      countdown.wait();
    });
  };
  const auto ours = [=] {
    Executor away({.core_threads = 1});
    Executor home({.core_threads = 1});
    away.prestart();
    home.prestart();
    return time_hops([&](Countdown& countdown) { home.spawn("hop", our_hops(home, away, round_trips, countdown)); });
  };
  const auto asios = [=] {
    asio::thread_pool away(1);
    asio::thread_pool home(1);
    const double time = time_hops([&](Countdown& countdown) {
      asio::co_spawn(home, asio_hops(home, away, round_trips, countdown), asio::detached);
    });
    home.join();
    return time;
  };
  return {{OurPool::name, ours}, {AsioPool::name, asios}};
}

}  // namespace

void measure_async(const Table& table) {
  constexpr double level = 0.95;
  table.race("nested groups, empty leaves", level, nested_groups(17, 0));
  table.race("nested groups, 1 us leaves", level, nested_groups(15, 1000));
  table.race("nested groups, 10 us leaves", level, nested_groups(13, 10'000));
  table.race("parallel_for, uneven work", level, uneven_loops());
#ifdef HAS_FOLLY
  table.race("chain of then", 2, {{OurPool::name, our_chains}, {FollyPool::name, folly_chains}});
#endif
  table.race("hops between pools, 1 coroutine", 2, hopping(1, 3000));
  table.race("hops between pools, 1,000 coroutines", 2, hopping(1000, 100));
}

}  // namespace poolstat::bench
