// The executor under races, and what it costs in memory.
#include <unistd.h>

#include <array>
#include <deque>
#include <random>
#include <thread>

#include "record/kernel_text.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  unsigned roll(unsigned sides) { return engine_() % sides; }

 private:
  std::mt19937 engine_;
};

struct Fate {
  std::atomic<int> runs = 0, outcomes = 0;
  std::atomic<Outcome> outcome{};
  Future<void> future;
};

RejectionPolicy any_policy(Dice& dice) {
  switch (dice.roll(6)) {
    case 0: return RejectionPolicy::caller_runs();
    case 1: return RejectionPolicy::discard();
    case 2: return RejectionPolicy::discard_oldest();
    case 3: return RejectionPolicy::block(200us);
    case 4: return RejectionPolicy::handler([](Task task, RejectReason) { task.dismiss(); });
    default: return RejectionPolicy::abort();
  }
}

PoolSettings any_settings(Dice& dice) {
  const std::size_t core = dice.roll(3);
  return {core, core + 1 + dice.roll(2), dice.roll(3) == 0 ? unbounded : dice.roll(5), 50us * dice.roll(3)};
}

void submit_any(Executor& pool, Fate& fate, Dice& dice) {
  TaskOptions options{.priority = static_cast<int>(dice.roll(3)), .on_shutdown = static_cast<OnShutdown>(dice.roll(4))};
  options.on_outcome = [&fate](Outcome outcome) { fate.outcome = outcome, ++fate.outcomes; };
  if (dice.roll(8) == 0) options.queue_limit = options.run_limit = 50us, options.cancel_when_overdue = true;
  const auto body = [&fate, kind = dice.roll(8)](const StopToken& token) {
    ++fate.runs;
    if (kind == 0) fail();
    if (kind == 1) this_task::sleep_for(100us);
    if (kind == 2) token.throw_if_stopped();
  };
  static_cast<void>(rejection_of([&] {
    switch (dice.roll(6)) {
      case 0: return pool.post(options, body);
      case 1: return static_cast<void>(pool.try_post(options, body));
      case 2: return static_cast<void>(pool.post_after(40us * dice.roll(4), options, body));
      default: fate.future = pool.submit(options, body);
    }
  }));
}

// Returns the number of live ledger checks that failed.
int play(Executor& pool, std::deque<Fate>& fates, Dice dice, bool ends_the_pool) {
  int imbalances = 0;
  const unsigned last_calm_step = 30 + dice.roll(50);
  for (unsigned step = 0; step < 80; ++step) {
    submit_any(pool, fates.emplace_back(), dice);
    const unsigned action = dice.roll(16);
    if (action < 4) fates[fates.size() - 1 - dice.roll(std::min(step + 1, 4U))].future.cancel();
    if (action == 4) static_cast<void>(pool.reconfigure(any_settings(dice)));
    if (action == 5) pool.set_rejection_policy(any_policy(dice));
    if (action == 6) imbalances += pool.ledger().balanced ? 0 : 1;
    if (action == 7) std::this_thread::yield();
    if (!ends_the_pool || step < last_calm_step) continue;
    if (action == 8 || action == 9) pool.shutdown();
    if (action == 10) pool.shutdown_now().dismiss();
  }
  return imbalances;
}

TEST_CASE("whatever races with whatever every task has one outcome and the ledger balances") {
  for (unsigned seed = 1; seed <= (is_sanitized ? 50 : 400); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    std::array<std::deque<Fate>, 3> fates;
    std::atomic<int> imbalances = 0;
    Executor pool({.core_threads = 1,
                   .queue_order = static_cast<QueueOrder>(dice.roll(2)),
                   .on_rejection = any_policy(dice),
                   .hooks = {.on_error = [](auto&&...) {}, .on_overdue = [](auto&&...) {}}});
    REQUIRE(pool.reconfigure(any_settings(dice)));
    {
      std::array<std::jthread, 3> players;
      for (unsigned i = 0; i < players.size(); ++i) {
        players[i] = std::jthread([&, i] { imbalances += play(pool, fates[i], Dice(seed * 3 + i), i != 0); });
      }
    }
    CloseResult result = pool.close({.drain = patience});
    REQUIRE(result.terminated);
    result.unfinished.dismiss();

    std::array<std::uint64_t, 7> told{};
    int wrong = 0;
    for (const std::deque<Fate>& of_player : fates) {
      for (const Fate& fate : of_player) {
        const int due_runs = fate.outcome <= Outcome::interrupted ? 1 : 0;
        wrong += fate.outcomes != 1 || fate.runs != due_runs || (fate.future.valid() && !fate.future.is_ready());
        ++told.at(static_cast<std::size_t>(fate.outcome.load()));
      }
    }
    const Ledger ledger = pool.ledger();
    REQUIRE((wrong == 0 && imbalances == 0 && adds_up(ledger) && ledger.completed == ledger.submitted));
    REQUIRE(told == std::array{ledger.succeeded, ledger.failed, ledger.interrupted, ledger.cancelled, ledger.discarded,
                               ledger.returned, ledger.rejected});
  }
}

TEST_CASE("a pool opens and closes 100000 times without a lost wake-up") {
  // A sanitizer takes about a millisecond to start a thread.
  const int rounds = is_sanitized ? 1000 : 100'000;
  std::atomic<int> completed = 0;
  const auto open_and_close = [&] {
    for (int round = 0; round < rounds / 4; ++round) {
      Executor pool({.core_threads = round % 8 == 0 ? 2 : 1});
      pool.post(nothing);
      if (pool.submit(nothing).wait_for(patience) != std::future_status::ready) return;
      if (round % 2 == 0) pool.post(nothing);
      if (!pool.close({.drain = patience, .cancel = 0s}).terminated) return;
      ++completed;
    }
  };
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) thread = std::jthread(open_and_close);
  }
  CHECK(completed == rounds);
}

TEST_CASE("no worker falls asleep in a closing pool when two race for its last task") {
  for (int round = 0; round < (is_sanitized ? 200 : 5000); ++round) {
    std::atomic<int> draining = 0;
    std::atomic<bool> is_posting = false;
    Executor pool({.core_threads = 2, .follow_ups_during_drain = true});
    const auto meet_in_the_drain = [&] {
      while (pool.state() == PoolState::running) std::this_thread::yield();
      for (++draining; draining < 2;) std::this_thread::yield();
    };
    pool.post([&] {
      meet_in_the_drain();
      is_posting = true;
      pool.post(nothing);
    });
    pool.post([&] {
      meet_in_the_drain();
      for (int spins = 0; !is_posting; ++spins) {
        if (spins > 10'000) std::this_thread::yield();
      }
    });
    REQUIRE(pool.close({.drain = patience, .cancel = patience}).drain_time < patience);
  }
}

TEST_CASE("blocked submitters and sleeping workers miss no wake-up") {
  std::atomic<int> ran = 0;
  Executor pool(
      {.core_threads = 2, .queue_capacity = GENERATE(0U, 2U), .on_rejection = RejectionPolicy::block(patience)});
  {
    std::array<std::jthread, 3> submitters;
    for (std::jthread& submitter : submitters) {
      submitter = std::jthread([&] {
        for (int i = 0; i < 3000; ++i) pool.post([&] { ++ran; });
      });
    }
  }
  CHECK(eventually([&] { return ran == 9000; }));
}

// The sanitizers bring their own allocator and multiply the memory.
#ifndef POOLSTAT_SANITIZED

std::ptrdiff_t resident_bytes() {
  const std::string rollup = record::kernel_text("/proc/self/smaps_rollup");
  return std::stol(rollup.substr(rollup.find("Rss:") + 4)) * 1024;
}

TEST_CASE("posting a callable of up to 48 bytes allocates nothing") {
  Executor pool({.core_threads = 1});
  std::atomic<int> ran = 0;
  const auto allocations_for = [&](int count, const auto& task) {
    return count_allocations([&] {
      for (int i = 0; i < count; ++i) {
        const int target = ran + 1;
        pool.post("small", task);
        while (ran != target) std::this_thread::yield();
      }
    });
  };
  const auto small = [&ran, owner = std::make_shared<int>(), padding = std::array<char, 24>()](const StopToken&) {
    ran += 1 + padding[0];
  };
  static_assert(sizeof small == 48);
  CHECK(allocations_for(2, small) > 0);  // the thread, the name and the stop state
  CHECK(allocations_for(2000, small) == 0);
  const auto large = [&ran, padding = std::array<char, 48>()] { ran += 1 + padding[0]; };
  CHECK(allocations_for(10, large) == 10);
}

TEST_CASE("an idle pool of eight adds under 1 MiB") {
  const std::ptrdiff_t before = resident_bytes();
  Executor pool({.core_threads = 8});
  const Gate gate;
  for (int i = 0; i < 8; ++i) pool.post(gate);
  gate.wait_for_arrivals(8);
  gate.open();
  CHECK(resident_bytes() - before < 1 << 20);
}

TEST_CASE("a queued task takes under 100 bytes and the drain gives them back") {
  constexpr std::ptrdiff_t tasks = 1'000'000;
  Executor pool({.core_threads = 1});
  const Blocker blocker(pool);
  const std::ptrdiff_t before = resident_bytes();
  for (std::ptrdiff_t i = 0; i < tasks; ++i) pool.post(nothing);
  CHECK(resident_bytes() - before < tasks * 100);
  blocker.release();
  CHECK(eventually([&] { return resident_bytes() - before < 1 << 20; }));
}

TEST_CASE("posting and cancelling behind a stuck worker does not grow the queue") {
  Executor pool({.core_threads = 1});
  const Blocker blocker(pool);
  pool.post(nothing);
  const std::ptrdiff_t before = resident_bytes();
  for (int i = 0; i < 100'000; ++i) pool.submit(nothing).cancel();
  CHECK(resident_bytes() - before < 2 << 20);
}

#endif

}  // namespace
}  // namespace poolstat::test
