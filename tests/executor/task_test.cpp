// Cancellation, futures, hooks and timers. The numbers are those of the statements in docs/executor.md.
#include <pthread.h>
#include <unistd.h>

#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

using record::EventKind;
using Tasks = std::vector<std::function<int()>>;

int one() { return 1; }
int boom() { return fail(), 0; }
int sleeper() { return sleep_until_stopped(), 0; }

TEST_CASE("31 a stop request never reaches the next task on that worker") {
  Executor pool({.core_threads = 1});
  const StopToken earlier = pool.submit([](StopToken token) { return token; }).get();
  const Gate gate;
  Future<StopToken> stopped = pool.submit([gate](const StopToken& token) { return gate(), token; });
  Future<bool> next =
      pool.submit([](const StopToken& token) { return token.stop_requested() || this_task::stop_requested(); });
  gate.wait_for_arrivals();
  CHECK(stopped.cancel());
  gate.open();
  CHECK_FALSE(next.get());
  CHECK((stopped.get().stop_requested() && !earlier.stop_requested()));
}

TEST_CASE("32 a cancelled queued task never runs and frees its place at once") {
  Log log;
  Executor pool(
      {.core_threads = 1, .queue_capacity = 2, .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::priority)});
  const Blocker blocker(pool);
  pool.post(log.task("first"));
  for (int i = 0; i < 3000; ++i) {
    Future<void> future = pool.submit(log.task("cancelled"));
    REQUIRE((future.cancel() && future.is_ready() && !future.cancel()));
  }
  pool.post(log.task("last"));
  blocker.release();
  drain(pool);
  CHECK((log.text() == "first last" && pool.ledger().cancelled == 3000 && adds_up(pool.ledger())));
}

TEST_CASE("32 tasks can still be cancelled after the queue has closed its holes") {
  Executor pool({.core_threads = 1});
  const Blocker blocker(pool);
  std::vector<Future<int>> futures(4000);
  for (std::size_t i = 0; i < futures.size(); ++i) futures[i] = pool.submit([i] { return static_cast<int>(i); });
  for (const std::size_t rest : {1, 2, 3}) {
    for (std::size_t i = rest; i < futures.size(); i += 4) futures[i].cancel();
  }
  blocker.release();
  for (std::size_t i = 0; i < futures.size(); i += 4) REQUIRE(futures[i].get() == static_cast<int>(i));
  CHECK(pool.ledger().cancelled == 3000);
}

TEST_CASE("32 the future of a running task resolves only when its body has ended") {
  Executor pool;
  const Gate gate;
  Future<int> future = pool.submit([gate](const StopToken& token) { return gate(), token.stop_requested() ? 5 : 0; });
  gate.wait_for_arrivals();
  CHECK(future.cancel());
  CHECK(future.wait_for(10ms) == std::future_status::timeout);
  gate.open();
  CHECK(future.get() == 5);
  CHECK((pool.ledger().interrupted == 1 && !future.cancel()));
  CHECK_THROWS_AS(future.get(), std::future_error);
  CHECK_THROWS_AS(Future<int>().get(), std::future_error);
}

TEST_CASE("33 the request and its first sighting and the end are recorded") {
  Executor pool;
  const Gate before;
  const Gate after;
  Future<void> future = pool.submit("slow", [=] { before(), spin_until_stopped(), after(); });
  Onlooker onlooker;
  before.wait_for_arrivals();
  CHECK_FALSE(onlooker.task("slow").stop_requested_at);
  future.cancel();
  CHECK((onlooker.task("slow").stop_requested_at && !onlooker.task("slow").stop_seen_at));
  before.open();
  after.wait_for_arrivals();
  const record::Task task = onlooker.task("slow");
  after.open();
  future.get();

  const std::vector<record::Event> events = onlooker.events();
  CHECK(only(EventKind::stop_requested, events).back().at == task.stop_requested_at);
  CHECK(only(EventKind::stop_seen, events).back().at == task.stop_seen_at);
  const record::Event ended = only(EventKind::stop_answered, events).back();
  CHECK((ended.task == task.id && ended.outcome == record::Outcome::interrupted));
  CHECK((task.started_at < task.stop_requested_at && task.stop_requested_at < task.stop_seen_at &&
         task.stop_seen_at < ended.at));
}

TEST_CASE("33 a task that never looked has succeeded unless it holds a standard token") {
  Executor pool({.core_threads = 2});
  const Gate gate;
  std::atomic<bool> called_back = false;
  pool.post("deaf", gate);
  pool.post("standard", [&](const std::stop_token& token) {
    const std::stop_callback callback(token, [&] { called_back = true; });
    gate();
  });
  gate.wait_for_arrivals(2);
  CHECK((Onlooker().task("standard").checks_unwatched && !Onlooker().task("deaf").checks_unwatched));
  pool.shutdown_now().dismiss();
  CHECK(called_back);
  gate.open();
  drain(pool);
  CHECK((pool.ledger().succeeded == 1 && pool.ledger().interrupted == 1));
}

TEST_CASE("34 sleeps and waits on futures end on a stop request") {
  Executor pool({.name = "waits", .core_threads = 2});
  Future<void> sleeping = pool.submit("sleeping", sleep_until_stopped);
  Future<void> waiting = pool.submit([&] { sleeping.wait(); });
  Onlooker onlooker;
  CHECK(onlooker.waiter(record::WaitKind::sleep).wait.deadline);
  const record::Wait wait = onlooker.waiter(record::WaitKind::future).wait;
  CHECK(
      (wait.task == onlooker.task("sleeping").id && wait.name == "sleeping" && wait.pool == onlooker.pool("waits").id));
  for (Future<void>* future : {&waiting, &sleeping}) {
    future->cancel();
    CHECK_THROWS_AS(future->get(), Cancelled);
  }
  CHECK(pool.ledger().interrupted == 2);
}

TEST_CASE("34 waits go on in an Uninterrupted scope and while an exception unwinds") {
  struct SleepsAtTheEnd {
    Log& log;
    ~SleepsAtTheEnd() { this_task::sleep_for(1ms), log.add("unwound"); }
  };
  Log log;
  Executor pool;
  pool.post({.on_outcome = log.outcome()}, [&] {
    const SleepsAtTheEnd guard{log};
    spin_until_stopped();
    {
      const this_task::Uninterrupted scope;
      this_task::sleep_for(1ms);
      log.add("slept");
    }
    sleep_until_stopped();
  });
  pool.shutdown_now().dismiss();
  drain(pool);
  CHECK(log.text() == "slept unwound interrupted");
}

TEST_CASE("35 a passed limit is reported while the task is still stuck") {
  Log log;
  const auto on_overdue = [&](const TaskInfo& task, TaskLimit limit) {
    log.add(task.name + (limit == TaskLimit::run ? ":run" : ":queue"));
  };
  Executor pool({.name = "limits", .core_threads = 1, .hooks = {.on_overdue = on_overdue}});
  pool.submit({.name = "quick", .queue_limit = 1h, .run_limit = 1h}, nothing).get();
  const Blocker blocker(pool, {.name = "stuck", .run_limit = 1ms});
  pool.post({.name = "waiting", .queue_limit = 2ms}, nothing);
  CHECK(eventually([&] { return log.text() == "stuck:run waiting:queue"; }));
  CHECK(Onlooker().task("stuck").run_limit == 1ms);
  CHECK(Onlooker().pool("limits").queued.at(0).queue_limit == 2ms);
  blocker.release();
  drain(pool);
  CHECK(pool.ledger().succeeded == 3);
}

TEST_CASE("35 by option a passed limit cancels the task") {
  const CapturedStderr captured;
  Executor pool({.core_threads = 1});
  CHECK_THROWS_AS(pool.submit({.run_limit = 1ms, .cancel_when_overdue = true}, sleep_until_stopped).get(), Cancelled);
  const Blocker blocker(pool);
  CHECK_THROWS_AS(pool.submit({.queue_limit = 1ms, .cancel_when_overdue = true}, nothing).get(), Cancelled);
  CHECK((pool.ledger().interrupted == 1 && pool.ledger().cancelled == 1));
  CHECK((contains(captured.text(), "run_limit") && contains(captured.text(), "queue_limit")));
}

TEST_CASE("36 an exception goes to the future or else to the error handler") {
  Log log;
  Executor pool({.core_threads = 1, .hooks = log.errors()});
  const pid_t worker = pool.submit(gettid).get();
  CHECK(error_of([&] { pool.submit("read", fail).get(); }) == "boom");
  pool.submit("unread", fail).wait();
  pool.post("posted", fail);
  {
    const Blocker blocker(pool);
    pool.submit("dropped", fail);
  }
  CHECK(pool.submit(gettid).get() == worker);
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
