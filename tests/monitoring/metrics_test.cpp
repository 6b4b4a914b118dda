#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>
#include <poolstat/monitoring.hpp>
#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"
#include "support/metrics.hpp"

namespace poolstat::test {
namespace {

double metric(const std::string& name, const std::string& more_labels = "") {
  return value_of(prometheus_metrics(), name + R"({name="p")" + (more_labels.empty() ? "" : "," + more_labels) + "}");
}

TEST_CASE("a pool's sizes and counts go by Micrometer's names") {
  Executor pool({.name = "p", .core_threads = 1, .max_threads = 2, .queue_capacity = 3});
  pool.submit(nothing).get();
  CHECK_THROWS(pool.submit(fail).get());
  Timer timer = pool.post_after(1h, nothing);
  const Blocker blocker(pool);
  pool.post(nothing);

  CHECK(metric("executor_submitted_tasks_total") == 5);
  CHECK(metric("executor_completed_tasks_total") == 2);
  CHECK(metric("executor_active_threads") == 1);
  CHECK(metric("executor_queued_tasks") == 1);
  CHECK(metric("executor_delayed_tasks") == 1);
  CHECK(metric("executor_queue_remaining_tasks") == 2);
  CHECK(metric("executor_pool_size_threads") == 1);
  CHECK(metric("executor_pool_core_threads") == 1);
  CHECK(metric("executor_pool_max_threads") == 2);
  CHECK(metric("executor_task_outcomes_total", R"(outcome="failed")") == 1);
  CHECK(metric("executor_state", R"(state="running")") == 1);
  CHECK(eventually([] { return metric("executor_oldest_running_task_seconds") > 0.01; }));
  CHECK(eventually([] { return metric("executor_oldest_queued_task_seconds") > 0.01; }));
}

TEST_CASE("a waiting continuation is suspended, and neither queued nor in the way of the queue's capacity") {
  Executor pool({.name = "p", .core_threads = 1, .queue_capacity = 3});
  Promise<void> promise("reply");
  Future<void> next = promise.future().then(pool, nothing);
  CHECK(metric("executor_suspended_tasks") == 1);
  CHECK(metric("executor_queued_tasks") == 0);
  CHECK(metric("executor_queue_remaining_tasks") == 3);
  CHECK(eventually([] { return metric("executor_oldest_suspended_task_seconds") > 0.01; }));
  promise.set_value();
  next.get();
  CHECK(metric("executor_suspended_tasks") == 0);
  CHECK(metric("executor_oldest_suspended_task_seconds") == 0);
}

TEST_CASE("run time and queue time land in their buckets, and stand still while the pool does") {
  Executor pool({.name = "p", .core_threads = 1});
  const Gate gate;
  pool.post(gate);
  Future<void> waiting = pool.submit(nothing);
  gate.wait_for_arrivals();
  std::this_thread::sleep_for(40ms);  // the time to be measured
  gate.open();
  waiting.get();

  for (const std::string name : {"executor_seconds", "executor_idle_seconds"}) {
    CHECK(metric(name + "_count") == 2);
    CHECK(metric(name + "_bucket", R"(le="0.025")") <= 1);
    CHECK(metric(name + "_bucket", R"(le="300")") == 2);
    CHECK(metric(name + "_sum") > 0.035);
    CHECK(metric(name + "_sum") == metric(name + "_sum"));
  }
  CHECK(std::isinf(metric("executor_queue_remaining_tasks")));
}

TEST_CASE("rejections, dropped tasks, stop requests and time-outs are counted") {
  Executor pool({.name = "p", .core_threads = 1, .queue_capacity = 1});
  const Blocker blocker(pool);
  pool.post(nothing);
  CHECK_FALSE(pool.try_post(nothing));
  pool.set_rejection_policy(RejectionPolicy::discard());
  pool.post(nothing);
  CHECK_FALSE(pool.close({.drain = 20ms, .cancel = 20ms}).terminated);
  CHECK_FALSE(pool.try_post(nothing));

  CHECK(metric("executor_rejected_tasks_total", R"(reason="saturated")") == 1);
  CHECK(metric("executor_rejected_tasks_total", R"(reason="shut_down")") == 1);
  CHECK(metric("executor_dropped_tasks_total", R"(reason="discarded")") == 1);
  CHECK(metric("executor_dropped_tasks_total", R"(reason="abandoned")") == 1);
  CHECK(metric("executor_state", R"(state="stop")") == 1);
  CHECK(metric("executor_shutdown_seconds") > 0.035);
  CHECK(metric("executor_shutdown_timeouts_total", R"(stage="drain")") == 1);
  CHECK(metric("executor_shutdown_timeouts_total", R"(stage="cancel")") == 1);
  CHECK(metric("executor_oldest_stop_request_seconds") > 0.015);
  CHECK(metric("executor_stop_response_seconds_count") == 0);

  blocker.release();
  CHECK(pool.close().terminated);
  CHECK(metric("executor_shutdown_timeouts_total", R"(stage="drain")") == 1);
  CHECK(metric("executor_stop_response_seconds_count") == 1);
  CHECK(metric("executor_stop_response_seconds_sum") > 0.015);
}

TEST_CASE("pools of one name are one series, and a forked child reports only its own") {
  Executor first({.name = "p", .core_threads = 1}), second({.name = "p", .core_threads = 2});
  CHECK(metric("executor_pool_core_threads") == 3);
  Fork child([] {
    const Executor own({.name = "p", .core_threads = 7});
    return metric("executor_pool_core_threads") == 7;
  });
  CHECK(child.wait() == 0);
}

TEST_CASE("readiness fails as shutdown begins, and health outlasts the drain") {
  Executor pool({.name = "p", .core_threads = 1}), callers({.name = "callers", .core_threads = 1});
  const Blocker blocker(pool);
  // All of a pool's workers wait for a queued task, but that of a pool which is merely slow.
  callers.post([waited = pool.submit(nothing)] { waited.wait(); });
  callers.post(nothing);
  CHECK(readiness().http_status() == 200);

  pool.shutdown();
  CHECK(readiness().http_status() == 503);
  CHECK(readiness().text == "shutdown of pool \"p\" has begun\n");
  CHECK(eventually([] { return metric("executor_shutdown_seconds") > 1.5; }));
  CHECK(health().text == "ok\n");
}

TEST_CASE("health fails for a starved pool, and recovers with it") {
  Executor pool({.name = "p", .core_threads = 1});
  Future<void> outer = pool.submit([&] { pool.submit(nothing).get(); });
  CHECK(eventually([] { return !health().ok; }));
  CHECK(contains(health().text, "pool-starvation"));
  CHECK(metric("executor_starved") == 1);

  REQUIRE(pool.reconfigure({.core_threads = 2, .max_threads = 2}));
  outer.get();
  CHECK(health().ok);
}

#ifndef POOLSTAT_SANITIZED  // a sanitizer must be told of a thread's end
TEST_CASE("health fails for an unbalanced ledger") {
  Fork child([] {
    Executor pool({.name = "p", .core_threads = 1});
    pool.post([] { syscall(SYS_exit, 0); });
    const bool noticed = eventually([] { return contains(health().text, "ledger-imbalance"); });
    _exit(noticed && metric("executor_ledger_unbalanced") == 1 ? 0 : 1);  // the pool would wait for its task
    return false;
  });
  CHECK(child.wait() == 0);
}
#endif

}  // namespace
}  // namespace poolstat::test
