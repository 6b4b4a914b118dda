#include "support/catch.hpp"
#include "tool/catalogue.hpp"

namespace poolstat::test {
namespace {

using model::FindingId;
using model::Severity;
using model::Status;

void check_on_both_libcs(const std::vector<ExpectedHang>& hangs) {
  check_catalogue(hangs, [](const Words& command) { return Launch{command}; });
  const NamelessLibc libc;
  check_catalogue(hangs, [&](const Words& command) { return libc.launch(command); });
}

Verdict unprompted_verdict(const std::string& program, const std::string& variant = "") {
  Child target({{sample_path(program), variant}});
  target.settle(program == "spin_on_flag" ? 1 : 0);
  return ask_tool({target.id(), "--window", "100ms"});
}

TEST_CASE("hangs on locks are explained") { check_on_both_libcs(lock_hangs()); }
TEST_CASE("hangs on waits with no owner are explained") { check_on_both_libcs(ownerless_hangs()); }
TEST_CASE("hangs in I/O are explained") { check_on_both_libcs(io_hangs()); }
TEST_CASE("spins, sleeps, stops and signals are explained") { check_on_both_libcs(other_hangs()); }

TEST_CASE("without --exiting, what can never clear is still an error") {
  for (const char* program : {"lock_cycle", "relock", "join_under_lock", "plugin_unload", "owner_gone"}) {
    const Verdict verdict = unprompted_verdict(program);
    INFO(verdict.text);
    REQUIRE(verdict.findings.size() == 1);
    CHECK(verdict.findings[0].id ==
          (program == std::string("owner_gone") ? FindingId::lock_owner_gone : FindingId::deadlock));
    CHECK(verdict.exit_status == 1);
  }
}

TEST_CASE("without --exiting, nothing else is an error, and the report mentions the flag") {
  for (const char* program : {"lock_held", "lost_wakeup", "server_never_stopped", "spin_on_flag", "retry_loop",
                              "spawn_stuck", "stopped_process", "child_never_ends"}) {
    const Verdict verdict = unprompted_verdict(program);
    INFO(verdict.text);
    CHECK(verdict.status == Status::ok);
    CHECK(verdict.exit_status == 0);
    CHECK(contains(verdict.summary, "--exiting"));
  }
  CHECK(unprompted_verdict("sigterm_no_effect", "ignored").findings.empty());
}

TEST_CASE("an exit that shows needs no --exiting, but a poll is then only a warning") {
  CHECK(unprompted_verdict("condvar_destroyed").status == Status::stuck);
  const Verdict polling = unprompted_verdict("main_thread_ended");
  CHECK(polling.findings.at(0).severity == Severity::warning);
  CHECK(polling.exit_status == 0);
  CHECK(contains(polling.text, "might end by itself"));
}

TEST_CASE("a program that flushes its files on the way out is draining") {
  Child target({{sample_path("slow_flush"), "300"}});
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--exiting"});
  INFO(verdict.text);
  CHECK(verdict.status == Status::draining);
  CHECK(verdict.exit_status == 0);
  CHECK(contains(verdict.summary, "segments.dat"));
}

TEST_CASE("a look that outlasts its window still sees the file grow") {
  Child target({{sample_path("slow_flush"), "300"}});
  target.settle();
  std::optional<Verdict> verdict;
  wait_until(
      [&] {
        verdict = ask_tool({target.id(), "--exiting", "--window", "5ms"});
        return verdict->threads.at(0).activity.value().bytes_written > 0;
      },
      "a window with a write in it");
  INFO(verdict->text);
  CHECK(verdict->status == Status::draining);
}

TEST_CASE("a chain that cannot be followed into a child ends there") {
  Child target({.command = {sample_path("child_never_ends"), "private"}, .unprivileged = true});
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "100ms"}, true);
  check_hang(verdict, {"child_never_ends", "private", "waits-for-process", "main", "waitpid", {"no permission"}},
             "samples/hangs/child_never_ends.cpp");
}

TEST_CASE("heavy lock contention is no deadlock in 200 runs") {
  const NamelessLibc libc;
  Child target(libc.launch({sample_path("contended_locks")}));
  target.wait_for_output("ready");
  int saw_owner = 0;
  for (int look = 0; look < 200; ++look) {
    const Verdict verdict = ask_tool({target.id(), "--window", "2ms", "--no-stop"});
    INFO(verdict.text);
    REQUIRE(verdict.exit_status == 0);
    REQUIRE(verdict.findings.empty());
    for (const model::Thread& thread : verdict.threads) {
      if (thread.wait.kind == model::WaitKind::mutex && thread.wait.owner) ++saw_owner;
    }
  }
  CHECK(saw_owner > 0);
}

}  // namespace
}  // namespace poolstat::test
