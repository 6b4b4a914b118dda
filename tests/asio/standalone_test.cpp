// The adapter with standalone asio.
#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/defer.hpp>
#include <asio/detached.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <asio/use_future.hpp>
#include <poolstat/asio.hpp>
#include <poolstat/context.hpp>
#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

using Local = std::shared_ptr<int>;  // its use count shows whether the frames that have a copy were destroyed

const ContextKey<int> trace("trace");

std::string trace_text() {
  const int* value = this_task::context(trace);
  return value != nullptr ? std::to_string(*value) : "none";
}

asio::awaitable<void> sleep_for(std::chrono::milliseconds delay, Local /*local*/ = {}) {
  asio::steady_timer timer(co_await asio::this_coro::executor, delay);
  co_await timer.async_wait(asio::use_awaitable);
}

asio::awaitable<void> get(Future<void> future, Local /*local*/ = {}) {
  co_await async_get(std::move(future), asio::use_awaitable);
}

asio::awaitable<void> keep_busy(int rounds, std::atomic<int>& finished, Local /*local*/) {
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  for (int round = 0; round < rounds; ++round) {
    co_await sleep_for(0ms);
    co_await asio::post(executor, asio::use_awaitable);
  }
  ++finished;
}

TEST_CASE("each handler is a named task with its poster's context") {
  Log log;
  const auto note_name = [&](const TaskInfo& task) { log.add(task.name); };
  Executor pool({.core_threads = 1, .hooks = {.before_task = note_name}});
  const AsioExecutor executor = asio_executor(pool, "http");
  const auto note = [&] { log.add(trace_text()); };
  asio::post(executor, note);
  const ContextScope scope(trace, 7);
  asio::dispatch(executor, note);
  asio::defer(asio::any_io_executor(executor), note);
  drain(pool);
  CHECK(log.text() == "http none http 7 http 7");
  CHECK(pool.ledger().succeeded == 3);
  CHECK(adds_up(pool.ledger()));
}

TEST_CASE("handlers take the executor's options, and one that throws is a failed task") {
  Log outcomes, errors;
  Executor pool({.core_threads = 1, .hooks = errors.errors()});
  const AsioExecutor executor = asio_executor(pool, {.name = "http", .on_outcome = outcomes.outcome()});
  asio::post(executor, fail);
  asio::post(executor, nothing);
  drain(pool);
  CHECK(outcomes.text() == "failed succeeded");
  CHECK(errors.text() == "http: boom");
}

TEST_CASE("a strand keeps its order on a full pool") {
  const QueueOrder order = GENERATE(QueueOrder::fifo, QueueOrder::priority, QueueOrder::any);
  Executor pool({.core_threads = 3, .queue_capacity = 1, .queue_order = order});
  const auto strand = asio::make_strand(asio_executor(pool, "strand"));
  std::vector<int> seen;
  for (int index = 0; index < 2000; ++index) asio::post(strand, [&seen, index] { seen.push_back(index); });
  drain(pool);
  CHECK(seen.size() == 2000);
  CHECK(std::ranges::is_sorted(seen));
}

TEST_CASE("a work guard is in no ledger, and a drain admits handlers until it ends") {
  Log log;
  Executor pool({.name = "guarded", .core_threads = 1, .queue_capacity = 0, .hooks = log.errors()});
  const AsioExecutor executor = asio_executor(pool, "http");
  auto guard = asio::make_work_guard(executor);
  CHECK(pool.ledger().submitted == 0);
  CHECK(pool.ledger().queued == 0);

  pool.shutdown();
  CHECK(!pool.await_termination(20ms));
  for (const char* name : {"a", "b", "c"}) asio::post(executor, log.task(name));
  guard.reset();
  REQUIRE(pool.await_termination(patience));
  CHECK(log.text() == "a b c");
  CHECK(adds_up(pool.ledger()));
}

TEST_CASE("a drain admits what a handler posts, and refuses a new handler without throwing") {
  Log log, errors;
  Executor pool({.core_threads = 1, .hooks = errors.errors()});
  const AsioExecutor executor = asio_executor(pool, "http");
  const Gate gate;
  asio::post(executor, [&] {
    gate();
    asio::post(executor, log.task("follow-up"));
  });
  pool.shutdown();
  asio::post(executor, log.task("new"));
  gate.open();
  REQUIRE(pool.await_termination(patience));
  CHECK(log.text() == "follow-up");
  CHECK(pool.ledger().rejected == 1);
  CHECK(errors.text().starts_with("http: "));
}

TEST_CASE("a drain waits for an operation, whose handler has the context of its initiator") {
  Log log;
  asio::io_context io;
  Executor pool({.core_threads = 1, .queue_capacity = 0});
  const AsioExecutor executor = asio_executor(pool, "http");
  const bool is_on_pool = GENERATE(false, true);
  asio::steady_timer timer(is_on_pool ? asio::any_io_executor(executor) : io.get_executor(), 1h);
  {
    const ContextScope scope(trace, 7);
    timer.async_wait(asio::bind_executor(executor, [&](asio::error_code) { log.add(trace_text()); }));
  }
  pool.shutdown();
  CHECK(!pool.await_termination(20ms));
  timer.cancel();
  io.run();
  REQUIRE(pool.await_termination(patience));
  CHECK(log.text() == "7");
  CHECK(pool.ledger().succeeded == 1);
}

TEST_CASE("shutdown_now cancels handlers, and what outlives the pool is harmless") {
  Log log;
  asio::io_context io;
  auto pool = std::make_unique<Executor>(ExecutorOptions{.core_threads = 1, .hooks = log.errors()});
  const AsioExecutor executor = asio_executor(*pool, "http");
  const auto guard = asio::make_work_guard(executor);
  const auto strand = asio::make_strand(executor);
  asio::steady_timer own(executor, 1h), other(io, 1h);
  own.async_wait([&](asio::error_code) { log.add("own"); });
  other.async_wait(asio::bind_executor(executor, [&](asio::error_code) { log.add("other"); }));
  {
    const Blocker blocker(*pool);
    asio::post(executor, log.task("queued"));
    CHECK(pool->shutdown_now().queued.empty());
  }
  REQUIRE(pool->await_termination(patience));
  CHECK(pool->ledger().cancelled == 1);
  pool.reset();

  const Local local = std::make_shared<int>();
  other.cancel();
  io.run();
  asio::post(executor, log.task("late"));
  asio::post(strand, log.task("late"));
  asio::co_spawn(executor, sleep_for(1h, local), asio::detached);
  CHECK(local.use_count() == 1);
  CHECK(log.text().empty());
}

TEST_CASE("shutdown_now destroys the handlers that wait in a strand") {
  Executor pool({.core_threads = 1});
  const auto strand = asio::make_strand(asio_executor(pool, "http"));
  const Local local = std::make_shared<int>();
  {
    const Blocker blocker(pool);
    asio::post(strand, [local] {});
    pool.shutdown_now().dismiss();
  }
  REQUIRE(pool.await_termination(patience));
  CHECK(local.use_count() == 1);
}

TEST_CASE("close unwinds suspended coroutines") {
  Executor pool({.core_threads = 1});
  const AsioExecutor plain = asio_executor(pool, "http");
  const asio::any_io_executor executor =
      GENERATE(false, true) ? asio::any_io_executor(asio::make_strand(plain)) : plain;
  const Local local = std::make_shared<int>();
  Promise<void> never_kept;
  asio::co_spawn(executor, sleep_for(1h, local), asio::detached);
  asio::co_spawn(executor, get(never_kept.future(), local), asio::detached);
  asio::post(executor, asio::use_future).get();
  CHECK(local.use_count() == 3);
  CHECK(pool.close({.drain = 0ms, .cancel = patience}).terminated);
  CHECK(local.use_count() == 1);
  CHECK(adds_up(pool.ledger()));
}

TEST_CASE("a drain does not wait for an executor whose options skip it") {
  Executor pool({.core_threads = 1});
  const Local local = std::make_shared<int>();
  const AsioExecutor executor = asio_executor(pool, {.name = "poll", .on_shutdown = OnShutdown::stop});
  asio::co_spawn(executor, sleep_for(1h, local), asio::detached);
  asio::post(executor, asio::use_future).get();
  drain(pool);
  CHECK(local.use_count() == 1);
}

TEST_CASE("a shutdown at any moment either finishes or unwinds every coroutine") {
  constexpr int coroutines = 8;
  for (unsigned round = 0; round < 120; ++round) {
    CAPTURE(round);
    const bool drains = round % 2 == 0;
    const Local local = std::make_shared<int>();
    std::atomic<int> finished = 0;
    Executor pool({.core_threads = 3, .queue_order = round % 4 < 2 ? QueueOrder::fifo : QueueOrder::any});
    const AsioExecutor plain = asio_executor(pool, "busy");
    for (int index = 0; index < coroutines; ++index) {
      const asio::any_io_executor executor = index % 2 == 0 ? asio::any_io_executor(asio::make_strand(plain)) : plain;
      asio::co_spawn(executor, keep_busy(10, finished, local), asio::detached);
    }
    while (pool.ledger().completed < round && finished != coroutines) std::this_thread::yield();
    drains ? pool.shutdown() : pool.shutdown_now().dismiss();
    REQUIRE(pool.await_termination(patience));
    REQUIRE(local.use_count() == 1);
    REQUIRE(adds_up(pool.ledger()));
    if (drains) REQUIRE(finished == coroutines);
  }
}

TEST_CASE("async_get delivers values and errors to each kind of token") {
  Executor pool({.core_threads = 1});
  CHECK(*async_get(pool.submit([] { return std::make_unique<int>(7); }), asio::use_future).get() == 7);
  CHECK(error_of([&] { asio::co_spawn(asio_executor(pool), get(pool.submit(fail)), asio::use_future).get(); }) ==
        "boom");
  CHECK_THROWS_AS(async_get(Future<void>(), asio::detached), std::future_error);

  Promise<int> promise;
  int value = 0;
  async_get(promise.future(), [&](const std::exception_ptr& error, int given) { value = error ? -1 : given; });
  CHECK(value == 0);
  promise.set_value(5);
  CHECK(value == 5);
}

TEST_CASE("async_get holds no thread, and completes on its handler's executor with the caller's context") {
  Log log;
  Executor pool({.core_threads = 1});
  const AsioExecutor executor = asio_executor(pool, "http");
  Promise<void> promise;
  {
    const ContextScope scope(trace, 7);
    async_get(promise.future(),
              asio::bind_executor(executor, [&](const std::exception_ptr&) { log.add(trace_text()); }));
  }
  pool.submit(log.task("free")).get();
  pool.shutdown();
  const ContextScope scope(trace, 8);
  promise.set_value();
  REQUIRE(pool.await_termination(patience));
  CHECK(log.text() == "free 7");
  CHECK(pool.ledger().succeeded == 2);
}

TEST_CASE("async_get on an io_context is its work, obeys a cancellation slot, and ends with it") {
  Promise<void> cancelled, abandoned;
  const Local local = std::make_shared<int>();
  {
    asio::io_context io;
    asio::cancellation_signal signal;
    std::exception_ptr error;
    asio::co_spawn(
        io, get(cancelled.future()),
        asio::bind_cancellation_slot(signal.slot(), [&](std::exception_ptr given) { error = std::move(given); }));
    asio::co_spawn(io, get(abandoned.future(), local), asio::detached);
    io.poll();
    CHECK(!io.stopped());
    signal.emit(asio::cancellation_type::terminal);
    io.poll();
    CHECK(cancelled.is_cancelled());
    REQUIRE(error);
    CHECK_THROWS_AS(std::rethrow_exception(error), Cancelled);
    CHECK(local.use_count() == 2);
  }
  CHECK(local.use_count() == 1);
  abandoned.set_value();
}

}  // namespace
}  // namespace poolstat::test
