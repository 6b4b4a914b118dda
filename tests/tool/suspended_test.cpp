// Suspended tasks in a real process, as each command shows them.
#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;

TEST_CASE("the record of a killed process gives the root that has no thread, as the live look did") {
  const std::string sample = GENERATE("promise_not_kept", "await_cycle", "awaits_closed_pool");
  const ScopedFolder folder;
  Child target({{sample_path(sample)}, {"POOLSTAT_DIR=" + folder.path().string()}});
  target.settle();
  const Verdict live = ask_tool({target.id(), "--exiting", "--window", "100ms"});
  kill(target.pid(), SIGKILL);
  target.wait();
  const Verdict dead = ask_tool({"report", fs::directory_iterator(folder.path())->path()});
  INFO(live.text << dead.text);
  CHECK(dead.status == model::Status::stuck);
  CHECK(dead.findings.at(0).fingerprint == live.findings.at(0).fingerprint);
  CHECK_FALSE(dead.findings.at(0).root_tid);
  CHECK(std::ranges::count(dead.findings.at(0).chain, true, &model::Link::is_root) == 1);
}

TEST_CASE("a coroutine's loop is seen whether a look begins and ends in its work or in its wait") {
  Child target({{target_path("coroutine_rounds")}});
  target.wait_for_output("ready");
  for (int look = 0; look < 8; ++look) {
    const Verdict verdict = ask_tool({target.id(), "--window", "250ms"});
    INFO(verdict.text);
    CHECK(verdict.findings.at(0).id == model::FindingId::coroutine_loop);
  }
}

TEST_CASE("100,000 suspended tasks make a small snapshot, which gives the same report again") {
  Child target({{sample_path("await_cycle"), "crowd"}});
  target.settle();
  const std::string file = target.folder() / "snapshot.json";
  const Verdict live = ask_tool({target.id(), "--window", "100ms", "--save-snapshot", file});
  INFO(live.text);
  CHECK(live.pools.at(0).ledger.suspended == 100'002);
  REQUIRE(live.pools.at(0).suspended.size() == 3);
  CHECK(live.pools.at(0).suspended[0].count == 100'000);
  CHECK(fs::file_size(file) < 200'000);
  CHECK(ask_tool({"report", file}).text == live.text);
}

TEST_CASE("top lists suspended tasks by site, and finds their cycle") {
  Child target({{sample_path("await_cycle")}});
  target.settle();
  Child top({{tool_path(), "top", target.id(), "--interval", "100ms"}});
  top.wait_for_output("await-cycle");
  top.wait_for_output("awaits task \"price\"");
  CHECK(contains(top.output(), "suspended  oldest"));
}

TEST_CASE("a trace has a bar for each run of a coroutine, and a span for each suspension") {
  Child target({{sample_path("coroutine_in_drain"), "loop"}});
  target.settle();
  const std::string file = target.folder() / "trace.json";
  std::map<std::string, int> counts;
  wait_until(
      [&] {
        REQUIRE(run_tool({"events", target.id(), "--trace", file}).status == 0);
        counts.clear();
        const nlohmann::json trace = nlohmann::json::parse(read_file(file));
        for (const nlohmann::json& event : trace.at("traceEvents")) {
          if (event.at("name") == "heartbeat")
            ++counts[event.at("ph").get<std::string>() + " " + event.at("args").at("end").get<std::string>()];
        }
        return counts["X suspended"] >= 3;
      },
      "three runs of the coroutine");
  CHECK(counts["X running"] <= 1);
  CHECK(counts["b resumed"] >= 2);
  CHECK(counts["b resumed"] + counts["b suspended"] == counts["X suspended"]);
  CHECK(counts["e resumed"] == counts["b resumed"]);
}

}  // namespace
}  // namespace poolstat::test
