// Context that follows the work. The numbers are those of the statements in docs/async.md.
#include <poolstat/context.hpp>
#include <poolstat/coroutine.hpp>
#include <poolstat/serial_queue.hpp>
#include <poolstat/task_group.hpp>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

const ContextKey<std::string> trace("trace");
const ContextKey<std::shared_ptr<int>> counted("counted");

std::string present_trace() {
  const std::string* value = this_task::context(trace);
  return value != nullptr ? *value : "none";
}

TEST_CASE("67 a context follows every way to submit work, and stays on no worker") {
  Log log;
  Executor pool({.core_threads = 1, .hooks = {.before_task = [&](const TaskInfo& task) { log.add(task.detail); }}});
  const auto value = std::make_shared<int>();
  Promise<void> input;
  Promise<std::string> timed;
  std::vector<Future<std::string>> seen;
  {
    const ContextScope other(counted, value);
    const ContextScope outer(trace, "outer");
    {
      const ContextScope inner(trace, "a");
      SerialQueue queue(pool);
      seen.push_back(pool.submit({.detail = "with-detail"}, present_trace));
      seen.push_back(input.future().then(pool, present_trace));
      seen.push_back(queue.submit(present_trace));
      seen.push_back(timed.future());
      pool.post_after(1ms, [&] { timed.set_value(present_trace()); });
      std::string in_child;
      parallel_for(pool, 0, 1, [&](int) { in_child = present_trace(); });
      CHECK(in_child == "a");
    }
    CHECK(present_trace() == "outer");
    CHECK(*this_task::context(counted) == value);
  }
  input.set_value();
  const std::vector<std::string> traces = when_all(std::move(seen)).get();
  CHECK(traces == std::vector<std::string>(4, "a"));
  CHECK(pool.submit(present_trace).get() == "none");
  CHECK(contains(log.text(), "with-detail"));
  drain(pool);
  CHECK(value.use_count() == 1);
}

TEST_CASE("67 each run of a periodic task has its context, and so has a task that was handed back") {
  Log log;
  Executor pool({.core_threads = 1});
  {
    const ContextScope scope(trace, "a");
    pool.post_at_fixed_rate(1ms, [&] { log.add(present_trace()); });
  }
  CHECK(eventually([&] { return log.text().size() >= 5; }));
  CHECK(log.text().starts_with("a a a"));

  const Blocker blocker(pool);
  Future<std::string> plain = pool.submit(present_trace);
  const ContextScope scope(trace, "b");
  Future<std::string> traced = pool.submit(present_trace);
  Unfinished unfinished = pool.shutdown_now();
  const ContextScope runner(trace, "runner");
  for (Task& task : unfinished.queued) task();
  CHECK(plain.get() + traced.get() + present_trace() == "nonebrunner");
}

TEST_CASE("67 a coroutine keeps its own scopes across co_await") {
  Executor pool({.core_threads = 1});
  Executor other({.core_threads = 1});
  const auto traced = [&]() -> Async<std::string> {
    std::string seen;
    {
      const ContextScope scope(trace, "inner");
      co_await resume_on(other);
      seen += co_await pool.submit(present_trace);
      co_await resume_after(1ms);
      seen += ' ' + present_trace();
    }
    co_await resume_after(1ms);
    co_return seen + ' ' + present_trace();
  };
  CHECK(pool.spawn(traced).get() == "inner inner none");
  CHECK(pool.submit(present_trace).get() + other.submit(present_trace).get() == "nonenone");
  const ContextScope scope(trace, "outer");
  CHECK(pool.spawn(traced).get() == "inner inner outer");
}

thread_local int foreign_state = 0;
[[gnu::noinline]] int exchange_foreign_state(int value) { return std::exchange(foreign_state, value); }

TEST_CASE("68 a pair of hooks carries another library's thread-locals, and restores the worker's own") {
  int at_exit = 0;
  Hooks hooks{.thread_start = [] { foreign_state = -1; },
              .thread_exit = [&] { at_exit = foreign_state; },
              .capture_context = [] { return std::any(foreign_state); }};
  CHECK_THROWS_AS(Executor({.hooks = hooks}), std::invalid_argument);
  hooks.restore_context = [](const std::any& state) { foreign_state = std::any_cast<int>(state); };
  Executor pool({.core_threads = 1, .hooks = hooks});
  const ContextScope scope(trace, "a");
  foreign_state = 5;
  CHECK(pool.submit([] { return present_trace() + std::to_string(foreign_state); }).get() == "a5");
  const auto changes = []() -> Async<int> {
    const int first = exchange_foreign_state(7);
    co_await resume_after(1ms);
    co_return 10 * first + exchange_foreign_state(0);
  };
  CHECK(pool.spawn(changes).get() == 57);
  drain(pool);
  CHECK(at_exit == -1);
}

}  // namespace
}  // namespace poolstat::test
