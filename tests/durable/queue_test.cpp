// Jobs within one process, on either store.
#include <unistd.h>

#include <thread>

#include "durable/fixture.hpp"
#include "durable/store_maintenance.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

void do_nothing(const Job& /*job*/) {}

void wait_for_stop(const StopToken& stop) {
  wait_until([&] { return stop.stop_requested(); }, "a stop request");
}

TEST_CASE_METHOD(QueueFixture, "a job is stored before it runs, and its key is taken for good") {
  const Job odd{"it's\"", std::string("'); DROP TABLE poolstat_jobs;\0\xff", 31), std::string("\0\xfe$1", 4)};
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  queue.handle(odd.type,
               [&, move_only = std::make_unique<int>()](const Job& given) { notes.add(given.key + given.payload); });
  CHECK(queue.enqueue(odd));
  CHECK_FALSE(queue.enqueue({odd.type, odd.key, "another payload"}));
  CHECK(queue.enqueue({"other", odd.key}));
  CHECK(standing(odd.type, odd.key) == "pending 0");

  queue.start();
  wait_for(odd.type, odd.key, "done 1");
  CHECK_FALSE(queue.enqueue(odd));
  CHECK(notes.text() == odd.key + odd.payload);
  const StoredJob done = job(odd.type, odd.key);
  CHECK(done.created_at <= done.last_run.value());
  CHECK(done.last_run <= done.updated_at);
  CHECK(std::chrono::abs(std::chrono::system_clock::now() - done.updated_at) < 10min);
  CHECK(done.worker == durable::process_name());
}

TEST_CASE_METHOD(QueueFixture, "of threads that enqueue the same keys, one wins each") {
  Executor pool;
  JobQueue queue(pool, store->name(), options());
  std::atomic<int> wins = 0;
  {
    std::vector<std::jthread> producers(8);
    for (std::jthread& producer : producers) {
      producer = std::jthread([&] {
        for (int key = 0; key < 100; ++key) wins += queue.enqueue({"work", std::to_string(key)}) ? 1 : 0;
      });
    }
  }
  CHECK(wins == 100);
  CHECK(count(JobState::pending) == 100);
}

TEST_CASE_METHOD(QueueFixture, "what is over a limit, or makes no sense, is refused by name") {
  Executor pool;
  JobQueue queue(pool, store->name(), options());
  const auto refusal = [&](const Job& bad) { return message_of<std::invalid_argument>([&] { queue.enqueue(bad); }); };
  const Job largest{std::string(max_job_type_bytes, 't'), std::string(max_job_key_bytes, 'k'),
                    std::string(max_job_payload_bytes, 'p')};
  CHECK(contains(refusal({"a", "b", largest.payload + 'p'}), "payload of 1048577 bytes is over the limit of 1048576"));
  CHECK(contains(refusal({"a", largest.key + 'k'}), "key of 1025 bytes"));
  CHECK(contains(refusal({largest.type + 't', "b"}), "type of 129 bytes"));
  CHECK(contains(refusal({"", "b"}), "needs a type"));
  CHECK(contains(refusal({"a", ""}), "needs a key"));
  CHECK(count(JobState::pending) == 0);
  CHECK(queue.enqueue(largest));
  CHECK((jobs().payload(largest.type, largest.key) == largest.payload));

  queue.handle("a", do_nothing);
  CHECK_THROWS_AS(queue.handle("a", do_nothing), std::invalid_argument);
  CHECK_THROWS_AS(queue.handle("b", std::function<void(const Job&)>()), std::invalid_argument);
  CHECK_THROWS_AS(queue.every(0s, "b", do_nothing), std::invalid_argument);
  CHECK(contains(message_of<std::invalid_argument>([&] { JobQueue(pool, store->name(), {.max_attempts = 0}); }),
                 "max_attempts"));
}

TEST_CASE_METHOD(QueueFixture, "a job that throws is retried ever later, and is then dead") {
  std::vector<durable::Clock::time_point> runs;
  JobQueueOptions slow = options();
  slow.first_backoff = 50ms;
  slow.poll_interval = 1h;  // a retry does not wait for the next poll
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), slow);
  queue.handle("work", [&](const Job&) {
    runs.push_back(durable::Clock::now());
    throw std::runtime_error("boom " + std::to_string(runs.size()));
  });
  queue.start();
  queue.enqueue({"work", "a"});
  warnings.wait_for("job \"work\" (a) is dead after attempt 3: boom 3");
  CHECK(standing("work", "a") == "dead 3");
  CHECK(job("work", "a").last_error == "boom 3");
  CHECK(queue.close().stored == 0);
  REQUIRE(runs.size() == 3);
  CHECK(runs[1] - runs[0] >= 49ms);  // the store counts whole milliseconds
  CHECK(runs[2] - runs[1] >= 99ms);
}

TEST_CASE_METHOD(QueueFixture, "an operator can hurry a waiting job, and purge a done one") {
  JobQueueOptions slow = options();
  slow.first_backoff = slow.max_backoff = Duration::forever();
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), slow);
  queue.handle("work", [fails = true](const Job&) mutable {
    if (std::exchange(fails, false)) throw 7;
  });
  queue.start();
  queue.enqueue({"work", "a"});
  wait_for("work", "a", "waiting 1");
  CHECK(contains(job("work", "a").last_error, "no std::exception"));
  CHECK(jobs().purge({}) == 0);
  CHECK(jobs().retry({}) == 1);
  wait_for("work", "a", "done 1");
  CHECK(jobs().retry({}) == 0);
  CHECK(jobs().purge({.older_than = 1h}) == 0);
  CHECK_THROWS_AS(jobs().purge({.state = JobState::running}), std::invalid_argument);
  CHECK(jobs().purge({}) == 1);
  CHECK(queue.enqueue({"work", "a"}));
}

TEST_CASE_METHOD(QueueFixture, "a job that saw a stop request is refunded, however it ends") {
  const bool closes_pool = GENERATE(false, true);
  Executor pool(threads(5));
  JobQueue queue(pool, store->name(), options());
  queue.handle("work", [&](const Job& given, const StopToken& stop) {
    barrier.pass();
    if (given.key == "sleeps") this_task::sleep_for(1h);
    if (given.key == "never looks") return wait_until([&] { return contains(notes.text(), "seen"); }, "the others");
    wait_for_stop(stop);
    if (given.key == "throws") throw std::runtime_error("the connection was closed");
  });
  queue.handle("standard", [&](const Job&, const std::stop_token& stop) {
    barrier.pass();
    wait_until([&] { return stop.stop_requested(); }, "a stop request");
    notes.add("seen");
  });
  for (const char* key : {"returns", "throws", "sleeps", "never looks"}) queue.enqueue({"work", key});
  queue.enqueue({"standard", "token"});
  barrier.open();
  queue.start();
  barrier.wait_for_arrivals(5);

  if (closes_pool) CHECK(pool.close({.drain = 0s, .cancel = 60s}).terminated);
  bool overran = false;
  const CloseResult result = queue.close({.drain = 0s, .cancel = 60s, .on_overrun = [&] { overran = true; }});
  CHECK(result.terminated);
  CHECK(result.stored == 4);
  CHECK(result.failed.empty());
  CHECK(result.interrupted.size() == (closes_pool ? 0 : 4));
  CHECK(overran != closes_pool);
  for (const char* key : {"returns", "throws", "sleeps"}) CHECK(standing("work", key) == "pending 0");
  CHECK(standing("standard", "token") == "pending 0");
  CHECK(standing("work", "never looks") == "done 1");
}

TEST_CASE_METHOD(QueueFixture, "a job that waits in the pool's queue is refunded by either shutdown") {
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  pool.post([&] { barrier.pass(); });
  barrier.wait_for_arrivals(1);
  queue.handle("work", [&](const Job&) { notes.add("ran"); });
  queue.enqueue({"work", "a"});
  queue.start();
  wait_until([&] { return pool.ledger().queued == 1; }, "the job to be posted");
  CHECK(standing("work", "a") == "running 1");

  SECTION("the pool's, even while the task is kept") {
    Unfinished unfinished = pool.shutdown_now();
    wait_for("work", "a", "pending 0");
    unfinished.queued.at(0)();
  }
  SECTION("the queue's, which leaves the pool open and loses no task") {
    CHECK(queue.close().stored == 1);
    CHECK(pool.state() == PoolState::running);
    CHECK(pool.ledger().cancelled == 1);
  }
  barrier.open();
  CHECK(pool.close().terminated);
  CHECK(standing("work", "a") == "pending 0");
  CHECK(notes.text().empty());
  CHECK(pool.ledger().abandoned == 0);
}

TEST_CASE_METHOD(QueueFixture,
                 "a job that a full or closing pool rejects is refunded, and no rejection policy sees it") {
  ExecutorOptions hand_off = threads(1);
  hand_off.queue_capacity = 0;
  hand_off.on_rejection = RejectionPolicy::caller_runs();
  Executor pool(hand_off);
  fill("work", 1);

  // The pool is taken between the look at its room and the post. To get in there, the queue's parts are driven by hand.
  class Meddler final : public durable::Database {
   public:
    void write(const durable::Work& work) override {
      real->write(work);
      after_write();
    }
    void read(const durable::Work& work) override { real->read(work); }
    [[nodiscard]] std::string name() const override { return real->name(); }
    [[nodiscard]] bool needs_leases() const override { return real->needs_leases(); }

    std::unique_ptr<durable::Database> real;
    std::function<void()> after_write;
  } database;
  database.real = durable::open_database(store->name(), durable::IfMissing::fail, 60s);
  const auto attempts = std::make_shared<durable::Attempts>(pool, 0, [] {});
  durable::StoreMaintenance maintenance(database, *attempts, options());
  const durable::Handlers handlers{{"work", std::make_shared<durable::Handler>(durable::Handler{[&](const Job&) {
                                      notes.add("ran");
                                      return JobResult::done();
                                    }})}};

  const bool is_closing = GENERATE(false, true);
  database.after_write = [&] { is_closing ? pool.shutdown() : pool.post([&] { barrier.pass(); }); };
  maintenance.do_round(&handlers);
  CHECK(standing("work", "0") == "running 1");
  database.after_write = [] {};
  maintenance.do_round(nullptr);
  CHECK(standing("work", "0") == "pending 0");
  CHECK(pool.ledger().rejected == 1);
  CHECK(notes.text().empty());
  barrier.open();
}

TEST_CASE_METHOD(QueueFixture, "skip_drain ends a drain that is under way") {
  fill("work", 1);
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  queue.handle("work", [&](const Job&) { barrier.pass(); });
  queue.start();
  barrier.wait_for_arrivals(1);
  std::stop_source hurry;
  const std::jthread operator_at_the_keyboard([&] {
    wait_until([] { return state_of(getpid()) == 'S'; }, "the drain");
    hurry.request_stop();
  });
  CHECK_FALSE(queue.close({.drain = 1h, .cancel = 1ms, .skip_drain = hurry.get_token()}).terminated);
  barrier.open();
}

TEST_CASE_METHOD(QueueFixture, "a backlog is claimed no faster than the pool can run it, and close counts the rest") {
  fill("work", 200);
  Executor pool(threads(3));
  JobQueue queue(pool, store->name(), options());
  queue.handle("work", [&](const Job&) { barrier.pass(); });
  queue.start();
  barrier.wait_for_arrivals(3);
  queue.enqueue({"unknown", "a"});
  warnings.wait_for("no handler");  // so the queue has looked again since
  CHECK(count(JobState::running) == 3);
  CHECK(pool.ledger().submitted == 3);
  for (const char* oldest : {"0", "1", "2"}) CHECK(standing("work", oldest) == "running 1");

  const CloseResult stuck = queue.close({.drain = 1ms, .cancel = 1ms});
  CHECK_FALSE(stuck.terminated);
  REQUIRE(stuck.unfinished.running.size() == 3);
  CHECK(stuck.unfinished.running[0].name == "work");
  CHECK(stuck.unfinished.running[0].detail == "0");
  CHECK(contains(stuck.unfinished.running[0].site.file_name(), "queue_test.cpp"));
  barrier.open();
  CHECK(queue.enqueue({"work", "after the close"}));
  CHECK(queue.close().stored == 199);
  CHECK(count(JobState::done) == 3);
}

TEST_CASE_METHOD(QueueFixture, "a full pool is given nothing, and a hand-off pool grows for jobs") {
  ExecutorOptions hand_off = threads(0);
  hand_off.max_threads = 2;
  hand_off.queue_capacity = 0;
  Executor pool(hand_off);
  Barrier plain_tasks;
  for (int i = 0; i < 2; ++i) pool.post([&] { plain_tasks.pass(); });
  plain_tasks.wait_for_arrivals(2);
  JobQueue queue(pool, store->name(), options());
  queue.handle("work", [&](const Job&) { barrier.pass(); });
  fill("work", 20);
  queue.enqueue({"unknown", "a"});
  queue.start();
  warnings.wait_for("no handler");
  CHECK(count(JobState::running) == 0);
  CHECK(pool.ledger().rejected == 0);
  plain_tasks.open();
  barrier.wait_for_arrivals(2);
  barrier.open();
  wait_until([&] { return count(JobState::done) == 20; }, "every job");
  jobs().for_each({.type = "work"}, [](const StoredJob& done) { CHECK(done.attempts == 1); });
}

TEST_CASE_METHOD(QueueFixture, "a type with no handler waits and is reported once, and types take turns") {
  fill("bulk", 50);
  fill("late", 1);
  fill("urgent", 1);
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  for (const char* type : {"bulk", "urgent"}) queue.handle(type, [&](const Job& given) { notes.add(given.type); });
  queue.start();
  wait_until([&] { return count(JobState::done) == 51; }, "the jobs that have handlers");
  CHECK(notes.text().starts_with("bulk urgent bulk"));
  CHECK(warnings.text() == "jobs of type \"late\" are waiting, and this process has no handler for them");
  CHECK(queue.unhandled_types() == Words{"late"});
  CHECK(standing("late", "0") == "pending 0");
  queue.handle("late", do_nothing);
  wait_for("late", "0", "done 1");
  CHECK(queue.unhandled_types().empty());
}

TEST_CASE_METHOD(QueueFixture, "periodic work resumes from its last run") {
  Executor pool(threads(1));
  const auto restart = [&](Duration period, const std::string& name) {
    auto queue = std::make_unique<JobQueue>(pool, store->name(), options());
    queue->every(period, "report", [this, name](const Job&) { notes.add(name); });
    queue->handle("work", do_nothing);
    return queue;
  };
  auto queue = restart(1h, "first");
  CHECK_FALSE(queue->last_run("report"));
  queue->start();
  notes.wait_for("first");
  CHECK(queue->close().stored == 0);
  const StoredJob::Time last = queue->last_run("report").value();

  queue = restart(2h, "too soon");
  CHECK(job("report", std::string(periodic_job_key)).due_at == last + 2h);
  queue->start();
  queue->enqueue({"work", "a"});
  wait_for("work", "a", "done 1");
  CHECK(notes.text() == "first");

  queue.reset();
  queue = restart(5ms, "again");
  queue->start();
  notes.wait_for("first again again again");
  CHECK(queue->last_run("report") > last);
}

TEST_CASE_METHOD(QueueFixture, "periodic work that is out of attempts skips one run, and goes on") {
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  queue.every(5ms, "report", [&, runs = 0](const Job&) mutable {
    if (++runs <= 3) throw std::runtime_error("boom");
    notes.add("ran");
  });
  queue.start();
  notes.wait_for("ran");
  CHECK(contains(warnings.text(), "skips a run after attempt 3: boom"));
}

TEST_CASE_METHOD(QueueFixture, "plain tasks that are rejected or handed back overflow into the store") {
  ExecutorOptions small = threads(1);
  small.queue_capacity = 3;
  Executor pool(small);
  std::optional<JobQueue> queue(std::in_place, pool, store->name(), options());
  queue->take_overflow(pool);
  const auto post = [&](const Job& description) { pool.post({.job = description}, [] {}); };
  pool.post([&] { barrier.pass(); });
  barrier.wait_for_arrivals(1);
  post({"work", "handed back", "its payload"});
  pool.post("plain", [] {});
  post({"work", "too large", std::string(max_job_payload_bytes + 1, 'p')});

  post({"work", "rejected"});
  CHECK(standing("work", "rejected") == "pending 0");
  CHECK_THROWS_AS(pool.post([] {}), Rejected);

  CloseResult result = pool.close({.drain = 0s, .cancel = 0s});
  CHECK_THROWS_AS(queue->store(result), std::invalid_argument);
  CHECK(jobs().payload("work", "handed back") == "its payload");
  REQUIRE(result.unfinished.queued.size() == 2);
  CHECK(result.unfinished.queued[0].info().name == "plain");
  result.unfinished.dismiss();
  CHECK(pool.ledger().abandoned == 0);

  post({"work", "too late"});
  CHECK(queue->close().stored == 3);
  queue.reset();
  CHECK_THROWS_AS(post({"work", "after the queue"}), Rejected);
  barrier.open();
}

TEST_CASE_METHOD(QueueFixture, "the destructor waits for a running handler, and records its result") {
  fill("work", 2);
  Executor pool(threads(1));
  std::optional<JobQueue> queue(std::in_place, pool, store->name(), options());
  queue->handle("work", [&](const Job&, const StopToken& stop) {
    barrier.pass();
    notes.add(stop.stop_requested() ? "stopped" : "ended");
  });
  queue->start();
  barrier.wait_for_arrivals(1);
  std::atomic<pid_t> destroyer = 0;
  std::jthread thread([&] {
    destroyer = gettid();
    queue.reset();
    notes.add("destroyed");
  });
  wait_until([&] { return destroyer != 0 && state_of(destroyer) == 'S'; }, "the destructor to wait");
  barrier.open();
  thread.join();
  CHECK(notes.text().ends_with("ended destroyed"));
  CHECK(standing("work", "0") == "done 1");
  CHECK(count(JobState::running) == 0);
}

TEST_CASE_METHOD(QueueFixture, "a close goes on after an on_overrun that throws") {
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  queue.handle("nap", [&](const Job&) {
    notes.add("asleep");
    this_task::sleep_for(1h);
  });
  queue.start();
  queue.enqueue({.type = "nap", .key = "1"});
  notes.wait_for("asleep");
  const CloseResult result =
      queue.close({.drain = 0s, .cancel = 60s, .on_overrun = [] { throw std::runtime_error("boom"); }});
  CHECK((result.terminated && result.interrupted.size() == 1 && result.failed.at(0).detail == "boom"));
}

}  // namespace
}  // namespace poolstat::test
