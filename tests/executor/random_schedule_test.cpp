// Seeded mixtures of every kind of asynchronous work, with cancellations and shutdowns at random moments. The seed
// chooses the work and the pauses; the kernel still chooses the interleaving. POOLSTAT_SEEDS runs more of them.
#include <cstdlib>
#include <poolstat/context.hpp>
#include <poolstat/coroutine.hpp>
#include <poolstat/serial_queue.hpp>
#include <poolstat/task_group.hpp>
#include <random>
#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

const ContextKey<unsigned> seed_key("seed");

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) { engine_.discard(2); }
  unsigned below(unsigned limit) { return static_cast<unsigned>(engine_() >> 8U) % limit; }
  unsigned seed() { return static_cast<unsigned>(engine_()); }
  void pause() {
    const unsigned choice = below(16);
    if (choice == 0) std::this_thread::sleep_for(std::chrono::microseconds(below(200)));
    if (choice < 4) std::this_thread::yield();
  }

 private:
  std::minstd_rand engine_;
};

ExecutorOptions random_options(Dice& dice) {
  constexpr std::array orders{QueueOrder::fifo, QueueOrder::priority, QueueOrder::any, QueueOrder::any};
  return {.core_threads = 1 + dice.below(3),
          .queue_capacity = dice.below(4) == 0 ? 4 : unbounded,
          .queue_order = orders[dice.below(4)],
          .on_rejection = dice.below(2) == 0 ? RejectionPolicy::abort() : RejectionPolicy::discard_oldest(),
          .keep_alive = 100us,
          .core_threads_time_out = dice.below(3) == 0,
          .follow_ups_during_drain = dice.below(2) == 0,
          .hooks = {.on_error = [](const TaskInfo&, const std::exception_ptr&) {}}};
}

class Mixture {
 public:
  explicit Mixture(Dice& dice) : pools{Executor(random_options(dice)), Executor(random_options(dice))} {}

  // Returns a future for some work, which may itself start more. A refusal gives a future that has failed.
  Future<void> start(unsigned seed, int depth) {
    try {
      return try_to_start(seed, depth);
    } catch (const Rejected&) {
      return Promise<void>().future();
    }
  }

  void keep_promises() {
    std::unique_lock lock(mutex_);
    std::vector<Promise<void>> promises = std::exchange(promises_, {});
    lock.unlock();
    for (std::size_t i = 0; i < promises.size(); i += 2) promises[i].set_value();  // the others are dropped
  }

  const std::shared_ptr<int> token = std::make_shared<int>();  // each callable and frame holds a copy
  std::atomic<int> outcomes_due = 0, faults = 0;

 private:
  TaskOptions random_task_options(Dice& dice) {
    constexpr std::array policies{OnShutdown::drain, OnShutdown::drain, OnShutdown::stop, OnShutdown::protect};
    if (dice.below(3) != 0) return {.name = "plain"};
    ++outcomes_due;
    return {.name = "with options", .on_shutdown = policies[dice.below(4)], .on_outcome = [this](Outcome) {
              --outcomes_due;
            }};
  }

  auto leaf(unsigned seed) {
    return [seed, held = token] {
      Dice dice(seed);
      dice.pause();
      if (dice.below(12) == 0) fail();
      this_task::throw_if_stopped();
    };
  }

  Async<> coroutine(unsigned seed, int depth, [[maybe_unused]] std::shared_ptr<int> held) {
    Dice dice(seed);
    const ContextScope scope(seed_key, seed);
    const StopToken stop = dice.below(2) == 0 ? this_task::stop_token() : StopToken();
    for (unsigned steps = dice.below(4); steps > 0; --steps) {
      const unsigned choice = dice.below(depth > 0 ? 4 : 2);
      if (choice == 0) co_await resume_after(std::chrono::microseconds(dice.below(300)));
      if (choice == 1) co_await resume_on(pools[dice.below(2)]);
      if (choice == 2) co_await start(dice.seed(), depth - 1);
      if (choice == 3) co_await coroutine(dice.seed(), depth - 1, token);
      if (*this_task::context(seed_key) != seed) ++faults;
      stop.throw_if_stopped();
    }
  }

  void run_group(Executor& pool, unsigned seed, int depth) {
    Dice dice(seed);
    std::atomic<int> running = 0;
    try {
      TaskGroup group(pool);
      for (unsigned children = dice.below(5); children > 0; --children) {
        group.post([&, child = dice.seed()] {
          ++running;
          const std::shared_ptr<void> at_end(nullptr, [&](void*) { --running; });
          depth > 0 ? run_group(pool, child, depth - 1) : leaf(child)();
        });
      }
      group.wait();
    } catch (...) {
      faults += running;
      throw;
    }
  }

  Future<void> try_to_start(unsigned seed, int depth) {
    Dice dice(seed);
    Executor& pool = pools[dice.below(2)];
    const auto inner = [&] { return start(dice.seed(), depth - 1); };
    switch (dice.below(depth > 0 ? 10 : 5)) {
      case 0: return pool.submit(random_task_options(dice), leaf(dice.seed()));
      case 1: return pool.spawn(random_task_options(dice), coroutine(dice.seed(), depth, token));
      case 2: return pool.submit([this, &pool, child = dice.seed()] { run_group(pool, child, 1); });
      case 3:
        return serial.submit(random_task_options(dice), [this, work = leaf(dice.seed())] {
          ++unguarded_;  // ThreadSanitizer sees it if two run at once
          work();
        });
      case 4: {
        const std::lock_guard lock(mutex_);
        return promises_.emplace_back().future();
      }
      case 5: return inner().then(pool, random_task_options(dice), leaf(dice.seed()));
      case 6: return inner().then(pool, [this, depth, next = dice.seed()] { return start(next, depth - 1); });
      case 7: return inner().recover(pool, [held = token](const std::exception_ptr&) {});
      case 8: return when_all(inner(), inner()).then(pool, [](auto) {});
      default: return when_any(inner(), inner()).then(pool, [](auto) {});
    }
  }

  std::mutex mutex_;
  std::vector<Promise<void>> promises_;
  int unguarded_ = 0;

 public:
  std::array<Executor, 2> pools;
  SerialQueue serial{pools[0]};
};

void end_pool(Executor& pool, Dice& dice) {
  dice.pause();
  const unsigned choice = dice.below(3);
  if (choice == 0) pool.shutdown();
  if (choice == 1) pool.shutdown_now().dismiss();
  if (choice == 2) pool.close({.drain = std::chrono::microseconds(dice.below(500)), .cancel = 0s}).unfinished.dismiss();
}

void run_mixture(unsigned seed) {
  CAPTURE(seed);
  Dice dice(seed);
  Mixture mixture(dice);
  std::vector<Future<void>> futures;
  futures.reserve(40);
  for (int i = 0; i < 30; ++i) futures.push_back(mixture.start(dice.seed(), 3));
  {
    const std::jthread canceller([&futures, own = Dice(dice.seed())]() mutable {
      for (int i = 0; i < 8; ++i) own.pause(), futures[own.below(30)].cancel();
    });
    const std::jthread closer([&mixture, own = Dice(dice.seed())]() mutable {
      std::this_thread::sleep_for(std::chrono::microseconds(own.below(2000)));
      if (own.below(3) == 0) mixture.serial.close({.drain = 0s, .cancel = 0s}).unfinished.dismiss();
      for (Executor& pool : mixture.pools) end_pool(pool, own);
    });
    for (int i = 0; i < 10; ++i) {
      dice.pause();
      mixture.keep_promises();
      static_cast<void>(mixture.start(dice.seed(), 2));
      for (const Executor& pool : mixture.pools) REQUIRE(pool.ledger().balanced);
    }
  }
  REQUIRE(eventually([&] {
    mixture.keep_promises();
    return std::ranges::all_of(mixture.pools, [](Executor& pool) { return pool.await_termination(1ms); });
  }));
  for (Executor& pool : mixture.pools) pool.shutdown_now().dismiss();  // tasks that skipped the drain
  mixture.keep_promises();

  for (const Future<void>& future : futures) REQUIRE(future.is_ready());
  for (const Executor& pool : mixture.pools) {
    const Ledger ledger = pool.ledger();
    REQUIRE(adds_up(ledger));
    REQUIRE(ledger.completed == ledger.submitted);
    REQUIRE(ledger.abandoned == 0);
  }
  REQUIRE(mixture.faults == 0);
  REQUIRE(mixture.outcomes_due == 0);
  REQUIRE(mixture.token.use_count() == 1);
}

TEST_CASE("71 under random cancellations and shutdowns each task has one outcome, and each future resolves") {
  const char* wanted = std::getenv("POOLSTAT_SEEDS");
  const unsigned long seeds = wanted != nullptr ? std::stoul(wanted) : is_sanitized ? 100 : 500;
  for (unsigned seed = 1; seed <= seeds; ++seed) run_mixture(seed);
}

}  // namespace
}  // namespace poolstat::test
