// Suspended tasks, in the states that a live process takes too long to reach.
#include <algorithm>

#include "diagnose/made_up_process.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

using record::AwaitId;
using record::AwaitKind;
using record::AwaitNode;
using record::AwaitNodeKind;

// The main thread has waited for 30 s for a pool that has only suspended tasks.
class Drain : public Process {
 public:
  Drain() : pool(add_pool(record::PoolState::shutdown)), main(add(on_futex(64), {"main"})) {
    pool.shutdown_at = -30s;
    pool.max_threads = 1;
    main.slot.wait = {.kind = record::WaitKind::termination, .pool = pool.id, .since = -30s};
    process().recording->awaits.reserve(16);
  }

  AwaitNode& add_node(AwaitNodeKind kind, const std::string& name, std::vector<AwaitId> targets = {}) {
    auto& nodes = process().recording->awaits;
    const auto id = static_cast<std::uint32_t>(nodes.size() + 1);
    return nodes.emplace_back(AwaitNode{.id = id,
                                        .kind = kind,
                                        .task = id,
                                        .group = {.name = name, .site = {"shop.cpp", id}, .count = 1},
                                        .targets = std::move(targets)});
  }

  AwaitNode& suspend(const std::string& name, AwaitKind awaits, std::vector<AwaitId> targets = {}) {
    AwaitNode& node = add_node(AwaitNodeKind::suspended, name, std::move(targets));
    node.pool = pool.id;
    node.group.since = -40s;
    node.group.is_coroutine = true;
    node.group.stack = {{name, {"shop.cpp", 40 + node.group.site.line}}};
    node.group.awaits = awaits;
    pool.suspended.push_back(node.group);
    pool.ledger.submitted = pool.ledger.queued = ++pool.ledger.suspended;
    return node;
  }

  AwaitNode& await_promise() {
    AwaitNode& task = suspend("checkout", AwaitKind::promise, {process().recording->awaits.size() + 2});
    task.group.awaited_name = add_node(AwaitNodeKind::promise, "bank reply").group.name;
    return task;
  }

  AwaitNode& sleep(model::Span since, model::Span left) {
    AwaitNode& task = suspend("poll", AwaitKind::sleep);
    task.group.since = -since;
    task.group.wakes_at = left;
    return task;
  }

  void keep_running() {
    pool.state = record::PoolState::running;
    pool.shutdown_at.reset();
    main.slot.wait = {};
  }

  model::Recording& earlier() { return *(process().earlier_recording = process().recording); }

  record::Pool& pool;
  model::Thread& main;
};

bool says(const model::Report& report, const std::string& text) {
  return report.summary.find(text) != std::string::npos;
}

TEST_CASE("a promise that a drain waits for has a suspended task as its root, and no thread") {
  Drain drain;
  drain.await_promise();
  drain.add(sleeping(), {"tick"}).activity->wakeups = 50;
  const model::Report report = drain.diagnose();
  INFO(report.summary);
  REQUIRE(ids_of(report) == std::vector{FindingId::promise_not_kept});
  CHECK(report.status == Status::stuck);
  CHECK(says(report, R"(task "checkout" suspended for 40.0 s at shop.cpp:41, awaits "bank reply")"));
  CHECK_FALSE(report.findings[0].root_tid);
  CHECK(report.findings[0].chain.back().is_root);
  CHECK(report.findings[0].possibly_related == std::vector{2});
}

TEST_CASE("a pending promise is no finding while nothing exits, however old it is") {
  Drain service;
  service.await_promise().group.since = -24h;
  service.keep_running();
  CHECK(service.diagnose().findings.empty());
}

TEST_CASE("a pending promise in a drain is not a hang while something speaks for its being kept") {
  Drain drain;
  drain.await_promise();
  drain.pool.shutdown_at = -2s;
  REQUIRE(drain.diagnose(true).status == Status::stuck);
  SECTION("a coroutine is about to wake") {
    drain.sleep(3s, 2s);
    CHECK(drain.diagnose(true).status == Status::draining);
  }
  SECTION("such promises are being kept") {
    drain.earlier().awaits.back().group.count = 3;
    CHECK(ids_of(drain.diagnose(true)) == std::vector{FindingId::backlog});
  }
  SECTION("close() will cancel it, unless it is protected") {
    drain.pool.drain_deadline = 3s;
    CHECK(drain.diagnose(true).status == Status::draining);
    drain.process().recording->awaits.front().group.is_protected = true;
    CHECK(drain.diagnose(true).status == Status::stuck);
  }
  SECTION("another pool completes tasks, but that excuses only the first seconds") {
    record::Pool& other = drain.add_pool(record::PoolState::running);
    drain.earlier();
    other.ledger.succeeded = 10;
    CHECK(drain.diagnose(true).status == Status::unknown);
    drain.pool.shutdown_at = -30s;
    CHECK(drain.diagnose(true).status == Status::stuck);
  }
}

TEST_CASE("tasks that come and go do not hide a suspended one that stays") {
  Drain drain;
  drain.await_promise();
  drain.earlier();
  drain.pool.ledger.succeeded = 10;
  CHECK(ids_of(drain.diagnose(true)) == std::vector{FindingId::promise_not_kept});
}

TEST_CASE("a cycle of coroutines is stuck with no exit under way, unless it is new or has a way out") {
  Drain service;
  AwaitNode& first = service.suspend("order", AwaitKind::task, {2});
  service.suspend("stock", AwaitKind::join, {3});
  AwaitNode& join = service.add_node(AwaitNodeKind::all, "", {1, 4});
  service.add_node(AwaitNodeKind::promise, "reply");
  service.keep_running();
  REQUIRE(ids_of(service.diagnose()) == std::vector{FindingId::await_cycle});
  SECTION("new") { first.group.since = -1ms; }
  SECTION("when_any") { join.kind = AwaitNodeKind::any; }
  CHECK(service.diagnose().findings.empty());
}

TEST_CASE("a when_any with a time-out is draining, and a when_all with one is not") {
  Drain drain;
  drain.suspend("checkout", AwaitKind::join, {2});
  AwaitNode& join = drain.add_node(AwaitNodeKind::any, "", {3, 4});
  drain.add_node(AwaitNodeKind::promise, "reply");
  AwaitNode& timer = drain.add_node(AwaitNodeKind::task, "time out");
  record::Pool& timers = drain.add_pool(record::PoolState::running);
  timer.pool = timers.id;
  timers.delayed = {{.name = "time out", .site = timer.group.site, .count = 1, .next_due_at = 2s}};
  CHECK(ids_of(drain.diagnose(true)) == std::vector{FindingId::backlog});
  join.kind = AwaitNodeKind::all;
  CHECK(ids_of(drain.diagnose(true)) == std::vector{FindingId::promise_not_kept});
}

TEST_CASE("a coroutine that is seen to loop is a hang only once the drain has lasted") {
  Drain drain;
  drain.sleep(20ms, 80ms);
  drain.earlier();
  CHECK(ids_of(drain.diagnose(true)) == std::vector{FindingId::coroutine_loop});
  CHECK(drain.diagnose(true).status == Status::stuck);
  CHECK(drain.diagnose(false).status == Status::unknown);
  drain.pool.shutdown_at = -2s;
  CHECK(drain.diagnose(true).status == Status::unknown);
}

TEST_CASE("a coroutine that awaits one task after another is no hang while those complete") {
  Drain drain;
  record::SuspendedGroup& upload = drain.suspend("upload", AwaitKind::task, {2}).group;
  record::Pool& io = drain.add_pool(record::PoolState::running);
  drain.add_node(AwaitNodeKind::task, "part").pool = upload.awaited_pool = io.id;
  upload.since = -10ms;
  drain.earlier();
  REQUIRE(drain.diagnose(true).status == Status::stuck);
  io.ledger.succeeded = 30;
  CHECK(drain.diagnose(true).status == Status::unknown);
}

TEST_CASE("a loop whose period is longer than the window does not pass for a drain for ever") {
  Drain drain;
  drain.sleep(8s, 7s);
  drain.earlier();
  drain.pool.shutdown_at = -5s;
  CHECK(drain.diagnose(true).status == Status::draining);
  drain.pool.shutdown_at = -25s;
  CHECK(drain.diagnose(true).status == Status::unknown);
  drain.pool.shutdown_at = -70s;
  CHECK(drain.diagnose(true).status == Status::stuck);
}

TEST_CASE("an awaited task counts as handed back only if its pool can no longer have it") {
  Drain drain;
  drain.suspend("parse", AwaitKind::task, {2});
  AwaitNode& awaited = drain.add_node(AwaitNodeKind::task, "fetch");
  record::Pool& io = drain.add_pool(record::PoolState::shutdown);
  awaited.pool = io.id;
  io.ledger.returned = 1;
  REQUIRE(ids_of(drain.diagnose()) == std::vector{FindingId::awaits_closed_pool});
  SECTION("it is in the queue") { io.queued = {{.name = "fetch", .site = awaited.group.site, .count = 1}}; }
  SECTION("it may run with no frame to show it") { io.ledger.active = 1; }
  SECTION("the pool is open") { io.state = record::PoolState::running; }
  CHECK(drain.diagnose().status == Status::unknown);
}

TEST_CASE("a chain goes through a suspended task to the thread that runs what it awaits") {
  Drain drain;
  drain.suspend("checkout", AwaitKind::task, {2});
  AwaitNode& awaited = drain.add_node(AwaitNodeKind::task, "price");
  const record::Pool& cpu = drain.add_pool(record::PoolState::running);
  const model::Thread& worker = drain.add_task(cpu, lock_of(drain.main.tid));
  awaited.pool = cpu.id;
  awaited.task = worker.slot.tasks[0].id;
  const model::Report report = drain.diagnose();
  REQUIRE(ids_of(report) == std::vector{FindingId::deadlock});
  REQUIRE(report.findings[0].chain.size() == 3);
  CHECK(report.findings[0].chain[1].suspended->name == "checkout");
}

TEST_CASE("a worker that blocks on a coroutine of its own pool starves it, unless the pool can grow") {
  Drain service;
  service.await_promise();
  service.keep_running();
  service.add_task(service.pool, on_futex(128)).slot.wait = {
      .kind = record::WaitKind::future, .pool = service.pool.id, .task = 1, .since = -5s, .await = 1};
  CHECK(ids_of(service.diagnose()) == std::vector{FindingId::pool_starvation});
  service.pool.max_threads = 2;
  CHECK(service.diagnose().findings.empty());
}

TEST_CASE("a wait for a group's child leads to the worker that runs it, though it is nested too deep to be named") {
  Process process;
  record::Pool& pool = process.add_pool(record::PoolState::running);
  process.add(on_futex(64), {"main"}).slot.wait = {
      .kind = record::WaitKind::future, .pool = pool.id, .task = 7, .since = -5s, .site = {"shop.cpp", 7}};
  model::Thread& worker = process.add_task(pool, sleeping());
  worker.slot.tasks.resize(4, record::Task(worker.slot.tasks[0]));
  pool.ledger.active = 4;
  CHECK(process.diagnose(true).findings.at(0).root_tid == 1);
  pool.ledger.active = 6;
  CHECK(process.diagnose(true).findings.at(0).root_tid == worker.tid);
}

TEST_CASE("a wait for one of the short tasks that a pool gets through is draining") {
  Process process;
  record::Pool& pool = process.add_pool(record::PoolState::running);
  model::Thread& main = process.add(on_futex(64), {"main"});
  record::Task& task = process.add_task(pool, sleeping()).slot.tasks[0];
  main.slot.wait = {.kind = record::WaitKind::future, .pool = pool.id, .task = task.id, .since = -5ms};
  pool.ledger = {.active = 1, .queued = 100};
  process.process().earlier_recording = process.process().recording;
  pool.ledger = {.active = 1, .queued = 50, .succeeded = 50};
  CHECK(process.diagnose(true).status == Status::stuck);
  task.started_at = -5ms;
  CHECK(process.diagnose(true).status == Status::draining);
}

TEST_CASE("an await whose target is missing from the snapshot is neither a hang nor a drain") {
  Drain drain;
  drain.suspend("checkout", AwaitKind::task, {99});
  CHECK(drain.diagnose(true).status == Status::unknown);
}

}  // namespace
}  // namespace poolstat::test
