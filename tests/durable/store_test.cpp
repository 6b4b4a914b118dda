// The store itself, and processes that die, on either store.
#include <algorithm>
#include <csignal>
#include <random>
#include <set>
#include <thread>

#include "durable/fixture.hpp"
#include "durable/job_table.hpp"
#include "durable/schema.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

TEST_CASE_METHOD(QueueFixture, "a stale claim changes nothing, even when its attempt number comes round again") {
  fill("work", 1);
  const auto database = durable::open_database(store->name(), durable::IfMissing::fail, 60s);
  const auto with_table = [&](const std::function<void(durable::JobTable&)>& action) {
    database->write([&](durable::Connection& connection) {
      durable::JobTable table(connection);
      action(table);
    });
  };
  durable::Claim stale;
  const auto check_powerless = [&] {
    with_table([&](durable::JobTable& table) {
      const durable::Claim current = table.claim({2, "second", 1h}, "work", false, 5).at(0);
      CHECK(current.attempt == stale.attempt);
      CHECK(table.claim({3, "third", 1h}, "work", false, 5).empty());
      CHECK_FALSE(table.renew(stale, 1h));
      CHECK_FALSE(table.finish(stale));
      CHECK_FALSE(table.refund(stale));
      CHECK_FALSE(table.postpone(stale, "stale", 1h));
      CHECK_FALSE(table.give_up(stale, "stale"));
      CHECK(table.finish(current));
      CHECK_FALSE(table.refund(current));
    });
    CHECK(standing("work", "0") == "done 1");
  };
  with_table([&](durable::JobTable& table) {
    stale = table.claim({1, "first", 1h}, "work", false, 5).at(0);
    CHECK(table.refund(stale));
  });
  check_powerless();
  CHECK(jobs().purge({}) == 1);
  fill("work", 1);
  check_powerless();
}

TEST_CASE_METHOD(QueueFixture, "listing, retrying and purging reach past one page") {
  fill("other", 1);
  const auto connection = store->connect();
  connection->execute("BEGIN");
  for (int key = 0; key < 2500; ++key) durable::JobTable(*connection).insert({"work", std::to_string(key)});
  connection->execute("COMMIT");
  CHECK(count(JobState::pending) == 2501);
  CHECK(jobs().retry({.state = JobState::pending}) == 2501);
  CHECK(jobs().purge({.type = "work", .state = JobState::pending}) == 2500);
  CHECK(standing("other", "0") == "pending 0");
}

TEST_CASE_METHOD(QueueFixture, "a store is migrated whole or not at all, and a newer one is refused untouched") {
  CHECK_THROWS_AS(JobStore(store->name()), StoreError);
  fill("work", 1);
  std::vector<durable::Migration> next(durable::migrations().begin(), durable::migrations().end());
  const auto version = [&] { return durable::check_version(*store->connect(), durable::IfMissing::fail, next); };
  const std::string add_column = "ALTER TABLE poolstat_jobs ADD COLUMN tenant TEXT";
  next.push_back({{add_column, "nonsense"}, {add_column, "nonsense"}});
  CHECK_THROWS_AS(durable::migrate(*store->connect(), next), StoreError);
  CHECK(version() == next.size() - 1);
  CHECK(standing("work", "0") == "pending 0");

  next.back() = {{add_column}, {add_column}};
  durable::migrate(*store->connect(), next);
  CHECK(contains(message_of<StoreError>([&] { fill("work", 2); }), "newer than version"));
  CHECK(version() == next.size());
  CHECK(store->connect()->execute("SELECT tenant FROM poolstat_jobs").size() == 1);
}

TEST_CASE_METHOD(QueueFixture, "processes that start together make one store, and run each job once") {
  std::vector<std::unique_ptr<Child>> workers(4);
  for (auto& worker : workers) worker = start_worker({"produce=50", "lease=60000"});  // all with the same keys
  for (auto& worker : workers) worker->wait_for_output("ready");
  wait_until([&] { return count(JobState::done) == 100; }, "every job");
  std::string output;
  for (auto& worker : workers) {
    kill(worker->pid(), SIGTERM);
    CHECK(worker->wait() == 0);
    output += worker->output();
  }
  CHECK(lines_after("enqueued", output).size() == 100);
  CHECK(lines_after("ran", output).size() == 100);
}

TEST_CASE_METHOD(QueueFixture, "a job that kills its process uses up its attempts, and no other job's") {
  fill("bystander", 1);
  fill("poison", 1);
  for (int attempt = 1; attempt <= 4; ++attempt) {
    CHECK(start_worker({"attempts=4"})->wait() == 128 + SIGKILL);
    if (standing("poison", "0") == "running 4") break;
  }
  const auto survivor = start_worker({"attempts=4"});
  survivor->wait_for_output("job \"poison\" (0) is dead");
  CHECK(standing("poison", "0") == "dead 4");
  CHECK(contains(job("poison", "0").last_error, "its process"));
  wait_until([&] { return job("bystander", "0").state == JobState::done; }, "the bystander");
}

TEST_CASE_METHOD(QueueFixture, "100 SIGKILLs lose no job that was enqueued, and rerun none that was done") {
  const unsigned seed = std::random_device()();
  CAPTURE(seed);
  std::mt19937 random(seed);
  std::set<std::string> enqueued, ran, done;
  int reruns = 0;
  const auto take_stock = [&](const Child& worker) {
    const std::string output = worker.output();
    for (const std::string& key : lines_after("enqueued", output)) enqueued.insert(key);
    for (const std::string& key : lines_after("ran", output)) {
      if (done.contains(key)) FAIL_CHECK(key << " ran again after it was done");
      reruns += ran.insert(key).second ? 0 : 1;
    }
    if (enqueued.empty()) return;  // there may be no store yet
    // Closed again before the next round, so that the worker has the store to itself.
    JobStore(store->name()).for_each({.state = JobState::done}, [&](const StoredJob& one) { done.insert(one.key); });
  };

  for (int round = 0; round < 100; ++round) {
    const auto worker = start_worker({"produce=25", "round=" + std::to_string(round)});
    const std::size_t progress = round % 5 == 0 ? 0 : random() % 50;  // at 0 it is still starting
    wait_until([&] { return lines_after("enqueued", worker->output()).size() >= progress; }, "progress");
    std::this_thread::sleep_for(std::chrono::microseconds(random() % (progress == 0 ? 10'000 : 1000)));
    kill(worker->pid(), SIGKILL);
    REQUIRE(worker->wait() == 128 + SIGKILL);
    take_stock(*worker);
  }
  const auto last = start_worker({});
  wait_until(
      [&] { return store->connect()->execute("SELECT 1 FROM poolstat_jobs WHERE state <> 'done' LIMIT 1").empty(); },
      "every job");
  take_stock(*last);
  CHECK(enqueued.size() > 1000);
  CHECK(reruns > 0);  // or no kill landed inside a job
  CHECK(std::ranges::includes(done, enqueued));
  CHECK((done == ran));
}

}  // namespace
}  // namespace poolstat::test
