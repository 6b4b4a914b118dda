// What only PostgreSQL does.
#include <sys/wait.h>

#include <csignal>
#include <future>

#include "durable/fixture.hpp"
#include "durable/postgres_connection.hpp"
#include "durable/postgres_server.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

struct PostgresStore final : TestStore {
  [[nodiscard]] std::string name() const override { return server.address(); }
  [[nodiscard]] std::unique_ptr<durable::Connection> connect() const override {
    return std::make_unique<durable::PostgresConnection>(durable::PostgresAddress(name()), 60s);
  }
  PostgresServer server;
};

struct ServerFixture : QueueFixture {
  PostgresServer& server = static_cast<PostgresStore&>(*store).server;
};

// Hears the announcements of drains.
class Listener {
 public:
  explicit Listener(const std::string& address) : connection_(PQconnectdb(address.c_str()), PQfinish) {
    PQclear(PQexec(connection_.get(), "LISTEN poolstat_drain"));
  }
  std::string next() {
    std::unique_ptr<PGnotify, decltype(&PQfreemem)> heard(nullptr, PQfreemem);
    const auto hear = [&] {
      PQconsumeInput(connection_.get());
      heard.reset(PQnotifies(connection_.get()));
      return heard != nullptr;
    };
    wait_until(hear, "an announcement");
    std::string text = heard->extra;
    std::erase(text, ' ');
    return text;
  }

 private:
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
};

TEST_CASE_METHOD(ServerFixture,
                 "three processes finish every job, with one killed, one frozen and the server restarted") {
  fill("work", 300);
  const auto killed = start_worker({"hold=1"});
  const auto frozen = start_worker({"hold=1"});
  for (const auto* worker : {&killed, &frozen}) {
    wait_until([&] { return lines_after("ran", (*worker)->output()).size() == 2; }, "it to hold two jobs");
  }
  kill(killed->pid(), SIGKILL);
  kill(frozen->pid(), SIGSTOP);
  const auto healthy = start_worker({});
  wait_until([&] { return lines_after("ran", healthy->output()).size() >= 20; }, "some progress");
  server.crash();
  healthy->wait_for_output("warning job store");
  server.start();
  fill("work", 100, 300);
  wait_until([&] { return count(JobState::done) == 400; }, "every job");
  const std::string stale_key = lines_after("ran", frozen->output()).at(0);
  CHECK(contains(job("work", stale_key).last_error, "lease ran out"));

  // The frozen one wakes to find its jobs gone, fails them in vain, and works on.
  kill(healthy->pid(), SIGTERM);
  CHECK(healthy->wait() == 0);
  write_file(frozen->folder() / "go", "");
  kill(frozen->pid(), SIGCONT);
  fill("work", 10, 400);
  wait_until([&] { return count(JobState::done) == 410; }, "the thawed process to work");
  kill(frozen->pid(), SIGTERM);
  CHECK(frozen->wait() == 0);
  CHECK(count(JobState::done) == 410);
  jobs().for_each({}, [](const StoredJob& one) { REQUIRE_FALSE(contains(one.last_error, "stale")); });
}

TEST_CASE_METHOD(ServerFixture, "a lease is renewed while its job runs, and losing it stops the handler") {
  JobQueueOptions brief = options();
  brief.lease = 300ms;
  brief.max_attempts = 1;
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), brief);
  queue.handle("work", [&](const Job&) {
    barrier.pass();
    this_task::sleep_for(1h);
  });
  queue.enqueue({"work", "a"});
  barrier.open();
  queue.start();
  barrier.wait_for_arrivals(1);
  const auto connection = store->connect();
  wait_until(
      [&] { return connection->execute("SELECT lease_until - updated_at FROM poolstat_jobs")[0][0].number > 900; },
      "three leases");
  CHECK(standing("work", "a") == "running 1");

  connection->execute("UPDATE poolstat_jobs SET claims = claims + 1, lease_until = lease_until + 3600000");
  warnings.wait_for("was taken from this process");
  CHECK(standing("work", "a") == "running 1");
}

TEST_CASE_METHOD(ServerFixture, "a claim passes over a row that is locked") {
  fill("work", 2);
  const auto other = store->connect();
  other->execute("BEGIN");
  other->execute("SELECT 1 FROM poolstat_jobs WHERE key = '0' FOR UPDATE");
  const auto worker = start_worker({"lease=60000"});
  wait_for("work", "1", "done 1");
  CHECK(standing("work", "0") == "pending 0");
  other->execute("ROLLBACK");
  wait_for("work", "0", "done 1");
}

TEST_CASE_METHOD(ServerFixture, "enqueue throws while the server is down or read-only, and results wait for it") {
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  queue.handle("held", [&](const Job&) { barrier.pass(); });
  queue.enqueue({"held", "a"});
  queue.start();
  barrier.wait_for_arrivals(1);
  const auto error = [&] { return message_of<StoreError>([&] { queue.enqueue({"work", "b"}); }); };
  store->connect()->execute("ALTER DATABASE postgres SET default_transaction_read_only = on");
  server.crash();
  barrier.open();
  CHECK(contains(error(), "connection to server on socket"));
  server.start();
  CHECK(contains(error(), "read-only"));

  const auto connection = store->connect();
  connection->execute("SET default_transaction_read_only = off");
  connection->execute("ALTER DATABASE postgres RESET default_transaction_read_only");
  wait_for("held", "a", "done 1");
  CHECK(queue.enqueue({"work", "b"}));
  CHECK_FALSE(contains(warnings.text(), "secret"));
}

TEST_CASE_METHOD(ServerFixture, "a server that hangs holds up neither a statement nor a close") {
  Executor pool;
  JobQueue queue(pool, store->name(), options());
  durable::PostgresConnection connection(durable::PostgresAddress(store->name()), 60s);
  connection.set_timeout(50ms);
  server.signal_all(SIGSTOP);
  CHECK(contains(message_of<StoreError>([&] { connection.execute("SELECT 1"); }), "no answer in 50 ms"));
  const CloseResult result = queue.close({.drain = 0s, .cancel = 0s});
  server.signal_all(SIGCONT);
  CHECK(result.terminated);
  REQUIRE(result.failed.size() == 1);
  CHECK(contains(result.failed[0].detail, "did not answer"));
}

TEST_CASE_METHOD(ServerFixture, "no message shows a password") {
  const std::string here = "?port=5432&host=" + server.socket_folder();
  for (const std::string& rest :
       {"tester:hush@/postgres" + here, "/postgres" + here + "&user=tester&password=hush",
        "tester:hush@/missing" + here, "tester:hush%zz@/postgres" + here, "tester:x@hush@/postgres" + here,
        "tester:x/hush@/postgres" + here, "/postgres" + here + "&password=x&hush",
        "tester:hush@/postgres" + here + "&frob=1"}) {
    const std::string error = message_of<StoreError>([&] { JobStore("postgresql://" + rest); });
    CAPTURE(rest, error);
    CHECK(contains(error, "job store"));
    CHECK_FALSE(contains(error, "hush"));
  }
}

TEST_CASE_METHOD(ServerFixture, "only so many of a fleet hold a drain permit, and each is announced") {
  Listener listener(store->name());
  const auto permit = [&](const std::string& instance) {
    return DrainPermit(store->name(), {.fleet = "shop", .at_a_time = 2, .instance = instance});
  };
  const auto announcement = [](const std::string& event, const std::string& instance, const std::string& held) {
    return R"({"event":")" + event + R"(","fleet":"shop","instance":")" + instance + R"(","permit":)" + held + '}';
  };
  DrainPermit a = permit("a"), b = permit("b"), c = permit("c"), late = permit("late");
  CHECK(a.acquire(60s));
  CHECK(b.close({.drain = 60s}).failed.empty());
  CHECK_FALSE(c.acquire(0s));
  CHECK(listener.next() == announcement("start", "a", "true"));
  CHECK(listener.next() == announcement("start", "b", "true"));

  const CloseResult result = late.close({.drain = 100ms});
  CHECK(result.terminated);
  CHECK(result.drain_time >= 100ms);
  CHECK(result.failed.at(0).detail == "no turn came in time");
  CHECK(listener.next() == announcement("start", "late", "false"));

  std::future<bool> turn = std::async(std::launch::async, [&] { return c.acquire(Duration::forever()); });
  a.release();
  CHECK(turn.get());
  CHECK(listener.next() == announcement("end", "a", "true"));
  CHECK(listener.next() == announcement("start", "c", "true"));
  CHECK(DrainPermit(store->name(), {.fleet = "another"}).acquire(0s));
}

TEST_CASE_METHOD(ServerFixture, "a forked child leaves its parent the permit, and skip_drain ends the wait for one") {
  std::optional<DrainPermit> held(std::in_place, store->name());
  REQUIRE(held->acquire(60s));
  const pid_t child = fork();
  if (child == 0) {
    held.reset();
    _exit(0);
  }
  REQUIRE(waitpid(child, nullptr, 0) == child);

  const std::stop_source hurry;
  hurry.request_stop();
  const CloseResult result =
      DrainPermit(store->name()).close({.drain = Duration::forever(), .skip_drain = hurry.get_token()});
  CHECK(result.failed.at(0).detail == "no turn came in time");
}

TEST_CASE_METHOD(ServerFixture, "a killed holder's permit is freed, and a shutdown goes on without the server") {
  const auto holder = start_worker({"permit=1"});
  holder->wait_for_output("ready");
  DrainPermit permit(store->name());
  CHECK_FALSE(permit.acquire(0s));
  kill(holder->pid(), SIGKILL);
  CHECK(permit.acquire(60s));
  server.crash();
  permit.release();
  CHECK_THROWS_AS(permit.acquire(0s), StoreError);
  const CloseResult result = permit.close({.drain = 0s});
  CHECK(result.terminated);
  CHECK(contains(result.failed.at(0).detail, "connection to server"));
}

}  // namespace

std::unique_ptr<TestStore> make_store() { return std::make_unique<PostgresStore>(); }

}  // namespace poolstat::test
