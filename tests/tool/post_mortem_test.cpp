// Flight records and JSON reports, read after the process is gone.
#include <algorithm>
#include <csignal>
#include <filesystem>
#include <random>
#include <set>
#include <thread>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

using namespace std::chrono_literals;
using model::FindingId;
namespace fs = std::filesystem;

class Recorded {
 public:
  explicit Recorded(const Words& command) : process({command, {"POOLSTAT_DIR=" + folder.path().string()}}) {}

  Verdict kill_and_read(int signal = SIGKILL) {
    kill(process.pid(), signal);
    process.wait();
    return ask_tool({"report", fs::directory_iterator(folder.path())->path()});
  }

  ScopedFolder folder;
  Child process;
};

std::string save_report(const Words& command, const std::string& file, std::size_t running = 0) {
  Child target({command});
  target.settle(running);
  return ask_tool({target.id(), "--exiting", "--window", "100ms", "--save", file}).findings.at(0).fingerprint;
}

TEST_CASE("the record of a killed process names the task that had been asked to stop") {
  Recorded service({sample_path("task_waits_for_lock")});
  service.process.settle();
  const Verdict verdict = service.kill_and_read();
  INFO(verdict.text);
  CHECK(verdict.source == model::Source::record);
  CHECK(verdict.exit_status == 1);
  REQUIRE(verdict.findings.size() == 2);
  CHECK(verdict.findings[0].id == FindingId::cancellation_ignored);
  CHECK(verdict.findings[1].id == FindingId::shutdown_not_awaited);
  CHECK(contains(verdict.summary, "\"charge-card\""));
  CHECK(verdict.pools.at(0).ledger.submitted == 1042);
  CHECK(contains(verdict.text, "stop-requested  charge-card"));
}

TEST_CASE("an end with work in flight is lost work") {
  Recorded service({sample_path("task_overdue")});
  service.process.settle();
  const Verdict verdict = service.kill_and_read(SIGTERM);
  INFO(verdict.text);
  CHECK(verdict.status == model::Status::lost_work);
  CHECK(verdict.findings.at(0).id == FindingId::shutdown_not_awaited);
  for (const char* part : {"1 task running and 1 queued", "task \"export\"", "1 queued: \"health-check\""})
    CHECK(contains(verdict.text, part));
}

TEST_CASE("the record of an idle process that was killed shows no loss") {
  Recorded service({sample_path("shutdown_order")});
  service.process.settle();
  CHECK(service.kill_and_read().exit_status == 0);
}

TEST_CASE("SIGKILL at 200 random moments of a busy pool leaves a record that opens and balances") {
  std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (int round = 0; round < 200; ++round) {
    Recorded service({sample_path("healthy_service"), "busy"});
    service.process.wait_for_output("ready");
    std::this_thread::sleep_for(random() % 5000 * 1us);
    const Verdict verdict = service.kill_and_read();
    INFO(verdict.text);
    REQUIRE(verdict.pools.at(0).ledger.balanced);
    REQUIRE(verdict.pools.at(0).ledger.submitted >= 2);
    REQUIRE(verdict.findings.at(0).id == FindingId::shutdown_not_awaited);
  }
}

TEST_CASE("a report of a stripped program is given names by --debug-dir") {
  Child target({{target_path("deep_stacks_stripped"), "1"}});
  target.settle();
  const std::string file = target.folder() / "report.json";
  CHECK(contains(ask_tool({target.id(), "--exiting", "--window", "1ms", "--save", file}).summary,
                 "deep_stacks_stripped+0x"));
  const Verdict live = ask_tool({"stacks", target.id(), "--debug-dir", target_path("debug")});
  const Verdict named = ask_tool({"report", file, "--debug-dir", target_path("debug")});
  INFO(named.text);
  CHECK(own_functions(stack_of(named, thread_in(named, "deep"))) ==
        own_functions(stack_of(live, thread_in(live, "deep"))));
  CHECK(contains(named.summary, "in main (deep_stacks.cpp:"));
  CHECK_FALSE(contains(named.text, "deep_stacks_stripped+0x"));
}

TEST_CASE("the same hang has the same fingerprint on another run, and a folder is counted by it") {
  const ScopedFolder folder;
  std::set<std::string> fingerprints;
  for (const char* sample :
       {"lock_cycle", "relock", "task_waits_for_lock", "lock_held", "spin_on_flag", "pipe_blocked", "worker_dies"}) {
    INFO(sample);
    const std::size_t running = sample == std::string("spin_on_flag") ? 1 : 0;
    const std::string fingerprint =
        save_report({sample_path(sample)}, folder / (sample + std::string("-1.json")), running);
    CHECK(save_report({sample_path(sample)}, folder / (sample + std::string("-2.json")), running) == fingerprint);
    CHECK(fingerprints.insert(fingerprint).second);
  }
  const std::string commonest = save_report({sample_path("relock")}, folder / "third.json");
  write_file(folder / "broken.json", "{");

  const Result result = run_tool({"report", folder.path()});
  INFO(result.output);
  CHECK(result.status == 1);
  CHECK(result.output.starts_with("15 reports, "));
  CHECK(contains(result.output, "causes.\n\n    3 x error deadlock  " + commonest));
  CHECK(contains(result.errors, "broken.json: it is cut off"));
  CHECK(contains(run_tool({"report", folder.path(), "--json"}).output, "\"count\": 3"));
}

TEST_CASE("a folder with a report that reached no verdict does not pass") {
  const ScopedFolder folder;
  write_file(folder / "a.json", R"({"schema": "poolstat.report/1", "verdict": {"status": "unknown"}})");
  const Result result = run_tool({"report", folder.path()});
  CHECK(result.status == 3);
  CHECK(contains(result.output, "1 report reached no verdict"));
}

TEST_CASE("a report with a later release's finding, context and event is read, and its JSON is ASCII") {
  const ScopedFolder folder;
  write_file(folder / "a.json",
             R"({"schema": "poolstat.report/1", "verdict": {"status": "stuck", "summary": "\u009b\u202e"},
    "findings": [{"id": "later", "severity": "error", "advice": "mend it.", "contexts": ["later"]}],
    "events": [{"seconds": -1, "kind": "later", "tid": 1}]})");
  const Result result = run_tool({"report", folder / "a.json", "--all", "--html", folder / "a.html"});
  CHECK(result.status == 1);
  CHECK(contains(result.output, "mend it."));
  CHECK(contains(run_tool({"report", folder / "a.json", "--json"}).output, R"("\u009b\u202e")"));
}

}  // namespace
}  // namespace poolstat::test
