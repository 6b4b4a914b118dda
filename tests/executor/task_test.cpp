// Errors, futures and hooks. The numbers are those of the statements in docs/executor.md.
#include <pthread.h>
#include <unistd.h>

#include <thread>

#include "record/thread_id.hpp"
#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

using Tasks = std::vector<std::function<int()>>;

int one() { return 1; }
int boom() { return fail(), 0; }
int sleeper() { return sleep_until_stopped(), 0; }

TEST_CASE("36 an exception goes to the future or else to the error handler") {
  Log log;
  Executor pool({.core_threads = 1, .hooks = log.errors()});
  const pid_t worker = pool.submit(record::own_thread_id).get();
  CHECK(error_of([&] { pool.submit("read", fail).get(); }) == "boom");
  pool.submit("unread", fail).wait();
  pool.post("posted", fail);
  {
    const Blocker blocker(pool);
    pool.submit("dropped", fail);
  }
  CHECK(pool.submit(record::own_thread_id).get() == worker);
  CHECK(log.text() == "unread: boom posted: boom dropped: boom");
  CHECK(pool.ledger().failed == 4);
}

TEST_CASE("36 the default error handler prints") {
  const CapturedStderr captured;
  Executor({.name = "mail"}).post("send", fail);
  CHECK(contains(captured.text(), "in pool \"mail\", task \"send\" from "));
  CHECK(captured.text().ends_with("failed: boom"));
}

TEST_CASE("36 pthread_exit fails the task and the worker is replaced") {
  Executor pool({.core_threads = 1});
  const Gate gate;
  Future<void> exits = pool.submit([gate] { gate(), pthread_exit(nullptr); });
  Future<int> next = pool.submit(one);
  gate.open();
  CHECK(contains(error_of([&] { exits.get(); }), "ended its thread"));
  CHECK(next.get() == 1);
  CHECK((pool.thread_count() == 1 && pool.ledger().failed == 1 && adds_up(pool.ledger())));
}

TEST_CASE("37 invoke_all keeps the input order and cancels the rest on a time-out") {
  Executor pool({.core_threads = 1});
  std::vector<Future<int>> futures = pool.invoke_all(Tasks{one, boom, [] { return 3; }});
  CHECK((futures.at(2).is_ready() && futures[0].get() == 1 && futures[2].get() == 3));
  CHECK(error_of([&] { futures[1].get(); }) == "boom");

  const Tasks slow{sleeper, one};
  for (Future<int>& future : pool.invoke_all("slow", slow, 10ms)) CHECK_THROWS_AS(future.get(), Cancelled);
}

TEST_CASE("37 invoke_any gives the first success or the last failure") {
  Log log;
  Executor pool({.core_threads = 3, .hooks = log.errors()});
  CHECK(pool.invoke_any(Tasks{sleeper, boom, one}) == 1);
  CHECK(eventually([&] { return pool.ledger().completed == 3; }));
  CHECK_THROWS_AS(pool.invoke_any("slow", Tasks{sleeper}, 5ms), TimedOut);
  CHECK_THROWS_AS(pool.invoke_any(Tasks{}), std::invalid_argument);

  Executor serial({.core_threads = 1, .hooks = log.errors()});
  CHECK(error_of([&] { serial.invoke_any(Tasks{boom, []() -> int { throw std::runtime_error("last"); }}); }) == "last");
}

TEST_CASE("37 invoke_any does not wait for tasks that a shutdown will never start") {
  Executor pool({.core_threads = 1});
  const Blocker blocker(pool);
  const std::jthread closer([&] {
    if (eventually([&] { return pool.ledger().queued == 2; })) pool.shutdown();
    blocker.release();
  });
  CHECK_THROWS_AS(pool.invoke_any({.on_shutdown = OnShutdown::skip}, Tasks{one, one}, patience), Cancelled);
}

TEST_CASE("a future is valid until its result is taken") {
  Executor pool({.core_threads = 1});
  Future<int> future = pool.submit(one);
  CHECK((future.valid() && !Future<int>().valid()));
  future.get();
  CHECK_FALSE(future.valid());
}

TEST_CASE("38 hooks run in order and under no lock") {
  Log log;
  std::optional<Executor> pool;
  // settings() takes the pool's lock, so a hook that ran under it would hang here.
  const auto note = [&](const std::string& entry) { log.add(pool->settings().core_threads ? entry : ""); };
  const Gate tidying;
  pool.emplace(
      ExecutorOptions{.core_threads = 1,
                      .hooks = {.thread_start = [&] { note("start"); },
                                .thread_exit = [&] { note("exit"); },
                                .terminated = [&] { note("terminated"), tidying(); },
                                .before_task = [&](const TaskInfo& task) { note("before-" + task.name); },
                                .after_task = [&](const TaskInfo&, Outcome outcome) { log.outcome()(outcome); }}});
  const Blocker blocker(*pool, {.name = "a"});
  pool->shutdown();
  blocker.release();
  tidying.wait_for_arrivals();
  CHECK((pool->state() == PoolState::tidying && !pool->await_termination(5ms)));
  tidying.open();
  drain(*pool);
  CHECK(log.text() == "start before-a succeeded exit terminated");
}

TEST_CASE("38 a hook that throws loses no task") {
  const CapturedStderr captured;
  Executor pool({.core_threads = 1,
                 .hooks = {.thread_start = fail,
                           .thread_exit = fail,
                           .terminated = fail,
                           .before_task = [](const TaskInfo&) { fail(); },
                           .after_task = [](const TaskInfo&, Outcome) { fail(); },
                           .on_error = [](const TaskInfo&, const std::exception_ptr&) { fail(); }}});
  CHECK(pool.submit({.on_outcome = [](Outcome) { fail(); }}, one).get() == 1);
  drain(pool);
  CHECK(pool.ledger().succeeded == 1);
  CHECK(contains(captured.text(), "before_task hook"));
}

TEST_CASE("39 the outcome callback is called once whatever the outcome") {
  Log log;
  Log errors;
  const TaskOptions options{.on_outcome = log.outcome()};
  Executor pool({.core_threads = 1, .queue_capacity = 1, .hooks = errors.errors()});
  pool.submit(options, nothing).wait();
  pool.submit(options, fail).wait();
  Future<void> running = pool.submit({.name = "running", .on_outcome = log.outcome()}, sleep_until_stopped);
  CHECK(Onlooker().task("running").id != 0);
  pool.submit(options, nothing).cancel();
  pool.post(options, nothing);
  CHECK_THROWS_AS(pool.post(options, nothing), Rejected);
  pool.set_rejection_policy(RejectionPolicy::discard());
  pool.post(options, nothing);
  Unfinished left = pool.shutdown_now();
  running.wait();
  left.dismiss();
  CHECK(log.text() == "succeeded failed cancelled rejected discarded interrupted returned");
}

}  // namespace
}  // namespace poolstat::test
