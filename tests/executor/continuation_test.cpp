// then, recover, Promise, when_all and when_any. The numbers are those of the statements in docs/async.md.
#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

constexpr int deep = is_sanitized ? 5'000 : 200'000;

int one() { return 1; }

TEST_CASE("44 then runs on the pool that it names, and passes any kind of value") {
  Executor io({.name = "io", .core_threads = 1});
  Executor cpu({.name = "cpu",
                .core_threads = 1,
                .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::priority, QueueOrder::any)});
  const auto cpu_thread = cpu.submit(std::this_thread::get_id).get();
  int target = 0;
  Future<int&> last =
      io.submit([] { return std::make_unique<int>(20); })
          .then(cpu, "add",
                [&](std::unique_ptr<int> value) { return std::this_thread::get_id() == cpu_thread ? *value + 1 : 0; })
          .then(cpu, {.name = "store", .detail = "one"}, [&](int value) { target = 2 * value; })
          .then(io, [&]() -> int& { return target; });
  CHECK(&last.get() == &target);
  CHECK(target == 42);
  CHECK(cpu.ledger().succeeded == 3);
  CHECK(io.ledger().succeeded == 2);
}

TEST_CASE("44 then empties its future, refuses an empty one, and unwraps a returned one") {
  Executor pool({.core_threads = 1});
  Promise<int> inner("inner");
  Future<int> input = pool.submit(one);
  Future<int> result = std::move(input).then(pool, [&](int) { return inner.future(); });
  CHECK_FALSE(input.valid());  // NOLINT(bugprone-use-after-move): the state is specified
  CHECK_THROWS_AS(std::move(input).then(pool, [](int) {}), std::future_error);
  CHECK_THROWS_AS(pool.submit(one).then(pool, std::function<void(int)>()), std::invalid_argument);
  CHECK(pool.submit(one).get() == 1);  // the only worker is free, although the result is not there
  CHECK_FALSE(result.is_ready());
  inner.set_value(7);
  CHECK(result.get() == 7);
  CHECK_THROWS_AS(pool.submit(one).then(pool, [](int) { return Future<int>(); }).get(), std::future_error);
}

TEST_CASE("44 a reference into the argument of then is copied in time") {
  struct Reply {
    [[nodiscard]] const std::string& text() const { return body; }
    std::string body = std::string(100, 'x');
  };
  Executor pool({.core_threads = 1});
  const auto fetch = [] { return Reply(); };
  Future<std::string> member = pool.submit(fetch).then(pool, &Reply::body);
  Future<std::string> getter = pool.submit(fetch).then(pool, &Reply::text);
  CHECK(member.get() + getter.get() == std::string(200, 'x'));
}

TEST_CASE("46 a continuation that overfills the queue gets a thread beyond the core") {
  Executor pool({.core_threads = 0, .max_threads = unbounded, .queue_capacity = 0});
  const auto wait_for_continuation = [&] {
    Promise<void> promise;
    const Future<void> continuation = promise.future().then(pool, nothing);
    promise.set_value();
    return continuation.wait_for(patience);
  };
  CHECK(pool.submit(wait_for_continuation).get() == std::future_status::ready);
}

TEST_CASE("28 a task may destroy its own pool although a continuation waits for that task") {
  auto pool = std::make_unique<Executor>(ExecutorOptions{.core_threads = 2});
  const Gate gate;
  Future<int> result = pool->submit([&] { gate(), pool.reset(); }).then(*pool, one);
  gate.open();
  CHECK(result.get() == 1);
}

TEST_CASE("48 the end of a stop task during shutdown does not start its continuation") {
  Executor pool({.core_threads = 2});
  Promise<void> never;
  Future<void> others = never.future();
  for (int i = 0; i < deep / 10; ++i) others = std::move(others).then(pool, nothing);  // makes shutdown() take a while
  const Gate started;
  started.open();
  const TaskOptions stops{.on_shutdown = OnShutdown::stop};
  Future<void> next = pool.submit(stops, [&] { started(), spin_until_stopped(); }).then(pool, stops, nothing);
  started.wait_for_arrivals();
  pool.shutdown();
  CHECK_THROWS_AS(next.get(), Cancelled);
  never.set_value();
}

TEST_CASE("45 an error skips then, reaches recover, and is reported once if nobody reads it") {
  Log log;
  Executor pool({.core_threads = 1, .hooks = log.errors()});
  const auto chain = [&] { return pool.submit("first", fail).then(pool, log.task("ran")).then(pool, one); };
  CHECK(error_of([&] { chain().get(); }) == "boom");
  CHECK(pool.ledger().failed == 1);
  CHECK(pool.ledger().cancelled == 2);

  const auto length = [](const std::exception_ptr& error) {
    return static_cast<int>(error_of([&] { std::rethrow_exception(error); }).size());
  };
  CHECK(chain().recover(pool, length).get() == 4);
  CHECK(pool.submit(one).recover(pool, "unused", length).get() == 1);
  const auto retry = [&](const std::exception_ptr&) { return pool.submit([] { return 9; }); };
  CHECK(chain().recover(pool, retry).get() == 9);
  CHECK(pool.submit(one).recover(pool, retry).get() == 1);
  CHECK(log.text().empty());

  chain();
  drain(pool);
  CHECK(log.text() == "first: boom");
}

TEST_CASE("46 a continuation is admitted when it is attached, whatever the capacity, and a drain waits for it") {
  Executor pool({.core_threads = 1, .queue_capacity = 0});
  Promise<int> promise("reply");
  Future<int> result = promise.future().then(pool, [](int x) { return x + 1; }).then(pool, [](int x) { return x + 1; });
  const Ledger waiting = pool.ledger();
  CHECK(waiting.submitted == 2);
  CHECK(waiting.queued == 2);
  CHECK(waiting.suspended == 2);
  CHECK(adds_up(waiting));

  pool.shutdown();
  CHECK_FALSE(pool.await_termination(20ms));
  CHECK(rejection_of([&] { Promise<void>().future().then(pool, nothing); }) == RejectReason::shut_down);
  promise.set_value(1);
  CHECK(pool.await_termination(patience));
  CHECK(result.get() == 3);
  CHECK(pool.ledger().succeeded == 2);
  CHECK(pool.ledger().suspended == 0);
}

TEST_CASE("46 discard_oldest does not drop a continuation") {
  Executor pool({.core_threads = 1, .queue_capacity = 1, .on_rejection = RejectionPolicy::discard_oldest()});
  const Blocker blocker(pool);
  Promise<void> promise;
  Future<int> continuation = promise.future().then(pool, one);
  promise.set_value();
  Future<int> newcomer = pool.submit(one);
  blocker.release();
  CHECK(continuation.get() == 1);
  CHECK_THROWS_AS(newcomer.get(), Rejected);
}

TEST_CASE("47 cancel travels upstream, and ends a draining pool that waited for the chain") {
  Executor io({.core_threads = 1});
  Executor cpu({.core_threads = 1});
  const Gate started;
  started.open();
  Future<void> last = io.submit([&] { started(), sleep_until_stopped(); }).then(cpu, nothing).then(cpu, nothing);
  started.wait_for_arrivals();
  cpu.shutdown();
  CHECK(last.cancel());
  CHECK(last.is_ready());
  CHECK_FALSE(last.cancel());
  CHECK_THROWS_AS(last.get(), Cancelled);
  CHECK(cpu.await_termination(patience));
  CHECK(cpu.ledger().cancelled == 2);
  drain(io);
  CHECK(io.ledger().interrupted == 1);
}

TEST_CASE("48 shutdown_now cancels waiting and ready continuations, and leaves their inputs alone") {
  Log log;
  Executor pool({.core_threads = 1, .queue_order = GENERATE(QueueOrder::fifo, QueueOrder::any)});
  const Blocker blocker(pool);
  Promise<void> never;
  Promise<void> kept;
  Future<void> waiting = never.future().then(pool, {.on_outcome = log.outcome()}, nothing);
  Future<void> ready = kept.future().then(pool, nothing);
  kept.set_value();
  CHECK(pool.shutdown_now().queued.empty());
  CHECK(waiting.is_ready());
  CHECK_THROWS_AS(waiting.get(), Cancelled);
  CHECK_THROWS_AS(ready.get(), Cancelled);
  CHECK(log.text() == "cancelled");
  CHECK_FALSE(never.is_cancelled());
  blocker.release();
  CHECK(pool.await_termination(patience));
  CHECK(pool.ledger().cancelled == 2);
  CHECK(adds_up(pool.ledger()));
}

TEST_CASE("48 a continuation that skips the drain is cancelled by shutdown") {
  Executor pool({.core_threads = 1});
  Promise<void> never;
  Future<void> result = never.future().then(pool, {.on_shutdown = OnShutdown::skip}, nothing);
  drain(pool);
  CHECK_THROWS_AS(result.get(), Cancelled);
}

TEST_CASE("48 a task that skips the drain is cancelled if other work depends on it") {
  Executor pool({.core_threads = 1});
  const Blocker blocker(pool);
  Future<void> early = pool.submit({.on_shutdown = OnShutdown::skip}, nothing).then(pool, nothing);
  Future<void> skipped = pool.submit({.on_shutdown = OnShutdown::skip}, nothing);
  pool.shutdown();
  auto late = when_all(std::move(skipped));
  CHECK(late.is_ready());
  blocker.release();
  CHECK(pool.await_termination(patience));
  CHECK_THROWS_AS(early.get(), Cancelled);
}

TEST_CASE("49 a promise is kept once, and resolves its future when it is dropped or cancelled") {
  Promise<std::string> kept("kept");
  Future<std::string> value = kept.future();
  CHECK_THROWS_AS(kept.future(), std::future_error);
  std::jthread([&] { kept.set_value("text"); }).join();
  CHECK_THROWS_AS(kept.set_value("again"), std::future_error);
  CHECK(value.get() == "text");

  Promise<void> failing;
  CHECK_THROWS_AS(failing.set_exception(nullptr), std::invalid_argument);
  failing.set_exception(std::make_exception_ptr(std::runtime_error("no")));
  CHECK(error_of([&] { failing.future().get(); }) == "no");

  Future<int> dropped = Promise<int>().future();
  CHECK_THROWS_AS(dropped.get(), Cancelled);

  Promise<int> late;
  Future<int> cancelled = late.future();
  CHECK(cancelled.cancel());
  CHECK(late.is_cancelled());
  late.set_value(1);
  CHECK_THROWS_AS(cancelled.get(), Cancelled);
}

TEST_CASE("50 when_all gives the values in order, and only when all have ended") {
  Log log;
  Executor pool({.core_threads = 2, .hooks = log.errors()});
  Promise<std::unique_ptr<int>> slow;
  auto all = when_all(slow.future(), pool.submit(one), pool.submit(nothing));
  CHECK(all.wait_for(10ms) == std::future_status::timeout);
  slow.set_value(std::make_unique<int>(5));
  const auto [pointer, number, none] = all.get();
  CHECK(*pointer + number == 6);

  std::vector<Future<int>> numbers;
  numbers.reserve(4);
  for (int i = 0; i < 4; ++i) numbers.push_back(pool.submit([i] { return i; }));
  const std::vector<int> values = when_all(std::move(numbers)).get();
  CHECK(values == std::vector{0, 1, 2, 3});
  CHECK(when_all(std::vector<Future<void>>()).is_ready());

  Promise<void> last;
  auto failing = when_all(Promise<int>().future(), pool.submit("a", fail), pool.submit("b", fail), last.future());
  CHECK(eventually([&] { return pool.ledger().failed == 2; }));
  CHECK_FALSE(failing.is_ready());
  last.set_value();
  CHECK(error_of([&] { failing.get(); }) == "boom");
  drain(pool);
  CHECK(log.text() == "b: boom");
}

TEST_CASE("50 a cancelled when_all cancels its inputs, and waits for those that run") {
  Executor pool({.core_threads = 1});
  const Gate gate;
  Promise<void> promise;
  Future<void> running = pool.submit(gate);
  auto all = when_all(std::move(running), pool.submit(one), promise.future());
  gate.wait_for_arrivals();
  CHECK(all.cancel());
  CHECK(promise.is_cancelled());
  CHECK(pool.ledger().cancelled == 1);
  CHECK_FALSE(all.is_ready());
  gate.open();
  CHECK_THROWS_AS(all.get(), Cancelled);
}

TEST_CASE("51 when_any gives the first to end, and cancels the others") {
  Promise<int> first;
  Promise<int> second;
  Future<FirstResult<int>> any = when_any(first.future(), second.future());
  second.set_value(8);
  const auto [index, value] = any.get();
  CHECK(index == 1);
  CHECK(value == 8);
  CHECK(first.is_cancelled());

  Executor pool({.core_threads = 2});
  CHECK(error_of([&] { when_any(pool.submit(sleep_until_stopped), pool.submit(fail)).get(); }) == "boom");
  drain(pool);
  CHECK_THROWS_AS(when_any(std::vector<Future<int>>()), std::invalid_argument);
}

TEST_CASE("52 no length of chain overflows the stack, whether it succeeds, fails or is cancelled") {
  enum class End { value, error, cancel, shutdown };
  const End end = GENERATE(End::value, End::error, End::cancel, End::shutdown);
  Executor pool({.core_threads = 1});
  Promise<int> promise;
  Future<int> chain = promise.future();
  for (int i = 0; i < deep; ++i) chain = std::move(chain).then(pool, [](int x) { return x + 1; });
  if (end == End::value) promise.set_value(0);
  if (end == End::error) promise.set_exception(std::make_exception_ptr(Cancelled()));
  if (end == End::cancel) chain.cancel();
  if (end == End::shutdown) pool.shutdown_now().dismiss();
  if (end == End::value) {
    CHECK(chain.get() == deep);
  } else {
    CHECK_THROWS_AS(chain.get(), Cancelled);
  }
  drain(pool);
  CHECK(pool.ledger().completed == deep);
}

Future<int> count_down(Executor& pool, int left) {
  return pool.submit(nothing).then(pool,
                                   [&pool, left] { return left == 0 ? pool.submit(one) : count_down(pool, left - 1); });
}

TEST_CASE("52 no depth of joins or of unwrapped futures overflows the stack") {
  Executor pool({.core_threads = 1});
  CHECK(count_down(pool, deep / 4).get() == 1);

  const bool cancels = GENERATE(false, true);
  Promise<void> promise;
  Future<void> nested = promise.future();
  for (int i = 0; i < deep; ++i) {
    std::vector<Future<void>> inputs;
    inputs.push_back(std::move(nested));
    nested = when_all(std::move(inputs));
  }
  cancels ? static_cast<void>(nested.cancel()) : promise.set_value();
  CHECK(nested.is_ready());
  CHECK(error_of([&] { nested.get(); }).empty() != cancels);
}

}  // namespace
}  // namespace poolstat::test
