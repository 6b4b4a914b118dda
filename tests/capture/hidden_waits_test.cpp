// Waits that look like something else from outside. tests/systems/libcs runs those with a tag on other C libraries too.
#include <cstdlib>
#include <set>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

using namespace std::chrono_literals;
using model::WaitKind;

Launch other_waits(const std::string& variant) {
  const char* folder = std::getenv("POOLSTAT_SAMPLES_DIR");
  return {{folder != nullptr ? folder + std::string("/other_waits") : target_path("other_waits"), variant}};
}

TEST_CASE("a cycle of priority-inheriting mutexes is a deadlock", "[any-libc]") {
  const std::size_t size = GENERATE(1, 2, 3);
  Child target(other_waits("inherit" + std::to_string(size)));
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--window", "100ms"});
  INFO(verdict.text);
  REQUIRE(verdict.status == model::Status::stuck);
  CHECK(verdict.findings.at(0).id == model::FindingId::deadlock);
  std::set<model::Pid> owners;
  for (const model::Thread& thread : verdict.threads) {
    if (thread.name != "taker") continue;
    CHECK(thread.wait.kind == WaitKind::mutex);
    CHECK(thread.wait.name.starts_with("inheriting"));
    owners.insert(thread.wait.owner.value().tid);
  }
  CHECK(owners.size() == size);
}

TEST_CASE("a thread that was notified waits for its mutex, and no longer for the condition", "[any-libc]") {
  Child target(other_waits("notified"));
  target.settle();
  const Verdict verdict = ask_tool({"stacks", target.id()});
  INFO(verdict.text);
  REQUIRE(verdict.threads.size() == 3);
  for (const model::Thread& thread : verdict.threads) {
    if (thread.name != "notified") continue;
    CHECK(thread.wait.kind == WaitKind::mutex);
    // musl's plain mutex records no owner.
    if (!stack_of(verdict, thread).recovered) CHECK(thread.wait.owner == model::Owner{target.pid(), target.pid()});
  }
}

TEST_CASE("futex_waitv and io_uring_enter have their names and their time-outs") {
  const std::string variant = GENERATE("waitv", "timed-waitv", "ring");
  Child target(other_waits(variant));
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "100ms"});
  INFO(verdict.text);
  const model::Wait& wait = verdict.threads.at(0).wait;
  CHECK(wait.call == (variant == "ring" ? "io_uring_enter" : "futex_waitv"));
  CHECK(wait.timed == (variant != "waitv"));
  CHECK(contains(verdict.text, "for at most") == (variant != "waitv"));
  if (variant == "ring") CHECK(wait.timeout == 1h);
  if (variant == "timed-waitv") CHECK((wait.time_left > 55min && wait.time_left < 1h));
}

}  // namespace
}  // namespace poolstat::test
