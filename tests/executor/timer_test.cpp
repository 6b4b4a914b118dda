// Delayed and periodic tasks. The numbers are those of the statements in docs/executor.md.
#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

TEST_CASE("40 delayed tasks start by due time and never early") {
  Log log;
  Executor pool({.core_threads = 1, .queue_capacity = 0});
  const auto start = Clock::now();
  pool.post_after(-1h, log.task("now"));
  pool.post_after(0s, log.task("next"));
  pool.post_after(30ms, [&] { log.add(Clock::now() - start >= 30ms ? "later" : "early"); });
  drain(pool);
  CHECK(log.text() == "now next later");
}

TEST_CASE("40 delayed tasks are counted and take no capacity and can be cancelled") {
  Executor pool({.name = "timers", .queue_capacity = 0});
  std::vector<Timer> timers;
  const auto start = Clock::now().time_since_epoch();
  for (const auto delay : {3h, 1h, 2h}) timers.push_back(pool.post_after(delay, "expire", nothing));
  CHECK((pool.ledger().delayed == 3 && pool.ledger().queued == 3));
  CHECK((timers[1].cancel() && !timers[1].cancel()));
  const record::Pool seen = Onlooker().pool("timers");
  CHECK((seen.queued.empty() && seen.delayed.at(0).count == 2 && seen.ledger.cancelled == 1));
  CHECK((seen.delayed[0].next_due_at >= start + 2h && seen.delayed[0].next_due_at < start + 3h));
  Unfinished left = pool.shutdown_now();
  CHECK(left.queued.at(0).schedule()->due_at < left.queued.at(1).schedule()->due_at);
  left.dismiss();
}

TEST_CASE("41 periodic runs keep their rate or their delay and never overlap") {
  const bool fixed_rate = GENERATE(true, false);
  Executor pool({.core_threads = 4});
  std::vector<Clock::time_point> starts;  // unguarded, so that the thread sanitizer would see an overlap as well
  std::vector<Clock::time_point> ends;
  const Gate enough;
  const auto run = [&] {
    starts.push_back(Clock::now());
    this_task::sleep_for(starts.size() == 1 ? 20ms : 0ms);
    if (starts.size() == 5) enough();
    ends.push_back(Clock::now());
  };
  const auto start = Clock::now();
  Timer timer = fixed_rate ? pool.post_at_fixed_rate(4ms, run) : pool.post_with_fixed_delay(4ms, run);
  enough.wait_for_arrivals();
  timer.cancel();
  enough.open();
  drain(pool);
  REQUIRE((starts.size() == 5 && pool.ledger().submitted == 5 && adds_up(pool.ledger())));
  for (std::size_t n = 1; n < 5; ++n) {
    CHECK(starts[n] >= start + (n + 1) * 4ms);
    CHECK(starts[n] >= ends[n - 1] + (fixed_rate ? 0ms : 4ms));
  }
}

TEST_CASE("41 a fixed rate does not drift and a period must be above zero") {
  Executor pool({.core_threads = 1});
  const Gate first_run;
  const auto before = Clock::now();
  pool.post_at_fixed_rate(5ms, first_run);
  const auto after = Clock::now();
  first_run.wait_for_arrivals();
  const Gate next_task;
  pool.post(next_task);
  this_task::sleep_for(20ms);  // the first run ends late
  first_run.open();
  next_task.wait_for_arrivals();
  Unfinished left = pool.shutdown_now();
  next_task.open();
  const Clock::time_point due = left.queued.at(0).schedule()->due_at;
  CHECK((due >= before + 10ms && due <= after + 10ms));
  left.dismiss();
  CHECK_THROWS_AS(pool.post_at_fixed_rate(0s, nothing), std::invalid_argument);
  CHECK_THROWS_AS(pool.post_with_fixed_delay(-1s, nothing), std::invalid_argument);
}

TEST_CASE("42 a periodic task that throws is reported and goes on unless told otherwise") {
  Log log;
  Log ending;
  Executor pool({.hooks = log.errors()});
  pool.post_at_fixed_rate(1ms, {.name = "once", .on_outcome = ending.outcome(), .repeat_after_error = false}, fail);
  REQUIRE(eventually([&] { return ending.text() == "failed"; }));
  pool.post_at_fixed_rate(1ms, "again", fail);
  CHECK(eventually([&] { return log.text().starts_with("once: boom again: boom again: boom"); }));
}

TEST_CASE("43 shutdown cancels periodic tasks and keeps one-shot ones unless turned round") {
  const bool turned = GENERATE(false, true);
  Executor pool({.delayed_tasks_after_shutdown = !turned, .periodic_tasks_after_shutdown = turned});
  pool.post_after(1h, "one-shot", nothing);
  pool.post_at_fixed_rate(1h, "periodic", nothing);
  pool.shutdown();
  CHECK((pool.state() == PoolState::shutdown && pool.ledger().cancelled == 1));
  Unfinished left = pool.shutdown_now();
  CHECK(names_of(left.queued) == (turned ? "periodic" : "one-shot"));
  CHECK(pool.await_termination(patience));
  left.dismiss();
}

TEST_CASE("43 a periodic task can outlast shutdown and comes back with its schedule") {
  Executor pool({.core_threads = 1, .follow_ups_during_drain = true, .periodic_tasks_after_shutdown = true});
  std::atomic<int> runs = 0;
  const Gate gate;
  pool.post_with_fixed_delay(1ms, [&] {
    if (pool.state() == PoolState::shutdown && ++runs == 3) pool.post(gate);
  });
  const auto start = Clock::now();
  pool.shutdown();
  gate.wait_for_arrivals();
  Unfinished left = pool.shutdown_now();
  gate.open();
  const Schedule schedule = left.queued.at(0).schedule().value();
  CHECK((schedule.period == 1ms && schedule.last_run > start && schedule.due_at >= *schedule.last_run + 1ms));
  left.dismiss();
}

}  // namespace
}  // namespace poolstat::test
