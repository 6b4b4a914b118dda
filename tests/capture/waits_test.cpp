#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "capture/known_waits.hpp"
#include "capture/procfs/proc_text.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

using namespace std::chrono_literals;
using model::WaitKind;

TEST_CASE("each kind of wait is decoded") { check_known_waits({{target_path("waits")}}); }

TEST_CASE("each kind of wait is decoded without libc's debug package") {
  const NamelessLibc libc;
  check_known_waits(libc.launch({target_path("waits")}));
}

TEST_CASE("each kind of wait is decoded in a static program") { check_known_waits({{target_path("waits_static")}}); }

TEST_CASE("with no name at all, memory still gives owners, and the rest is not guessed") {
  Child target({{target_path("waits_static_stripped")}});
  target.settle();
  const Verdict verdict = ask_tool({"stacks", target.id()});
  INFO(verdict.text);
  for (const char* thread : {"mutex", "timed-mutex", "stdio"})
    CHECK(thread_in(verdict, thread).wait.owner == model::Owner{target.pid(), target.pid()});
  CHECK(thread_in(verdict, "join").wait.owner == model::Owner{target.pid(), target.thread_named("mutex")});
  for (const char* thread : {"condition", "semaphore", "reader", "future"}) {
    CHECK(thread_in(verdict, thread).wait.kind == WaitKind::futex);
    CHECK_FALSE(thread_in(verdict, thread).wait.owner);
  }
}

TEST_CASE("timed waits are still decoded after the process was stopped and continued") {
  Child target({{target_path("waits")}});
  target.settle();
  kill(target.pid(), SIGSTOP);
  wait_until(
      [&] { return std::ranges::all_of(threads_of(target.pid()), [](pid_t tid) { return state_of(tid) == 'T'; }); },
      "the stop");
  kill(target.pid(), SIGCONT);
  target.settle();
  REQUIRE(read_file("/proc/" + std::to_string(target.thread_named("sleep")) + "/syscall")
              .starts_with(std::to_string(SYS_restart_syscall) + " "));
  const Verdict verdict = ask_tool({"stacks", target.id()});
  CHECK(thread_in(verdict, "sleep").wait.kind == WaitKind::sleep);
  CHECK(thread_in(verdict, "poll").wait.descriptor_count == 2);
  CHECK(thread_in(verdict, "timed-mutex").wait.owner == model::Owner{target.pid(), target.pid()});
}

TEST_CASE("the time off the processor lies between what the test's own clock allows") {
  const auto before_start = std::chrono::steady_clock::now();
  Child target({{target_path("waits")}});
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--window", "500ms"});
  const model::Span off_cpu = thread_in(verdict, "mutex").off_cpu.value();
  CHECK(off_cpu > 250ms);  // the scheduler's clock leaves out time that a hypervisor takes
  CHECK(off_cpu < std::chrono::steady_clock::now() - before_start);
}

TEST_CASE("a stat line is parsed whatever the thread is called") {
  std::string line = "7 (a) R 1 (b) D 3 4 0 0 0 64";
  for (int field = 10; field <= 52; ++field) line += " " + std::to_string(field);
  const capture::Stat stat = capture::parse_stat(line).value();
  CHECK(stat.name == "a) R 1 (b");
  CHECK(stat.state == model::ThreadState::uninterruptible);
  CHECK(stat.parent == 3);
  CHECK(stat.forked);
  CHECK(stat.start_ticks == 22);
  CHECK(stat.processor == 39);
  for (const char* broken : {"", ")(", "7 (a) S 1"}) CHECK_FALSE(capture::parse_stat(broken));
}

TEST_CASE("a syscall line has three forms") {
  CHECK_FALSE(capture::parse_syscall("running\n"));
  CHECK(capture::parse_syscall("-1 0x10 0x20\n") == capture::SystemCall{.number = -1, .sp = 16, .pc = 32});
  CHECK(capture::parse_syscall("202 0x1 0x2 0x3 0x4 0x5 0x6 0x10 0x20\n") ==
        capture::SystemCall{202, {1, 2, 3, 4, 5, 6}, 16, 32});
}

TEST_CASE("a mapped path keeps its spaces and loses its mark of deletion") {
  const auto mappings = capture::parse_maps(
      "1000-2000 r-xs 00001000 fe:00 12   /opt/my app/bin (deleted)\nnonsense\n3000-4000 rw-p 00000000 00:00 0\n");
  REQUIRE(mappings.size() == 2);
  CHECK(mappings[0].path == "/opt/my app/bin");
  CHECK((mappings[0].executable && mappings[0].shared && !mappings[0].writable));
  CHECK(mappings[1].path.empty());
}

}  // namespace
}  // namespace poolstat::test
