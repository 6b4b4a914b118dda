// What only SQLite does.
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "durable/fixture.hpp"
#include "durable/sqlite_connection.hpp"
#include "support/catch.hpp"

namespace poolstat::test {

std::unique_ptr<TestStore> make_store() {
  class SqliteStore final : public TestStore {
    [[nodiscard]] std::string name() const override { return folder_ / "jobs.db"; }
    [[nodiscard]] std::unique_ptr<durable::Connection> connect() const override {
      return std::make_unique<durable::SqliteConnection>(name(), durable::IfMissing::create, 60s);
    }
    ScopedFolder folder_;
  };
  return std::make_unique<SqliteStore>();
}

namespace {

namespace fs = std::filesystem;

// While it lives, no file of this process grows past the size. Unlike a small file system, that needs no privilege.
class FullDisk {
 public:
  explicit FullDisk(rlim_t bytes) {
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual_);
    const rlimit full{bytes, usual_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &full);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk() { setrlimit(RLIMIT_FSIZE, &usual_); }

 private:
  rlimit usual_{};
};

TEST_CASE_METHOD(QueueFixture, "a dead owner's jobs are recovered at once, and a frozen owner's are left alone") {
  fill("work", 2);
  const auto owner = start_worker({"hold=1", "fork=1"});  // its forked child outlives it
  wait_until([&] { return lines_after("ran", owner->output()).size() == 2; }, "two jobs to start");
  kill(owner->pid(), SIGSTOP);
  fill("work", 1, 2);
  const Words never_polls{"lease=3600000", "poll=3600000"};
  const auto neighbour = start_worker(never_polls);
  wait_for("work", "2", "done 1");
  CHECK(count(JobState::running) == 2);

  kill(owner->pid(), SIGKILL);
  wait_until([&] { return owner->has_ended(); }, "its death");
  const auto successor = start_worker(never_polls);
  wait_for("work", "0", "done 2");
  wait_for("work", "1", "done 2");
}

TEST_CASE_METHOD(QueueFixture, "a full disk makes enqueue throw, damages nothing, and delays results") {
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  queue.handle("held", [&](const Job&) { barrier.pass(); });
  queue.start();
  queue.enqueue({"held", "a"});
  barrier.wait_for_arrivals(1);
  std::size_t accepted = 0;
  std::string error;
  {
    const FullDisk nearly(fs::file_size(store->name() + "-wal") + 200'000);
    error = message_of<StoreError>([&] {
      for (; accepted < 100; ++accepted) queue.enqueue({"work", std::to_string(accepted), std::string(10'000, 'p')});
    });
    const FullDisk wholly(0);
    barrier.open();
    warnings.wait_for("disk I/O error");
  }
  CHECK(error == "job store " + store->name() + ": disk I/O error (File too large)");
  CHECK(accepted > 0);
  wait_for("held", "a", "done 1");
  CHECK(count(JobState::pending) == accepted);
  CHECK(queue.enqueue({"work", std::to_string(accepted)}));
  CHECK(store->connect()->execute("PRAGMA integrity_check").at(0).at(0).text == "ok");
}

TEST_CASE_METHOD(QueueFixture, "a store that is deleted or overwritten in use makes enqueue throw") {
  Executor pool;
  std::optional<JobQueue> queue(std::in_place, pool, store->name(), options());
  queue->enqueue({"work", "a"});
  const auto error = [&] { return message_of<StoreError>([&] { queue->enqueue({"work", "b"}); }); };
  SECTION("deleted") {
    fs::remove(store->name() + GENERATE("", "-wal"));
    CHECK(contains(error(), "deleted or moved"));
  }
  SECTION("overwritten") {
    write_file(store->name(), "someone's notes");
    CHECK(contains(error(), "overwritten"));
    queue.reset();
    CHECK(read_file(store->name()) == "someone's notes");
  }
}

TEST_CASE_METHOD(QueueFixture, "a file that is no store of this version is refused, and keeps every byte") {
  std::string cause;
  SECTION("text") {
    write_file(store->name(), std::string(5000, 'x'));
    cause = "not a database";
  }
  SECTION("another program's") {
    store->connect()->execute("CREATE TABLE customers (name)");
    cause = "other program's";
  }
  SECTION("cut short") {
    fill("work", 1);
    fs::resize_file(store->name(), 5000);
    cause = "malformed";
  }
  SECTION("newer, with that news still in its log") {
    fill("work", 1);
    store->connect()->execute("UPDATE poolstat_schema SET version = 99");
    REQUIRE(fs::file_size(store->name() + "-wal") > 0);
    cause = "version 99, newer than";
  }
  const auto bytes = [&] { return read_file(store->name()) + read_file(store->name() + "-wal"); };
  const std::string before = bytes();
  const std::string error = message_of<StoreError>([&] { fill("work", 2); });
  CAPTURE(error);
  CHECK(contains(error, cause));
  CHECK(contains(error, store->name()));
  CHECK((bytes() == before));
}

TEST_CASE_METHOD(QueueFixture, "a store is private, and a name that cannot be one is refused") {
  fill("work", 1);
  CHECK(fs::status(store->name()).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(store->connect()->execute("PRAGMA journal_mode").at(0).at(0).text == "wal");
  Executor pool;
  const auto error = [&](const std::string& name) { return message_of<StoreError>([&] { JobQueue(pool, name); }); };
  const ScopedFolder folder;
  mkfifo((folder / "fifo").c_str(), 0600);
  CHECK(contains(error(folder / "fifo"), "not a regular file"));
  CHECK(contains(error(folder / "missing/jobs.db"), "No such file or directory"));
  CHECK(contains(error(""), "cannot be empty"));
  for (const char* address : {"postgress://me:secret@/shop", "user=me password=secret"}) {
    CHECK(contains(error(address), "postgresql://"));
    CHECK_FALSE(contains(error(address), "secret"));
  }
  CHECK_THROWS_AS(DrainPermit(store->name()), std::invalid_argument);
}

TEST_CASE_METHOD(QueueFixture, "a store that stays locked fails an enqueue, and does not hold up a close") {
  JobQueueOptions impatient = options();
  impatient.store_timeout = 20ms;
  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), impatient);
  queue.handle("work", [&](const Job&) { barrier.pass(); });
  queue.enqueue({"work", "a"});
  queue.start();
  barrier.wait_for_arrivals(1);
  const auto hog = store->connect();
  hog->execute("BEGIN IMMEDIATE");
  CHECK(contains(message_of<StoreError>([&] { queue.enqueue({"work", "b"}); }), "locked"));
  barrier.open();
  wait_until([&] { return pool.ledger().completed == 1; }, "the handler");
  const CloseResult result = queue.close({.drain = 0s, .cancel = 0s});
  CHECK(result.terminated);
  REQUIRE(result.failed.size() == 1);
  CHECK(result.failed[0].name == "job store");
  hog->execute("ROLLBACK");
  wait_for("work", "a", "done 1");
}

TEST_CASE_METHOD(QueueFixture, "writers that wait share one commit, and one's failure is its own") {
  fill("work", 0);
  const auto database = durable::open_database(store->name(), durable::IfMissing::fail, 60s);
  database->read([](durable::Connection& connection) {
    CHECK(connection.execute("PRAGMA synchronous").at(0).at(0).number == 2);  // FULL
    connection.execute("CREATE TABLE numbers (number CHECK (number <> 3))");
  });
  const int first = GENERATE(0, 10);
  std::atomic<int> failures = 0;
  std::vector<std::jthread> writers;
  writers.emplace_back([&] { database->write([&](durable::Connection&) { barrier.pass(); }); });
  barrier.wait_for_arrivals(1);
  for (std::int64_t number = first; number < first + 6; ++number) {
    std::atomic<pid_t> tid = 0;
    writers.emplace_back([&, number] {
      const durable::Work work = [&](durable::Connection& connection) {
        connection.execute("INSERT INTO numbers VALUES ($1)", {number});
      };
      tid = gettid();
      failures += message_of<StoreError>([&] { database->write(work); }).empty() ? 0 : 1;
    });
    wait_until([&] { return tid != 0 && state_of(tid) == 'S'; }, "the writer to wait");
  }
  const std::uintmax_t log_before = fs::file_size(store->name() + "-wal");
  barrier.open();
  writers.clear();
  const std::uintmax_t pages_written = (fs::file_size(store->name() + "-wal") - log_before) / 4096;
  CHECK(failures == (first == 0 ? 1 : 0));
  CHECK(store->connect()->execute("SELECT count(*) FROM numbers").at(0).at(0).number == 6 - failures);
  if (first != 0) CHECK(pages_written < 6);
}

TEST_CASE_METHOD(QueueFixture, "a forked child cannot use its parent's queue, nor harm it") {
  Executor pool;
  std::optional<JobQueue> queue(std::in_place, pool, store->name(), options());
  const pid_t child = fork();
  if (child == 0) {
    const bool is_refused = contains(message_of<StoreError>([&] { queue->enqueue({"work", "a"}); }), "forked");
    queue.reset();
    _exit(is_refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(queue->enqueue({"work", "a"}));
}

TEST_CASE_METHOD(QueueFixture, "the receipts sample picks up where its deadline left it") {
  fill("receipt", 500);
  const Result first = run({.command = {RECEIPTS, store->name(), "1", "new"}});
  const std::size_t left = count(JobState::pending);
  CHECK(contains(first.output, "order 1 already has a receipt"));
  CHECK(contains(first.output, " " + std::to_string(left) + " left for the next start"));
  CHECK(left + count(JobState::done) == 501);
  wait_until([&] { return contains(run({.command = {RECEIPTS, store->name()}}).output, "sent"); }, "another receipt");
  CHECK(count(JobState::pending) < left);
}

}  // namespace
}  // namespace poolstat::test
