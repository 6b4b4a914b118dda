// Stop requests and time limits. The numbers are those of the statements in docs/executor.md.
#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

using record::EventKind;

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

}  // namespace
}  // namespace poolstat::test
