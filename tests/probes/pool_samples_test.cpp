// The programs of samples/pools, with the real asio and oneTBB, watched from outside.
#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

void watch_sample(const char* program, const std::string& pool) {
  std::array<int, 2> keyboard{};
  REQUIRE(pipe2(keyboard.data(), O_CLOEXEC) == 0);
  const auto press_enter = [&] { REQUIRE(write(keyboard[1], "\n", 1) == 1); };
  Fork child([&] {
    dup2(keyboard[0], STDIN_FILENO);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    return execl(program, program, nullptr) == 0;
  });

  Onlooker onlooker(child.pid());
  CHECK(onlooker.task("read-command").site.file.ends_with(pool + "_pool.cpp"));
  REQUIRE(eventually([&] { return onlooker.pool(pool).ledger.queued == 3; }));
  const record::Pool before = onlooker.pool(pool);
  CHECK((before.is_probe && before.ledger.active == 1 && before.queued.at(0).name == "flush"));

  press_enter();
  REQUIRE(eventually([&] { return onlooker.pool(pool).ledger.abandoned == 3; }));
  const record::Pool after = onlooker.pool(pool);
  CHECK((after.ledger.balanced && after.ledger.completed == 4 && after.ledger.succeeded == 1));
  CHECK((after.abandoned.at(0).name == "flush" && after.abandoned[0].count == 3));
  press_enter();
  CHECK(child.wait() == 0);
}

TEST_CASE("a probe names asio's tasks and counts those that its pool drops") { watch_sample(ASIO_POOL, "asio"); }

TEST_CASE("a probe names oneTBB's tasks and counts those that a group drops") { watch_sample(TBB_POOL, "tbb"); }

}  // namespace
}  // namespace poolstat::test
