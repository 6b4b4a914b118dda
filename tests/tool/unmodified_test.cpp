#include <csignal>

#include "render/json.hpp"
#include "support/catch.hpp"
#include "tool/catalogue.hpp"

namespace poolstat::test {
namespace {

using model::FindingId;
using model::Severity;
using model::Status;

Verdict unprompted_verdict(const std::string& program, const std::string& variant = "") {
  Child target({{sample_path(program), variant}});
  target.settle(program == "spin_on_flag" ? 1 : 0);
  return ask_tool({target.id(), "--window", "100ms"});
}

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
  CHECK(polling.status == Status::draining);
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

TEST_CASE("run finds a deadlock between the side threads of a shell's child") {
  Child tool({{tool_path(), "run", "--grace", "1ms", "--window", "200ms", "--save", "report.json", "--", "sh", "-c",
               R"(trap '' TERM; "$0" aside; true)", sample_path("child_deadlocked")}});
  tool.settle();
  kill(tool.pid(), SIGTERM);
  tool.wait();
  INFO(tool.errors());
  const model::Report report = render::report_from_json(read_file(tool.folder() / "report.json"));
  REQUIRE_FALSE(report.findings.empty());
  CHECK(report.findings.front().id == FindingId::deadlock);
}

void look_at_contention(int looks) {
  const NamelessLibc libc;
  Child target(libc.launch({sample_path("contended_locks")}));
  target.wait_for_output("ready");
  int saw_owner = 0;
  for (int look = 0; look < looks; ++look) {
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

TEST_CASE("heavy lock contention is no deadlock in 50 runs") { look_at_contention(50); }

TEST_CASE("heavy lock contention is no deadlock in 200 runs", "[.long]") { look_at_contention(200); }

}  // namespace
}  // namespace poolstat::test
