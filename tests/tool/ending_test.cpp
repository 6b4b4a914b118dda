// poolstat stop and poolstat run.
#include <algorithm>
#include <csignal>

#include "render/json.hpp"
#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

using model::FindingId;

bool is_gone(pid_t pid) { return state_of(pid) == 'X' || state_of(pid) == 'Z'; }

bool has_finding(const model::Report& report, FindingId id) {
  return std::ranges::count(report.findings, id, &model::Finding::id) > 0;
}

TEST_CASE("stop gives 0 for a process that ends in time") {
  Child service({{sample_path("healthy_service")}});
  service.settle();
  const Result result = run_tool({"stop", service.id(), "--grace", "2m"});
  CHECK(result.status == 0);
  CHECK(contains(result.errors, "after SIGTERM"));
  CHECK(service.wait() == 0);
  CHECK(run_tool({"stop", "4194305"}).status == 3);
}

TEST_CASE("stop says what a process left undone") {
  Child service({{sample_path("task_overdue")}});
  service.settle();
  const Verdict verdict = ask_tool({"stop", service.id(), "--grace", "2m"});
  CHECK(verdict.exit_status == 0);
  CHECK(verdict.status == model::Status::lost_work);
  CHECK(contains(verdict.summary, "1 task running and 1 queued in pool \"batch\""));
}

TEST_CASE("a process that is killed while it is watched is not ok if it had work") {
  Child service({{sample_path("task_overdue")}});
  service.settle();
  Child tool({{tool_path(), service.id(), "--window", "10m"}});
  wait_until([&] { return contains(read_file("/proc/" + tool.id() + "/maps"), "memfd:poolstat"); },
             "the record to be opened");
  kill(service.pid(), SIGKILL);
  CHECK(tool.wait() == 1);
  CHECK(contains(tool.output(), "The process ended with 1 task running and 1 queued"));
  CHECK(contains(tool.output(), "was in task \"export\""));
}

TEST_CASE("run finds lost work in any process of the tree, and says whose pool it is") {
  Child tool({{tool_path(), "run", "--grace", "1ms", "--window", "100ms", "--save", "report.json", "--", "sh", "-c",
               R"(trap '' TERM; "$0" & "$1"; true)", sample_path("worker_dies"), sample_path("tasks_abandoned")}});
  tool.wait_for_output("ready\nready\n");
  tool.settle();
  kill(tool.pid(), SIGTERM);
  CHECK(tool.wait() == 128 + SIGKILL);
  const model::Report report = render::report_from_json(read_file(tool.folder() / "report.json"));
  CHECK(has_finding(report, FindingId::ledger_imbalance));
  CHECK(has_finding(report, FindingId::tasks_dropped));
  CHECK(report.pools.at(0).pid != report.pools.at(1).pid);
}

TEST_CASE("stop shows progress, reports when the grace runs out, and kills only if told to") {
  Child service({{"sh", "-c", R"(trap '' TERM; exec "$0")", sample_path("task_waits_for_lock")}});
  service.settle();
  const Result patient = run_tool({"stop", service.id(), "--grace", "4s", "--window", "100ms"});
  CHECK(patient.status == 1);
  CHECK(contains(patient.errors, " left: 3 threads; pool \"orders\" STOP, 1 running, 0 queued"));
  CHECK(contains(patient.output, "error lock-blocks-exit"));
  CHECK(contains(patient.output, "error signal-has-no-effect"));
  CHECK_FALSE(service.has_ended());

  const std::string file = service.folder() / "report.json";
  CHECK(run_tool({"stop", service.id(), "--grace", "1ms", "--window", "100ms", "--kill", "--save", file}).status == 1);
  CHECK(service.wait() == 128 + SIGKILL);
  CHECK(has_finding(render::report_from_json(read_file(file)), FindingId::lock_blocks_exit));
}

TEST_CASE("run keeps the command's arguments, input, output and exit status") {
  const Result result = run(
      {{"sh", "-c", R"(echo typed | "$0" run --timeout 2m -- sh -c 'cat; echo "$@" >&2; exit 7' sh --json [a,b] --)",
        tool_path()}});
  CHECK(result.status == 7);
  CHECK(result.output == "typed\n");
  CHECK(result.errors == "--json [a,b] --\n");
  CHECK(run_tool({"run", "--", "grep", "-q", "SigBlk:.0*$", "/proc/self/status"}).status == 0);
}

TEST_CASE("run gives the exit statuses of timeout") {
  CHECK(run_tool({"run", "--", "sh", "-c", "kill -USR1 $$"}).status == 128 + SIGUSR1);
  CHECK(run_tool({"run", "--", "no-such-command-anywhere"}).status == 127);
  CHECK(run_tool({"run", "--", source_path("LICENSE")}).status == 126);
  CHECK(run_tool({"run", "--timeout", "soon", "--", "true"}).status == 125);
  CHECK(run_tool({"run"}).status == 125);
}

TEST_CASE("at its time-out run reports on the whole tree before SIGTERM destroys the evidence") {
  Child tool({{tool_path(), "run", "--timeout", "3s", "--window", "200ms", "--save", "report.json", "--", "sh", "-c",
               R"(("$1" &); "$0"; true)", sample_path("task_deadlock"), sample_path("semaphore_never_posted")}});
  tool.wait_for_output("ready\nready\n");
  const std::vector<pid_t> family = tool.family();
  CHECK(tool.wait() == 124);
  INFO(tool.errors());
  CHECK(tool.output() == "ready\nready\n");
  CHECK(contains(tool.errors(), "STUCK"));
  const model::Report report = render::report_from_json(read_file(tool.folder() / "report.json"));
  CHECK(has_finding(report, FindingId::deadlock));
  CHECK(has_finding(report, FindingId::never_woken));  // the orphan's
  CHECK(report.pools.at(0).name == "books");
  CHECK(std::ranges::all_of(family, is_gone));
}

TEST_CASE("run forwards signals, and gives the command's status if it ends within the grace") {
  Child tool({{tool_path(), "run", "--grace", "2m", "--", "sh", "-c",
               "trap 'echo reloaded' HUP; trap 'exit 5' TERM; echo ready; while :; do sleep 0.01; done"}});
  tool.wait_for_output("ready");
  kill(tool.pid(), SIGHUP);
  tool.wait_for_output("reloaded");
  kill(tool.pid(), SIGTERM);
  CHECK(tool.wait() == 5);
  CHECK(tool.errors().empty());
}

TEST_CASE("run reports and kills when a forwarded signal does not end the command") {
  Child tool({{tool_path(), "run", "--grace", "100ms", "--window", "100ms", "--", "sh", "-c",
               R"(trap '' TERM; exec "$0")", sample_path("child_never_ends")}});
  tool.settle();
  const std::vector<pid_t> family = tool.family();
  kill(tool.pid(), SIGTERM);
  CHECK(tool.wait() == 128 + SIGKILL);
  CHECK(contains(tool.errors(), "watch_folder"));
  CHECK(std::ranges::all_of(family, is_gone));
}

TEST_CASE("run collects orphans") {
  Child tool({{tool_path(), "run", "--", "sh", "-c", "(sleep 600 &); echo ready; exec sleep 600"}});
  tool.settle();
  const std::vector<pid_t> family = tool.family();
  REQUIRE(family.size() == 3);
  kill(family.back(), SIGKILL);
  wait_until([&] { return state_of(family.back()) == 'X'; }, "the orphan to be collected");
  CHECK_FALSE(tool.has_ended());
}

}  // namespace
}  // namespace poolstat::test
