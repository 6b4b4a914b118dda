// What durability costs. The stores are made in TMPDIR, which should be on a real disk.
#include <sqlite3.h>

#include <cstdio>
#include <poolstat/durable.hpp>
#include <thread>

#include "durable/job_table.hpp"
#include "durable/postgres_server.hpp"
#include "executor/table.hpp"

namespace poolstat::bench {
namespace {

using namespace std::chrono_literals;

constexpr int rounds = 9, jobs_in_a_round = 2000, claims_in_a_round = 100;
constexpr std::size_t payload_bytes = 100;

// What someone would write by hand: the least table that keeps keys unique, with the queue's durability settings.
class PlainLoop {
 public:
  explicit PlainLoop(const std::string& file) {
    check(sqlite3_open(file.c_str(), &database_));
    check(sqlite3_exec(database_,
                       "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                       "CREATE TABLE jobs (type, key, payload, state, UNIQUE (type, key))",
                       nullptr, nullptr, nullptr));
    check(sqlite3_prepare_v2(database_, "INSERT INTO jobs VALUES (?, ?, ?, 'pending')", -1, &insert_, nullptr));
  }
  PlainLoop(const PlainLoop&) = delete;
  PlainLoop& operator=(const PlainLoop&) = delete;
  ~PlainLoop() {
    sqlite3_finalize(insert_);
    sqlite3_close(database_);
  }

  bool enqueue(const Job& job) {
    for (int index = 0; const std::string* part : {&job.type, &job.key, &job.payload}) {
      check(sqlite3_bind_text(insert_, ++index, part->data(), static_cast<int>(part->size()), SQLITE_STATIC));
    }
    const int status = sqlite3_step(insert_);
    check(sqlite3_reset(insert_));
    return status == SQLITE_DONE;
  }

 private:
  void check(int status) const {
    if (status != SQLITE_OK) throw std::runtime_error(sqlite3_errmsg(database_));
  }

  sqlite3* database_ = nullptr;
  sqlite3_stmt* insert_ = nullptr;
};

template <class Queue>
Contender enqueuing(std::string name, Queue& queue, int threads) {
  return {std::move(name), [&queue, threads, first = 0]() mutable {
            const Clock::time_point start = Clock::now();
            std::vector<std::jthread> producers(threads);
            for (int thread = 0; thread < threads; ++thread) {
              producers[thread] = std::jthread([&, thread] {
                for (int i = thread; i < jobs_in_a_round; i += threads) {
                  if (!queue.enqueue({"work", std::to_string(first + i), std::string(payload_bytes, 'p')}))
                    std::abort();
                }
              });
            }
            producers.clear();
            first += jobs_in_a_round;
            return nanoseconds_since(start) / jobs_in_a_round;
          }};
}

void measure_enqueue() {
  const test::ScopedFolder folder;
  Executor pool;
  PlainLoop plain(folder / "plain.db");
  JobQueue shared(pool, folder / "shared.db");
  JobQueue alone(pool, folder / "alone.db");
  const std::vector<Figure> figures =
      compare({enqueuing("poolstat, 8 threads", shared, 8), enqueuing("plain loop", plain, 1),
               enqueuing("poolstat, 1 thread", alone, 1)},
              rounds);
  const double ratio = figures[1].median / figures[0].median;
  Table::print("enqueue on SQLite, 8 threads", fixed(ratio, 2) + "x the plain loop", "at least 2x", ratio >= 2,
               figures);
}

// Half of the jobs are done and half are due, so that both the table and the index of due jobs grow.
std::shared_ptr<durable::Database> filled(const std::string& store, std::int64_t jobs) {
  std::shared_ptr<durable::Database> database = durable::open_database(store, durable::IfMissing::create, 10min);
  database->write([&](durable::Connection& connection) {
    const bool is_sqlite = connection.dialect() == durable::Dialect::sqlite;
    connection.execute(
        std::string(
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $1)"
            " INSERT INTO poolstat_jobs (type, key, payload, state, created_at, updated_at, due_at) SELECT 'work', ") +
            (is_sqlite ? "n" : "int8send(n)") +
            ", $2, CASE WHEN n * 2 > $1 THEN 'pending' ELSE 'done' END, n, n, CASE WHEN n * 2 > $1 THEN n END FROM "
            "numbers",
        {jobs, durable::Bytes{std::string(payload_bytes, 'p')}});
  });
  return database;
}

// A claim with its commit, as a queue makes it. The jobs are put back outside the timing.
Contender claiming(std::string name, const std::shared_ptr<durable::Database>& database) {
  return {std::move(name), [database] {
            std::vector<durable::Claim> claims(claims_in_a_round);
            const Clock::time_point start = Clock::now();
            for (durable::Claim& claim : claims) {
              database->write([&](durable::Connection& connection) {
                claim = durable::JobTable(connection).claim({1, "bench", 30s}, "work", false, 1).at(0);
              });
            }
            const double time = nanoseconds_since(start) / claims_in_a_round;
            database->write([&](durable::Connection& connection) {
              for (const durable::Claim& claim : claims) durable::JobTable(connection).refund(claim);
            });
            return time;
          }};
}

void measure_claim(const std::string& kind, const std::string& small, const std::string& large) {
  const std::vector<Figure> figures = compare(
      {claiming("1,000,000 jobs", filled(large, 1'000'000)), claiming("1,000 jobs", filled(small, 1000))}, rounds);
  const double ratio = figures[0].median / figures[1].median;
  Table::print("claim on " + kind + ", a million jobs", fixed(ratio, 2) + "x a thousand's", "at most 2x", ratio <= 2,
               figures);
}

void measure_claims() {
  const test::ScopedFolder folder;
  measure_claim("SQLite", folder / "small.db", folder / "large.db");
  const test::PostgresServer small(/*syncs=*/true), large(/*syncs=*/true);
  measure_claim("PostgreSQL", small.address(), large.address());
}

}  // namespace
}  // namespace poolstat::bench

int main() try {
  poolstat::bench::measure_enqueue();
  poolstat::bench::measure_claims();
} catch (const std::exception& error) {
  std::fprintf(stderr, "durable_bench: %s\n", error.what());
  return 1;
}
