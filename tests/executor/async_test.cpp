// Async and spawn. The numbers are those of the statements in docs/async.md.
#include <sys/resource.h>

#include <poolstat/coroutine.hpp>
#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

constexpr int deep = is_sanitized ? 5'000 : 500'000;

std::thread::id thread_of(Executor& pool) { return pool.submit(std::this_thread::get_id).get(); }
// The compiler takes a thread's id to be the same throughout a function, which in a coroutine it is not.
[[gnu::noinline]] std::thread::id present_thread() {
  asm volatile("");
  return std::this_thread::get_id();
}

bool has_suspended(Executor& pool, std::uint64_t count) {
  return eventually([&] { return pool.ledger().suspended == count && pool.ledger().active == 0; });
}

struct Unwinds {
  Log& log;
  const char* text;
  ~Unwinds() { log.add(text); }
};

Async<int> twice(Future<int> input) { co_return 2 * co_await std::move(input); }
Async<int> ready(int value) { co_return value; }
Async<> sleep_inside(Log& log) {
  const Unwinds inner{log, "inner"};
  co_await resume_after(1h);
  log.add("slept");
}
Async<> sleep_nested(Log& log) {
  const Unwinds outer{log, "outer"};
  co_await sleep_inside(log);
}

TEST_CASE("53 a coroutine is lazy, holds no thread while it waits, and is one task") {
  Log log;
  Hooks hooks{.before_task = [&](const TaskInfo& task) { log.add("before " + task.name); },
              .after_task = [&](const TaskInfo& task, Outcome) { log.add("after " + task.name); }};
  Executor pool({.core_threads = 1,
                 .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::priority, QueueOrder::any),
                 .hooks = hooks});
  static_cast<void>(sleep_nested(log));
  Promise<int> promise;
  Future<int> result = pool.spawn("sum", [&, extra = std::make_unique<int>(2)]() -> Async<int> {
    const int doubled = co_await twice(promise.future());
    co_await resume_after(1ms);
    co_return doubled + *extra;
  });
  REQUIRE(has_suspended(pool, 1));
  CHECK(pool.ledger().queued == 1);
  CHECK(adds_up(pool.ledger()));
  promise.set_value(20);
  CHECK(result.get() == 42);
  CHECK(log.text() == "before sum after sum");
  const Ledger ledger = pool.ledger();
  CHECK(ledger.submitted == 1);
  CHECK(ledger.succeeded == 1);
  CHECK(ledger.suspended == 0);
  CHECK(adds_up(ledger));
}

TEST_CASE("53 a coroutine gives any kind of result, and an exception goes through its callers") {
  Log log;
  Executor pool({.core_threads = 1, .hooks = log.errors()});
  int target = 0;
  CHECK(&pool.spawn([&]() -> Async<int&> { co_return target; }).get() == &target);
  CHECK(*pool.spawn([]() -> Async<std::unique_ptr<int>> { co_return std::make_unique<int>(3); }).get() == 3);
  const auto failing = [&]() -> Async<> { co_await pool.submit(fail); };
  CHECK(error_of([&] { pool.spawn(failing).get(); }) == "boom");
  pool.spawn("unread", failing);
  CHECK(eventually([&] { return log.text() == "unread: boom"; }));

  Async<int> moved = ready(1);
  Future<int> first = pool.spawn(std::move(moved));
  CHECK(first.get() == 1);
  CHECK_THROWS_AS(pool.spawn(std::move(moved)), std::invalid_argument);  // NOLINT(bugprone-use-after-move)
  CHECK(contains(error_of([&] { pool.post([] { return ready(1); }); }), "spawn"));
}

TEST_CASE("54 resume_on moves a coroutine, whose stay is a task of the other pool, and both drains wait") {
  Executor cpu({.name = "cpu", .core_threads = 1});
  Executor io({.name = "io", .core_threads = 1, .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::any)});
  const auto on_cpu = thread_of(cpu);
  const auto on_io = thread_of(io);
  Promise<void> promise;
  auto threads = cpu.spawn([&]() -> Async<std::vector<std::thread::id>> {
    std::vector<std::thread::id> seen;
    co_await resume_on(io);
    seen.push_back(present_thread());
    co_await resume_on(cpu);
    seen.push_back(present_thread());
    co_await resume_on(io);
    co_await promise.future();
    seen.push_back(present_thread());
    co_return seen;
  });
  REQUIRE(eventually([&] { return io.ledger().submitted == 3; }));
  REQUIRE(has_suspended(io, 1));
  REQUIRE(has_suspended(cpu, 1));
  cpu.shutdown();
  io.shutdown();
  CHECK_FALSE(cpu.await_termination(10ms));
  CHECK_FALSE(io.await_termination(10ms));
  promise.set_value();
  CHECK(threads.get() == std::vector{on_io, on_cpu, on_io});
  drain(cpu);
  drain(io);
  CHECK(cpu.ledger().succeeded == 2);
  CHECK(io.ledger().succeeded == 3);
  CHECK(adds_up(cpu.ledger()));
  CHECK(adds_up(io.ledger()));
}

TEST_CASE("54 resume_on a closed pool throws in the coroutine, and resume_on its own pool lets others run") {
  Executor pool({.core_threads = 1, .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::any)});
  Executor closed;
  closed.shutdown();
  CHECK(rejection_of([&] { pool.spawn([&]() -> Async<> { co_await resume_on(closed); }).get(); }) ==
        RejectReason::shut_down);

  Log log;
  pool.spawn([&]() -> Async<> {
        pool.post(log.task("other"));
        while (log.text().empty()) co_await resume_on(pool);
      })
      .get();
  CHECK(log.text() == "other");
}

TEST_CASE("55 sleeping coroutines wake in order of their time, and never early") {
  Executor pool({.core_threads = 1});
  Log log;
  const auto start = Clock::now() + 200ms;
  const auto sleeper = [](Log& into, Clock::time_point until, int number) -> Async<bool> {
    co_await resume_after(until - Clock::now());
    into.add(std::to_string(number));
    co_return Clock::now() >= until;
  };
  std::vector<Future<bool>> sleepers;
  for (const int number : {3, 7, 1, 5, 2, 6, 4})
    sleepers.push_back(pool.spawn(sleeper(log, start + number * 30ms, number)));
  sleepers[3].cancel();
  pool.shutdown();
  CHECK_THROWS_AS(sleepers[3].get(), Cancelled);
  sleepers.erase(sleepers.begin() + 3);
  const std::vector<bool> on_time = when_all(std::move(sleepers)).get();
  CHECK(on_time == std::vector(6, true));
  CHECK(log.text() == "1 2 3 4 6 7");
}

TEST_CASE("55 a draining pool does not poll while it waits for a coroutine") {
  Executor pool({.core_threads = 0, .keep_alive = 0s});
  Promise<void> promise;
  const auto switches = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  };
  Future<long> slept = pool.spawn([&]() -> Async<long> {
    co_await promise.future();
    const long before = switches();
    co_await resume_after(100ms);
    co_return switches() - before;
  });
  pool.shutdown();
  promise.set_value();
  CHECK(slept.get() < 100);
}

TEST_CASE("56 cancel, shutdown_now, close and a cancelling destructor unwind a suspended coroutine") {
  enum class By { cancel, shutdown_now, close, destructor, shutdown };
  const By by = GENERATE(By::cancel, By::shutdown_now, By::close, By::destructor, By::shutdown);
  Log log;
  std::optional<Executor> pool(std::in_place, ExecutorOptions{.core_threads = 2, .on_destroy = OnDestroy::cancel});
  const OnShutdown policy = by == By::shutdown ? OnShutdown::stop : OnShutdown::drain;
  Future<void> result =
      pool->spawn({.name = "nap", .on_shutdown = policy, .on_outcome = log.outcome()}, sleep_nested(log));
  REQUIRE(has_suspended(*pool, 1));
  if (by == By::cancel) CHECK(result.cancel());
  if (by == By::shutdown) pool->shutdown();
  if (by == By::shutdown_now) CHECK(pool->shutdown_now().running.at(0).name == "nap");
  if (by == By::destructor) pool.reset();
  if (by == By::close) {
    const CloseResult closed = pool->close({.drain = 1ms, .cancel = patience});
    CHECK(closed.terminated);
    CHECK(closed.interrupted.size() == 1);
  }
  CHECK_THROWS_AS(result.get(), Cancelled);
  CHECK(log.text() == "inner outer interrupted");
}

TEST_CASE("56 a coroutine that has not started is cancelled by shutdown_now, and one that is ready is unwound") {
  Log log;
  Executor pool({.core_threads = 1, .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::priority, QueueOrder::any)});
  Promise<void> promise;
  Future<void> woken = pool.spawn([&]() -> Async<> {
    co_await promise.future();
    co_await sleep_nested(log);
  });
  REQUIRE(has_suspended(pool, 1));
  const Blocker blocker(pool);
  promise.set_value();
  Future<int> unstarted = pool.spawn(ready(1));
  CHECK(pool.shutdown_now().queued.empty());
  CHECK_THROWS_AS(unstarted.get(), Cancelled);
  blocker.release();
  CHECK_THROWS_AS(woken.get(), Cancelled);
  CHECK(log.text() == "inner outer");
  CHECK(pool.await_termination(patience));
}

TEST_CASE("56 a cycle of coroutines is unwound, and so is a coroutine in another pool") {
  Executor pool({.core_threads = 1});
  Executor other({.core_threads = 1});
  Log log;
  Promise<void> go;
  Future<void> first;
  Future<void> second;
  first = pool.spawn([&]() -> Async<> {
    co_await go.future();
    co_await second;
  });
  second = pool.spawn([&]() -> Async<> { co_await first; });
  go.set_value();
  Future<void> away = pool.spawn([&]() -> Async<> {
    co_await resume_on(other);
    co_await sleep_nested(log);
  });
  REQUIRE(has_suspended(other, 1));
  REQUIRE(has_suspended(pool, 3));
  CHECK(pool.close({.drain = 0s, .cancel = patience}).terminated);
  CHECK(pool.ledger().completed == 3);
  CHECK(log.text() == "inner outer");
  drain(other);
}

TEST_CASE("56 a protected coroutine, and one in an Uninterrupted scope, go on waiting") {
  Executor pool({.core_threads = 1});
  Promise<int> payment;
  Promise<int> cleanup;
  Future<int> protect = pool.spawn({.on_shutdown = OnShutdown::protect}, twice(payment.future()));
  Future<int> scoped = pool.spawn([&]() -> Async<int> {
    const this_task::Uninterrupted uninterrupted;
    co_await resume_after(1ms);
    co_return co_await cleanup.future();
  });
  REQUIRE(has_suspended(pool, 2));
  Future<void> ordinary = pool.submit(sleep_until_stopped);  // the scope has not stayed behind on the worker
  const CloseResult closed = pool.close({.drain = 20ms, .cancel = 20ms});
  CHECK_FALSE(closed.terminated);
  CHECK(closed.unfinished.running.size() >= 2);
  payment.set_value(1);
  cleanup.set_value(3);
  CHECK(protect.get() + scoped.get() == 5);
  CHECK(pool.await_termination(patience));
}

TEST_CASE("57 cancel reaches a future that the coroutine has taken over, but not one that it has borrowed") {
  Executor pool({.core_threads = 1});
  const Gate started;
  started.open();
  Future<void> owner =
      pool.spawn([&]() -> Async<> { co_await pool.submit([&] { started(), sleep_until_stopped(); }); });
  started.wait_for_arrivals();
  owner.cancel();
  CHECK_THROWS_AS(owner.get(), Cancelled);

  Promise<int> promise;
  Future<int> shared = promise.future();
  const auto borrow = [&]() -> Async<int> { co_return co_await shared; };
  Future<int> borrower = pool.spawn(borrow);
  REQUIRE(has_suspended(pool, 1));
  CHECK_THROWS_AS(pool.spawn(borrow).get(), std::future_error);
  borrower.cancel();
  CHECK_THROWS_AS(borrower.get(), Cancelled);
  promise.set_value(4);
  CHECK(pool.spawn(borrow).get() == 4);
}

TEST_CASE("58 a coroutine has one stop state, which no other task of its workers sees") {
  Executor pool({.core_threads = 1});
  Promise<void> promise;
  StopToken token;
  std::atomic<bool> called_back = false;
  Future<bool> result = pool.spawn([&](StopToken own) -> Async<bool> {
    token = own;
    const std::stop_callback callback(std::stop_token(own), [&] { called_back = true; });
    {
      const this_task::Uninterrupted uninterrupted;
      co_await promise.future();
      co_await resume_after(1ms);
    }
    co_return this_task::stop_requested() && own.stop_requested();
  });
  REQUIRE(has_suspended(pool, 1));
  CHECK_FALSE(token.stop_requested());
  result.cancel();
  CHECK(token.stop_requested());
  CHECK(called_back);
  CHECK_FALSE(pool.submit([] { return this_task::stop_token().stop_requested(); }).get());
  promise.set_value();
  CHECK(result.get());
  CHECK_FALSE(pool.submit(this_task::stop_requested).get());
  CHECK(pool.ledger().interrupted == 1);
}

// Stands for the awaitables of other libraries.
struct ResumesElsewhere {
  [[nodiscard]] bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) const {
    thread = std::jthread([coroutine] { coroutine.resume(); });
  }
  [[nodiscard]] int await_resume() const { return 1; }
  std::jthread& thread;
};
struct Declines : std::suspend_always {
  [[nodiscard]] bool await_suspend(std::coroutine_handle<> /*coroutine*/) const { return false; }
};
struct Transfers : std::suspend_always {
  [[nodiscard]] std::coroutine_handle<> await_suspend(std::coroutine_handle<> coroutine) const { return coroutine; }
};
struct Throws : std::suspend_always {
  void await_suspend(std::coroutine_handle<> /*coroutine*/) const { fail(); }
};
struct HasOperator {
  Transfers operator co_await() const { return {}; }
};

TEST_CASE("59 another library's awaitable resumes the coroutine on its own pool") {
  Executor pool({.core_threads = 1});
  const auto worker = thread_of(pool);
  std::jthread thread;
  const auto all_kinds = [&]() -> Async<bool> {
    const int value = co_await ResumesElsewhere{thread};
    co_await Declines();
    co_await HasOperator();
    co_await std::suspend_never();
    co_return value == 1 && present_thread() == worker;
  };
  CHECK(pool.spawn(all_kinds).get());
  CHECK(error_of([&] { pool.spawn([]() -> Async<> { co_await Throws(); }).get(); }) == "boom");
}

Async<int> recurse(int depth) {
  if (depth == 0) {
    co_await resume_after(1us);
    co_return 0;
  }
  co_return 1 + co_await recurse(depth - 1);
}

TEST_CASE("52 deep awaits and loops of ready awaits do not overflow the stack") {
  Executor pool({.core_threads = 1});
  CHECK(pool.spawn(recurse(deep)).get() == deep);
  const auto loop = []() -> Async<int> {
    int sum = 0;
    for (int i = 0; i < deep; ++i) {
      Promise<int> promise;
      promise.set_value(1);
      sum += co_await ready(1);
      sum += co_await promise.future();
    }
    co_return sum;
  };
  CHECK(pool.spawn(loop).get() == 2 * deep);

  Promise<int> promise;
  Future<int> chain = promise.future();
  for (int i = 0; i < deep / 5; ++i) chain = pool.spawn(twice(std::move(chain)));
  REQUIRE(has_suspended(pool, deep / 5));
  chain.cancel();
  CHECK(promise.is_cancelled());
  drain(pool);
}

TEST_CASE("60 spawn meets the rejection policy, and a rejected coroutine can be run or posted") {
  std::vector<Task> rejected;
  Executor spare({.core_threads = 1});
  Executor pool({.core_threads = 1, .queue_capacity = 0});
  const Blocker blocker(pool);
  CHECK(rejection_of([&] { pool.spawn(ready(1)); }) == RejectReason::saturated);

  pool.set_rejection_policy(
      RejectionPolicy::handler([&](Task task, RejectReason) { rejected.push_back(std::move(task)); }));
  Future<int> called = pool.spawn(recurse(1));
  Future<int> posted = pool.spawn(recurse(2));
  rejected.at(0)();
  CHECK(called.is_ready());
  spare.post(std::move(rejected.at(1)));
  CHECK(called.get() + posted.get() == 3);

  pool.set_rejection_policy(RejectionPolicy::caller_runs());
  Future<int> begun_here = pool.spawn(recurse(3));
  blocker.release();
  CHECK(begun_here.get() == 3);
  drain(pool);
  CHECK(adds_up(pool.ledger()));
}

TEST_CASE("60 a coroutine may destroy its own pool, also from another") {
  Executor other({.core_threads = 1});
  auto pool = std::make_unique<Executor>(ExecutorOptions{.core_threads = 2});
  Executor& place = GENERATE(false, true) ? other : *pool;
  const Gate gate;
  Future<int> result = pool->spawn([&]() -> Async<int> {
    co_await resume_on(place);
    gate();
    pool.reset();
    co_await resume_after(1ms);
    co_return 1;
  });
  gate.open();
  CHECK(result.get() == 1);
}

TEST_CASE("29 in a forked child the parent's suspended work stays as it is, and new pools have their own") {
  Executor pool({.core_threads = 1});
  Promise<int> promise;
  Future<int> result = pool.spawn(twice(promise.future())).then(pool, [](int x) { return x + 1; });
  REQUIRE(has_suspended(pool, 2));
  if (!is_sanitized) {  // ThreadSanitizer forbids new threads after a fork
    Fork child([&] {
      promise.set_value(1);
      Executor own({.core_threads = 1});
      return !result.is_ready() &&
             rejection_of([&] { std::move(result).then(own, [](int) {}); }) == RejectReason::forked &&
             own.spawn(recurse(2)).get() == 2;
    });
    CHECK(child.wait() == 0);
  }
  promise.set_value(2);
  CHECK(result.get() == 5);
}

TEST_CASE("60 a run limit covers the time for which a coroutine is suspended") {
  Log log;
  Executor pool(
      {.core_threads = 1, .hooks = {.on_overdue = [&](const TaskInfo& task, TaskLimit) { log.add(task.detail); }}});
  Future<void> result =
      pool.spawn({.detail = "order-7", .run_limit = 50ms, .cancel_when_overdue = true}, sleep_inside(log));
  CHECK_THROWS_AS(result.get(), Cancelled);
  CHECK(log.text() == "order-7 inner");
}

}  // namespace
}  // namespace poolstat::test
