// What a release stored must open, whole, in every later one. The files in tests/fixtures never change.
#include "durable/fixture.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

void restore(const TestStore& store, const std::string& name) {
  const std::string stem = std::string(FIXTURES) + "/" + name;
  if (!store.name().starts_with("postgresql:")) return write_file(store.name(), read_file(stem + ".sqlite"));
  const std::string dump = read_file(stem + ".postgresql.sql");
  const auto connection = store.connect();
  for (std::size_t start = 0, end = 0; (end = dump.find(";\n", start)) != std::string::npos; start = end + 1)
    connection->execute(dump.substr(start, end - start));
}

TEST_CASE_METHOD(QueueFixture, "a store of version 1 opens with every job and runs those that are left") {
  restore(*store, "store-1");
  CHECK(standing("mail", "done") == "done 1");
  CHECK(standing("mail", "dead") == "dead 2");
  CHECK(standing("mail", "waiting") == "waiting 1");
  CHECK(standing("mail", "running") == "running 1");
  CHECK(standing("mail", "pending") == "pending 0");
  CHECK(job("mail", "dead").last_error == "no such mailbox");
  CHECK(job("mail", "done").worker.starts_with("shop-0:"));
  CHECK(jobs().payload("mail", "pending") == std::string("caf\xc3\xa9\0\xff", 7));
  CHECK(job("digest", std::string(periodic_job_key)).period == 24h);
  CHECK(job("digest", std::string(periodic_job_key)).last_run);

  Executor pool(threads(1));
  JobQueue queue(pool, store->name(), options());
  queue.handle("mail", [](const Job&) {});
  CHECK_FALSE(queue.enqueue({.type = "mail", .key = "done"}));
  CHECK(queue.enqueue({.type = "mail", .key = "new"}));
  queue.start();
  wait_for("mail", "pending", "done 1");
  wait_for("mail", "waiting", "done 2");
  wait_for("mail", "running", "done 2");
  wait_for("mail", "new", "done 1");
  CHECK(standing("mail", "dead") == "dead 2");
}

}  // namespace
}  // namespace poolstat::test
