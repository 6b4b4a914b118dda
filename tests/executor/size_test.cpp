// The number of threads, and changing it. The numbers are those of the statements in docs/executor.md.
#include <sys/syscall.h>
#include <unistd.h>

#include <sstream>

#include "record/kernel_text.hpp"
#include "record/thread_id.hpp"
#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

using record::EventKind;

TEST_CASE("14 spare threads leave after the keep-alive") {
  const bool core_too = GENERATE(false, true);
  Executor pool(
      {.core_threads = 1, .max_threads = 3, .queue_capacity = 0, .keep_alive = 5ms, .core_threads_time_out = core_too});
  const Gate gate;
  for (int i = 0; i < 3; ++i) pool.post(gate);
  CHECK(pool.thread_count() == 3);
  gate.open();
  CHECK(eventually([&] { return pool.thread_count() == (core_too ? 0 : 1); }));
  CHECK(pool.submit([] { return 1; }).get() == 1);
}

TEST_CASE("14 the last thread never leaves a task behind") {
  Executor pool({.core_threads = 0, .keep_alive = 0s});
  for (int i = 0; i < 1000; ++i) REQUIRE(pool.submit(nothing).wait_for(patience) == std::future_status::ready);
}

TEST_CASE("14 an idle worker sleeps with no time-out") {
  Executor pool({.core_threads = 1});
  const std::string task = "/proc/self/task/" + std::to_string(pool.submit(record::own_thread_id).get());
  CHECK(eventually([&] {
    std::string call, address, operation, value, timeout;
    std::istringstream(record::kernel_text(task + "/syscall")) >> call >> address >> operation >> value >> timeout;
    return call == std::to_string(SYS_futex) && timeout == "0x0";
  }));
}

TEST_CASE("15 reconfigure changes everything or nothing") {
  Executor pool({.core_threads = 1, .max_threads = 2, .queue_capacity = 5});
  CHECK_THROWS_AS(pool.reconfigure({.core_threads = 3, .queue_capacity = 9}), std::invalid_argument);
  CHECK((pool.settings().core_threads == 1U && pool.settings().queue_capacity == 5U));
  CHECK(pool.reconfigure({.core_threads = 3, .max_threads = 4, .queue_capacity = 9, .keep_alive = 2s}));
  CHECK((pool.settings().core_threads == 3U && pool.settings().keep_alive->nanoseconds() == 2s));
  CHECK(only(EventKind::reconfigured, Onlooker().events()).back().detail ==
        "core_threads 3, max_threads 4, queue_capacity 9, keep_alive 2000ms");
}

TEST_CASE("16 raising core starts threads at once and lowering a size harms no task") {
  Executor pool({.core_threads = 1, .queue_capacity = 10});
  const Gate gate;
  for (int i = 0; i < 8; ++i) pool.post(gate);
  REQUIRE(pool.reconfigure({.core_threads = 4, .max_threads = 4}));
  CHECK(pool.thread_count() == 4);
  gate.wait_for_arrivals(4);

  REQUIRE(pool.reconfigure({.core_threads = 1, .max_threads = 1, .queue_capacity = 1}));
  CHECK((pool.ledger().queued == 4 && !pool.try_post(nothing)));
  gate.open();
  CHECK(eventually([&] { return pool.thread_count() == 1 && pool.ledger().succeeded == 8; }));
}

TEST_CASE("17 reconfigure is refused during shutdown but a drain can get more threads") {
  Executor pool({.core_threads = 1});
  const Gate gate;
  for (int i = 0; i < 3; ++i) pool.post(gate);
  CHECK_THROWS_AS(pool.add_drain_threads(1), std::logic_error);
  pool.shutdown();
  CHECK_FALSE(pool.reconfigure({.max_threads = 7}));
  CHECK(contains(only(EventKind::reconfigure_refused, Onlooker().events()).back().detail, "max_threads 7"));
  CHECK(pool.add_drain_threads(5) == 2);
  gate.wait_for_arrivals(3);
  gate.open();
}

}  // namespace
}  // namespace poolstat::test
