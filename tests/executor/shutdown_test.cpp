// Shutdown. The numbers are those of the statements in docs/executor.md.
#include <unistd.h>

#include <cstdlib>
#include <system_error>
#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

using record::EventKind;

std::string states_in_history() {
  Log log;
  for (const record::Event& event : only(EventKind::state_changed, Onlooker().events())) {
    log.add(std::to_string(static_cast<int>(*event.state)));
  }
  return log.text();
}

TEST_CASE("18 states only move forward") {
  Executor pool;
  const Blocker blocker(pool);
  CHECK(pool.state() == PoolState::running);
  pool.shutdown();
  CHECK(pool.state() == PoolState::shutdown);
  pool.shutdown_now().dismiss();
  pool.shutdown();
  CHECK(pool.state() == PoolState::stop);
  blocker.release();
  drain(pool);
  pool.shutdown_now().dismiss();
  CHECK(pool.state() == PoolState::terminated);
  CHECK(states_in_history().ends_with("1 2 3 4"));
}

TEST_CASE("19 shutdown interrupts nothing and runs the queue and rejects the rest") {
  Executor pool({.core_threads = 1});
  const Gate gate;
  Future<bool> was_stopped = pool.submit([gate] { return gate(), this_task::stop_requested(); });
  Future<std::optional<RejectReason>> follow_up =
      pool.submit([&] { return rejection_of([&] { pool.post(nothing); }); });
  pool.shutdown();
  CHECK(rejection_of([&] { pool.post(nothing); }) == RejectReason::shut_down);
  gate.open();
  CHECK_FALSE(was_stopped.get());
  CHECK(follow_up.get() == RejectReason::shut_down);
}

TEST_CASE("19 by option a pool's own tasks may post during the drain") {
  Log log;
  Executor other({.name = "other"});
  Executor pool({.name = "draining", .core_threads = 2, .follow_ups_during_drain = true});
  const Gate gate;
  pool.post([&] { gate(), pool.post(log.task("follow-up")); });
  pool.shutdown();
  CHECK_THROWS_AS(pool.post(nothing), Rejected);
  CHECK_THROWS_AS(other.submit([&] { pool.post("late", nothing); }).get(), Rejected);
  gate.open();
  drain(pool);
  CHECK(log.text() == "follow-up");

  const std::vector<record::LateFeeder> feeders = Onlooker().pool("draining").late_feeders;
  REQUIRE(feeders.size() == 1);
  CHECK((feeders[0].from == Onlooker().pool("other").id && feeders[0].tasks.name == "late"));
}

TEST_CASE("20 shutdown_now stops the running tasks and hands back the rest in order") {
  Executor pool({.core_threads = 2});
  const Site site = Site::current();
  for (const char* name : {"a", "b", "c", "d", "e"}) pool.post(name, sleep_until_stopped, site);
  Unfinished left = pool.shutdown_now();
  CHECK(names_of(left.queued) == "c d e");
  REQUIRE(left.running.size() == 2);
  CHECK((left.running[0].name == "a" && left.running[1].site.line() == site.line() && left.running[0].age > 0s));
  REQUIRE(pool.await_termination(patience));
  CHECK((pool.ledger().interrupted == 2 && pool.ledger().returned == 3));
  left.dismiss();
}

TEST_CASE("21 a submission that races with shutdown has exactly one fate") {
  for (int round = 0; round < 200; ++round) {
    std::atomic<std::size_t> ran = 0;
    std::atomic<std::size_t> accepted = 0;
    Executor pool({.core_threads = 2});
    std::thread submitter([&] {
      while (accepted < 2000 && pool.try_post([&] { ++ran; })) ++accepted;
    });
    while (accepted < static_cast<std::size_t>(round)) std::this_thread::yield();
    if (round % 2 == 0) pool.shutdown();
    Unfinished left = round % 4 == 0 ? Unfinished() : pool.shutdown_now();
    submitter.join();
    drain(pool);
    REQUIRE(ran + left.queued.size() == accepted);
    left.dismiss();
  }
}

TEST_CASE("22 a handed-back task takes its future and its callback wherever it goes") {
  Log log;
  std::vector<Future<int>> futures;
  Unfinished left;
  {
    Executor pool({.name = "gone", .core_threads = 1});
    const Blocker blocker(pool);
    for (int i = 0; i < 4; ++i) {
      futures.push_back(
          pool.submit({.name = "invoice", .on_outcome = log.outcome(), .job = Job{"bill"}}, [i] { return i; }));
    }
    left = pool.shutdown_now();
  }
  CHECK((log.text().empty() && !futures[0].is_ready() && left.queued[0].job()->type == "bill"));

  left.queued[0]();
  CHECK(futures[0].get() == 0);
  CHECK_THROWS_AS(left.queued[0](), std::logic_error);

  Executor closed;
  closed.shutdown();
  CHECK_THROWS_AS(closed.post(std::move(left.queued[1])), Rejected);
  Executor().post(std::move(left.queued[1]));
  CHECK(futures[1].get() == 1);

  left.queued[2].dismiss();
  CHECK(Onlooker().pool("gone").ledger.abandoned == 0);
  left.queued.clear();
  CHECK_THROWS_AS(futures[2].get(), Cancelled);
  CHECK_THROWS_AS(futures[3].get(), Cancelled);
  CHECK(log.text() == "succeeded succeeded returned returned");

  const record::Pool gone = Onlooker().pool("gone");
  CHECK((gone.destroyed && gone.ledger.returned == 4 && gone.ledger.abandoned == 1 && gone.ledger.balanced));
  CHECK(gone.abandoned.at(0).name == "invoice");
}

TEST_CASE("22 a handed-back task with no future throws to whoever runs it") {
  Executor pool({.core_threads = 1});
  const Blocker blocker(pool);
  pool.post(fail);
  CHECK(error_of([&] { pool.shutdown_now().queued.at(0)(); }) == "boom");
}

TEST_CASE("23 both shutdowns may be repeated from any thread") {
  Executor pool;
  pool.submit([&] {
        for (int i = 0; i < 2; ++i) pool.shutdown(), pool.shutdown_now().dismiss();
      })
      .get();
  pool.shutdown();
  CHECK(pool.await_termination(patience));
}

TEST_CASE("23 an empty pool terminates before the call returns") {
  const bool has_workers = GENERATE(false, true);
  const bool at_once = GENERATE(false, true);
  Executor pool;
  if (has_workers) pool.submit(nothing).get();
  at_once ? pool.shutdown_now().dismiss() : pool.shutdown();
  CHECK(pool.state() == PoolState::terminated);
}

TEST_CASE("24 skip and stop tasks are kept to be handed back and protect is never stopped") {
  Executor pool({.core_threads = 2});
  const Gate gate;
  Future<void> loop = pool.submit({.on_shutdown = OnShutdown::stop}, sleep_until_stopped);
  Future<bool> payment =
      pool.submit({.on_shutdown = OnShutdown::protect}, [gate] { return gate(), this_task::stop_requested(); });
  pool.post({.name = "skip", .on_shutdown = OnShutdown::skip}, nothing);
  pool.post("drain", gate);
  pool.post("queued", nothing);
  pool.post({.name = "stop", .on_shutdown = OnShutdown::stop}, nothing);
  pool.shutdown();
  CHECK_THROWS_AS(loop.get(), Cancelled);
  gate.wait_for_arrivals(2);
  Unfinished left = pool.shutdown_now();
  CHECK(names_of(left.queued) == "skip queued stop");
  gate.open();
  CHECK_FALSE(payment.get());
  left.dismiss();
}

TEST_CASE("24 a skipped task that nobody takes back is cancelled") {
  Log log;
  {
    Executor pool({.core_threads = 1});
    const Blocker blocker(pool);
    Future<void> awaited = pool.submit({.on_shutdown = OnShutdown::skip}, log.task("ran"));
    pool.post({.on_shutdown = OnShutdown::skip, .on_outcome = log.outcome()}, log.task("ran"));
    pool.shutdown();
    blocker.release();
    CHECK_THROWS_AS(awaited.get(), Cancelled);
    CHECK((pool.await_termination(patience) && pool.ledger().queued == 1));
  }
  CHECK(log.text() == "cancelled");
}

TEST_CASE("25 await_termination starts nothing and never gives up early") {
  Executor pool;
  CHECK_FALSE((pool.await_termination(0s) || pool.await_termination(-1h)));
  const auto start = Clock::now();
  CHECK_FALSE(pool.await_termination(20ms));
  CHECK((Clock::now() - start >= 20ms && pool.state() == PoolState::running));

  std::atomic<int> released = 0;
  {
    const auto wait = [&](Duration limit) { released += pool.await_termination(limit) ? 1 : 0; };
    const std::jthread first(wait, std::chrono::hours::max());
    const std::jthread second(wait, std::chrono::duration<double>(1e300));
    CHECK_FALSE(Onlooker().waiter(record::WaitKind::termination).wait.deadline);
    pool.shutdown();
  }
  CHECK(released == 2);
}

TEST_CASE("26 close returns in time with all that did not succeed") {
  Log log;
  Executor pool({.name = "closing", .core_threads = 2, .hooks = log.errors()});
  pool.post("sleeper", sleep_until_stopped);
  pool.post("thrower", [] { spin_until_stopped(), fail(); });
  pool.post("queued", nothing);
  const auto on_overrun = [&] {
    const record::Pool seen = Onlooker().pool("closing");
    log.add(seen.state == record::PoolState::shutdown && seen.drain_deadline ? "overrun" : "too late");
  };
  CloseResult result = pool.close({.drain = 20ms, .cancel = patience, .on_overrun = on_overrun});
  CHECK(result.terminated);
  CHECK(log.text() == "overrun thrower: boom");
  CHECK(names_of(result.unfinished.queued) == "queued");
  CHECK((result.interrupted.at(0).name == "sleeper" && result.failed.at(0).name == "thrower"));
  result.unfinished.dismiss();
}

TEST_CASE("26 close returns in time with a task that will not stop") {
  Executor pool({.core_threads = 1});
  const Blocker deaf(pool, {.name = "deaf"});
  const CloseResult result = pool.close({.drain = 20ms, .cancel = 30ms});
  CHECK_FALSE(result.terminated);
  CHECK((result.unfinished.running.size() == 1 && result.unfinished.running.at(0).name == "deaf"));
  CHECK((result.drain_time >= 20ms && result.cancel_time >= 30ms));
  CHECK(result.drain_time + result.cancel_time < patience / 2);
}

TEST_CASE("26 a close that drains cancels nothing") {
  Executor pool;
  for (int i = 0; i < 100; ++i) pool.post(nothing);
  const CloseResult result = pool.close({.drain = patience});
  CHECK((result.terminated && result.unfinished.queued.empty() && result.cancel_time == 0s));
  CHECK(pool.ledger().succeeded == 100);
}

TEST_CASE("27 the destructor drains or by option cancels and drops timers that are not due") {
  const OnDestroy on_destroy = GENERATE(OnDestroy::drain, OnDestroy::cancel);
  Log timer;
  Log queued;
  {
    Executor pool({.core_threads = 1, .on_destroy = on_destroy});
    pool.post([&] { return eventually([&] { return pool.state() != PoolState::running; }); });
    pool.post({.on_outcome = queued.outcome()}, nothing);
    pool.post_after(1h, {.on_outcome = timer.outcome()}, nothing);
  }
  CHECK(timer.text() == "cancelled");
  CHECK(queued.text() == (on_destroy == OnDestroy::drain ? "succeeded" : "cancelled"));
}

TEST_CASE("27 a destructor that waits long says for what") {
  const CapturedStderr captured;
  {
    Executor pool({.name = "slow", .destructor_warning = 10ms});
    pool.post({.name = "upload", .detail = "big.iso"},
              [&] { return eventually([&] { return !captured.text().empty(); }); });
  }
  CHECK(contains(captured.text(), "pool \"slow\""));
  CHECK(contains(captured.text(), "task \"upload\" (big.iso) from "));
  CHECK(contains(captured.text(), "poolstat " + std::to_string(getpid())));
}

TEST_CASE("28 a worker cannot wait forever for its own pool") {
  Executor pool;
  CHECK_THROWS_AS(pool.submit([&] { return pool.await_termination(Duration::forever()); }).get(), std::system_error);
  CHECK_THROWS_AS(pool.submit([&] { return pool.close({.cancel = Duration::forever()}); }).get(), std::system_error);
  CHECK_FALSE(pool.submit([&] { return pool.await_termination(1ms); }).get());
}

TEST_CASE("28 a task may drop the last reference to its own pool") {
  Log log;
  const Gate terminated;
  terminated.open();
  auto pool = std::make_shared<Executor>(ExecutorOptions{.core_threads = 1, .hooks = {.terminated = terminated}});
  const Gate gate;
  pool->post([&log, gate, pool]() mutable { gate(), pool.reset(), log.add("destroyed"); });
  pool->post(log.task("queued"));
  pool.reset();
  gate.open();
  terminated.wait_for_arrivals();
  CHECK(log.text() == "queued destroyed");
}

TEST_CASE("28 a task may call exit while its pool is static") {
  Fork child([] {
    static Executor pool({.core_threads = 2});
    pool.prestart();
    pool.post([] { std::exit(42); });
    return pause() == 0;
  });
  CHECK(child.wait() == 42);
}

TEST_CASE("29 in a forked child an inherited pool rejects work and new pools work") {
  std::optional<Executor> pool(std::in_place, ExecutorOptions{.name = "parent", .core_threads = 1});
  const Blocker blocker(*pool);
  Future<void> pending = pool->submit(nothing);
  Fork child([&] {
    const bool rejects = rejection_of([&] { pool->post(nothing); }) == RejectReason::forked &&
                         rejection_of([&] { pending.get(); }) == RejectReason::forked;
    pool.reset();
    // The thread sanitizer cannot start a thread in the child of a process that has several.
    Executor fresh({.name = "child"});
    const bool works = is_sanitized || fresh.submit([] { return true; }).get();
    Onlooker own;
    return rejects && works && own.read().owner.pid == getpid() && own.read().pools.size() == 1;
  });
  CHECK(child.wait() == 0);
  CHECK(Onlooker().pool("child").id == 0);
  const record::Pool parent = Onlooker().pool("parent");
  CHECK((parent.state == record::PoolState::running && parent.ledger.rejected == 0 && parent.ledger.queued == 1));
}

TEST_CASE("30 the pool estimates its drain from its threads and the run times it has seen") {
  Executor pool({.core_threads = 2});
  CHECK(pool.estimate_drain_time() == 0s);
  const Blocker first(pool);
  CHECK_FALSE(pool.estimate_drain_time());
  const auto start = Clock::now();
  pool.submit([] { this_task::sleep_for(10ms); }).get();
  const auto longest = Clock::now() - start;
  const Blocker second(pool);
  for (int i = 0; i < 18; ++i) pool.post(nothing);
  const std::chrono::nanoseconds estimate = pool.estimate_drain_time().value();
  CHECK((estimate >= 10 * 10ms * 0.95 && estimate <= 10 * longest * 1.05));
}

}  // namespace
}  // namespace poolstat::test
