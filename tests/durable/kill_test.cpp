// A service that is killed at random moments, on either store.
#include <csignal>
#include <random>
#include <set>
#include <thread>

#include "durable/fixture.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

using Keys = std::set<std::string>;

Keys after_prefix(const std::string& prefix, const Keys& keys) {
  Keys found;
  for (const std::string& key : keys) {
    if (key.starts_with(prefix)) found.insert(key.substr(prefix.size()));
  }
  return found;
}

struct KillFixture : QueueFixture {
  Keys select(const std::string& sql) {
    Keys found;
    for (const durable::Row& row : store->connect()->execute(sql)) found.insert(row[0].text);
    return found;
  }

  void read_output(const Child& worker) {
    for (const std::string& key : lines_after("stored", worker.output())) acknowledged.insert(key);
    for (const std::string& key : lines_after("ran", worker.output())) ran.insert(key);
  }

  void kill_and_check(int kills) {
    const unsigned seed = std::random_device()();
    CAPTURE(seed);
    std::mt19937 random(seed);
    fill("work", 0);
    store->connect()->execute("CREATE TABLE orders (name TEXT)");
    for (int round = 0; round < kills; ++round) {
      Child worker({.command = {SHOP_WORKER, store->name(), std::to_string(round)}});
      if (round % 10 != 0) worker.wait_for_output("stored order");  // the others are killed while they start
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 10'000));
      kill(worker.pid(), SIGKILL);
      const int status = worker.wait();
      CAPTURE(worker.errors());
      REQUIRE(status == 128 + SIGKILL);
      read_output(worker);
    }
    const Child last({.command = {SHOP_WORKER, store->name()}});
    const auto connection = store->connect();
    const auto unfinished = [&] {
      return connection->execute("SELECT count(*) FROM poolstat_jobs WHERE state <> 'done'").at(0).at(0).number;
    };
    for (auto left = unfinished(); left > 0; left = unfinished()) {
      std::this_thread::sleep_for(100ms);  // so that counting does not take the time from the worker
      wait_until([&] { return unfinished() < left; }, "progress");
    }
    read_output(last);

    const Keys stored = select("SELECT key FROM poolstat_jobs");
    CHECK(std::ssize(acknowledged) > kills / 2);
    for (const Keys* keys : {&stored, static_cast<const Keys*>(&acknowledged)}) {
      for (const std::string& key : *keys) {
        if (!ran.contains(key) && !ran.contains(key + "-again")) FAIL_CHECK(key << " never ran");
      }
    }
    const Keys orders = after_prefix("order-", select("SELECT name FROM orders"));
    CHECK((orders == after_prefix("order-", stored)));
    CHECK((orders == after_prefix("order-", ran)));
    CHECK((after_prefix("left-", stored) == after_prefix("right-", stored)));
    CHECK_FALSE(select("SELECT key FROM poolstat_jobs WHERE attempts > 1").empty());  // or no kill landed inside a job
  }

  Keys acknowledged, ran;
};

TEST_CASE_METHOD(KillFixture, "50 SIGKILLs lose no job, and leave no order or batch half committed") {
  kill_and_check(50);
}

TEST_CASE_METHOD(KillFixture, "1000 SIGKILLs lose no job, and leave no order or batch half committed", "[.long]") {
  kill_and_check(1000);
}

}  // namespace
}  // namespace poolstat::test
