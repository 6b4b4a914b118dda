// Handlers that return an Async, on either store.
#include "durable/fixture.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

void wait_for_suspended(const Executor& pool, std::uint64_t count) {
  wait_until([&] { return pool.ledger().suspended == count; }, "suspended handlers");
}

Async<void> sleep_until_stopped(Job /*job*/) { co_await resume_after(1h); }

TEST_CASE_METHOD(QueueFixture, "a coroutine's job is one task, holds no thread, and is done only at its end") {
  Promise<void> sent;
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  queue.handle("receipt", [&](const Job& given) -> Async<void> {
    co_await sent.future();
    notes.add(given.payload);
  });
  queue.handle("plain", [](const Job&) {});
  queue.enqueue({"receipt", "a", "kept"});
  queue.start();
  wait_for_suspended(pool, 1);
  queue.enqueue({"plain", "a"});
  wait_for("plain", "a", "done 1");
  CHECK(standing("receipt", "a") == "running 1");

  sent.set_value();
  wait_for("receipt", "a", "done 1");
  CHECK(notes.text() == "kept");
  CHECK(pool.ledger().submitted == 2);
}

TEST_CASE_METHOD(QueueFixture, "a coroutine's result and its exceptions count as a function's do") {
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  queue.handle("work", [](Job given) -> Async<JobResult> {
    co_await resume_after(1ms);
    if (given.key == "throws") throw std::runtime_error("boom");
    co_return given.key == "dead" ? JobResult::dead("no such mailbox") : JobResult::done();
  });
  queue.handle("code", [](Job) -> Async<std::error_code> { co_return std::make_error_code(std::errc::timed_out); });
  queue.every(1h, "report", [&](Job) -> Async<int> {
    co_await resume_after(1ms);
    notes.add("reported");
    co_return 0;
  });
  queue.enqueue_all({{"work", "throws"}, {"work", "dead"}, {"work", "done"}, {"code", "a"}});
  queue.start();
  wait_for("work", "throws", "dead 3");
  wait_for("work", "dead", "dead 1");
  wait_for("work", "done", "done 1");
  wait_for("code", "a", "dead 3");
  CHECK(job("work", "throws").last_error == "boom");
  CHECK(job("work", "dead").last_error == "no such mailbox");
  wait_until([&] { return queue.last_run("report").has_value(); }, "the periodic job");
  CHECK(notes.text() == "reported");
}

TEST_CASE_METHOD(QueueFixture, "a stop request resumes a suspended handler, and its job is refunded") {
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  const auto stop_with = [&](const auto& token) -> Async<void> {
    try {
      co_await resume_after(1h);
    } catch (const Cancelled&) {
      if (token.stop_requested()) notes.add("seen");
    }
    throw std::runtime_error("gave up");
  };
  queue.handle("plain", sleep_until_stopped);
  queue.handle("token", [&](const Job&, const StopToken& token) { return stop_with(token); });
  queue.handle("standard", [&](const Job&, const std::stop_token& token) { return stop_with(token); });
  queue.enqueue_all({{"plain", "a"}, {"token", "a"}, {"standard", "a"}});
  queue.start();
  wait_for_suspended(pool, 3);

  const CloseResult result = GENERATE(false, true) ? pool.close({.drain = 0s}) : queue.close({.drain = 0s});
  CHECK(result.terminated);
  CHECK(result.interrupted.size() + result.failed.size() == 3);
  CHECK(notes.text() == "seen seen");
  for (const char* type : {"plain", "token", "standard"}) wait_for(type, "a", "pending 0");
}

TEST_CASE_METHOD(QueueFixture, "close waits for a suspended handler") {
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  queue.handle("work", [&](Job) -> Async<void> {
    notes.add("started");
    co_await resume_after(50ms);
  });
  queue.enqueue({"work", "a"});
  queue.start();
  notes.wait_for("started");
  CHECK(queue.close().interrupted.empty());
  CHECK(standing("work", "a") == "done 1");
}

TEST_CASE_METHOD(QueueFixture, "a coroutine's job that has not started is handed back and refunded") {
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  pool.post([&] { barrier.pass(); });
  barrier.wait_for_arrivals(1);
  queue.handle("work", sleep_until_stopped);
  queue.enqueue({"work", "a"});
  queue.start();
  wait_until([&] { return pool.ledger().queued == 1; }, "the job's task");
  Unfinished unfinished = pool.shutdown_now();
  barrier.open();
  REQUIRE(unfinished.queued.size() == 1);
  CHECK(unfinished.queued[0].job()->key == "a");
  CHECK(queue.store(unfinished) == 0);
  wait_for("work", "a", "pending 0");
}

TEST_CASE_METHOD(QueueFixture, "max_coroutine_jobs limits the jobs that are under way") {
  fill("work", 10);
  Executor pool(threads(1));
  JobQueueOptions limited = options();
  limited.max_coroutine_jobs = 3;
  JobQueue queue(pool, store->name(), limited);
  queue.handle("work", sleep_until_stopped);
  queue.start();
  wait_until([&] { return pool.ledger().suspended >= 4; }, "suspended handlers");
  CHECK(queue.close({.drain = 0s}).interrupted.size() == 4);
  CHECK(pool.ledger().submitted == 4);
}

}  // namespace
}  // namespace poolstat::test
