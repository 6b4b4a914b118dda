#include <sys/wait.h>

#include <csignal>
#include <random>
#include <thread>

#include "capture/capture.hpp"
#include "capture/unwind/thread_stop.hpp"
#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

using namespace std::chrono_literals;

// Without the policy that decides which threads are safe to stop.
auto stop_directly(pid_t tid) {
  const capture::Proc proc = capture::Proc::open(tid);
  capture::ProcessMemory memory(proc);
  capture::AddressSpace space(memory);
  return capture::stop_and_copy(tid, space, [] { return true; });
}

bool is_traced(pid_t tid) {
  return !contains(read_file("/proc/" + std::to_string(tid) + "/status"), "TracerPid:\t0\n");
}

void check_signal_count(Child& target, int sent) {
  const std::string count = "[" + std::to_string(sent) + "]";
  wait_until([&] { return kill(target.pid(), SIGUSR1) == 0 && contains(target.output(), count); },
             "the count to be " + count);
  CHECK_FALSE(contains(target.output(), "[" + std::to_string(sent + 1) + "]"));
}

void look_at_blocked(int looks) {
  const NamelessLibc libc;
  Child target(libc.launch({target_path("sensitive"), "blocked"}));
  target.settle();
  const auto schedules = [&] {
    Words all;
    for (const pid_t tid : threads_of(target.pid()))
      all.push_back(read_file("/proc/" + target.id() + "/task/" + std::to_string(tid) + "/schedstat"));
    return all;
  };
  const Words before = schedules();
  REQUIRE(before.size() == 5);
  for (int look = 0; look < looks; ++look) {
    const Words arguments = look % 10 == 0 ? Words{target.id(), "--window", "1ms"} : Words{"stacks", target.id()};
    REQUIRE(run_tool(arguments).status == 0);
  }
  CHECK(target.output() == "ready\n");
  CHECK(schedules() == before);
}

TEST_CASE("100 looks do not wake a blocked thread") { look_at_blocked(100); }

TEST_CASE("500 looks do not wake a blocked thread", "[.long]") { look_at_blocked(500); }

void look_at_busy(const std::string& mode, int looks) {
  const NamelessLibc libc;
  Child target(libc.launch({target_path("sensitive"), mode}));
  target.wait_for_output("ready");
  int with_stack = 0;
  for (int look = 0; look < looks; ++look) {
    const Verdict verdict = ask_tool({"stacks", target.id()});
    REQUIRE(target.output() == "ready\n");
    if (thread_in(verdict, target.thread_named("loop")).stack) ++with_stack;
  }
  CHECK(with_stack > looks / 2);
}

TEST_CASE("150 looks give a busy event loop no EINTR and no short write") { look_at_busy("event-loop", 150); }

TEST_CASE("500 looks give a busy event loop no EINTR and no short write", "[.long]") {
  look_at_busy("event-loop", 500);
}

TEST_CASE("a thread that computes between large writes gets no short write") { look_at_busy("bursts", 100); }

#ifdef __aarch64__
TEST_CASE("a stop that lands in a call which fails with EINTR does it no other harm") {
  Child target({{target_path("sensitive"), "blocked"}});
  target.settle();
  CHECK(std::holds_alternative<capture::ThreadCopy>(stop_directly(target.thread_named("epoll"))));
  target.wait_for_output("harmed in epoll_wait: Interrupted system call");
}
#else
TEST_CASE("a stop that lands in a call which would fail with EINTR makes it restart") {
  Child target({{target_path("sensitive"), "blocked"}});
  target.settle();
  for (const char* name : {"epoll", "sigtimedwait", "recv"}) {
    CHECK(std::holds_alternative<capture::ThreadCopy>(stop_directly(target.thread_named(name))));
    target.settle();
    CHECK(target.output() == "ready\n");
  }
  // This is why such a thread is never stopped, and shows that the target does notice.
  stop_directly(target.thread_named("write"));
  target.wait_for_output("harmed in write");
}
#endif

TEST_CASE("a thread in uninterruptible sleep does not stop, and is let go") {
  Child target({{sample_path("spawn_stuck")}});
  target.settle();
  const pid_t tid = target.thread_named("spawner");
  CHECK(std::get<capture::StopFailure>(stop_directly(tid)) == capture::StopFailure::did_not_stop);
  wait_until([&] { return !is_traced(tid); }, "the thread to be released");
  CHECK(run({{"cat", target.folder() / "log.fifo"}}).status == 0);
  CHECK(target.wait() == 0);
}

TEST_CASE("no signal is lost and nothing stays stopped when the tracer is killed at any moment") {
  Child target({{target_path("sensitive"), "signals"}});
  target.wait_for_output("ready");
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  int sent = 0;
  for (int round = 0; round < 200; ++round) {
    // A tracer that does nothing but stop the thread is killed inside a stop far more often than the tool would be.
    const pid_t tracer = fork();
    if (tracer == 0) {
      while (true) stop_directly(target.pid());
    }
    for (auto count = random() % 40; count > 0; --count) {
      if (sigqueue(target.pid(), SIGRTMIN, {}) == 0) ++sent;
      std::this_thread::sleep_for(random() % 100 * 1us);
    }
    kill(tracer, SIGKILL);
    waitpid(tracer, nullptr, 0);
    REQUIRE_FALSE(is_traced(target.pid()));
    REQUIRE(state_of(target.pid()) == 'R');
  }
  check_signal_count(target, sent);
}

TEST_CASE("the tool itself may be killed at any moment") {
  const NamelessLibc libc;
  Child target(libc.launch({target_path("sensitive"), "signals"}));
  target.wait_for_output("ready");
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (int round = 1; round <= 50; ++round) {
    {
      const Child tool({{tool_path(), "stacks", target.id()}});
      std::this_thread::sleep_for(random() % 50'000 * 1us);
      REQUIRE(sigqueue(target.pid(), SIGRTMIN, {}) == 0);
    }
    REQUIRE_FALSE(is_traced(target.pid()));
    REQUIRE(state_of(target.pid()) == 'R');
  }
  check_signal_count(target, 50);
}

TEST_CASE("libunwind does not take over C++ exceptions in the tool") {
  const Result result = run({{tool_path(), "report", "missing.json"}, {"LD_DEBUG=bindings"}});
  CHECK(result.status == 3);
  CHECK(contains(result.errors, "libgcc_s.so.1 [0]: normal symbol `_Unwind_RaiseException'"));
  CHECK_FALSE(contains(result.errors, "libunwind.so.8 [0]: normal symbol `_Unwind_RaiseException'"));
}

}  // namespace
}  // namespace poolstat::test
