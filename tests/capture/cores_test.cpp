#include <algorithm>
#include <csignal>
#include <filesystem>
#include <random>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;

Launch dumping(const std::string& program, const Words& environment = {}) {
  return {{"sh", "-c", R"(ulimit -c unlimited && exec "$0")", program}, environment};
}

std::string gcore(const Child& target) {
  const Result result = run({{"gcore", "-o", target.folder() / "taken", target.id()}, {"DEBUGINFOD_URLS="}});
  INFO(result.errors);
  REQUIRE(result.status == 0);
  return target.folder() / ("taken." + target.id());
}

std::string kernel_core(Child& target) {
  kill(target.pid(), SIGABRT);
  target.wait();
  for (const auto& entry : fs::directory_iterator(target.folder().path())) {
    if (entry.path().filename().string().starts_with("core")) return entry.path();
  }
  throw std::runtime_error("no core was written: kernel.core_pattern must be \"core\"");
}

TEST_CASE("a core gives the stacks, owners, tasks and verdict of the live look") {
  const std::string sample = GENERATE("task_waits_for_lock", "join_under_lock", "stdio_lock_at_exit", "owner_gone",
                                      "promise_not_kept", "await_cycle", "awaits_closed_pool");
  const bool by_kernel = GENERATE(false, true);
  Child target(dumping(sample_path(sample)));
  target.settle();
  const Verdict live =
      ask_tool({target.id(), "--exiting", "--window", sample == "task_waits_for_lock" ? "3500ms" : "100ms"});
  const Verdict core = ask_tool({"report", by_kernel ? kernel_core(target) : gcore(target), "--exiting"});
  INFO(live.text << core.text);
  CHECK(core.source == model::Source::core);
  CHECK(core.status == live.status);
  REQUIRE(core.findings.size() == live.findings.size());
  CHECK(core.findings[0].root_tid == live.findings[0].root_tid);
  CHECK(core.findings[0].fingerprint == live.findings[0].fingerprint);
  CHECK(core.pools.size() == live.pools.size());
  REQUIRE(core.threads.size() == live.threads.size());
  for (const model::Thread& before : live.threads) {
    const model::Thread& after = thread_in(core, before.tid);
    CHECK(after.wait.kind == before.wait.kind);
    CHECK(after.wait.owner == before.wait.owner);
    CHECK(after.slot.tasks.size() == before.slot.tasks.size());
    CHECK(std::ranges::equal(stack_of(core, after).frames, stack_of(live, before).frames,
                             [](const model::Frame& one, const model::Frame& other) {
                               return one.function == other.function && one.line == other.line;
                             }));
  }
}

TEST_CASE("a core's record in POOLSTAT_DIR is opened by its path") {
  const ScopedFolder records;
  Child target(dumping(sample_path("task_overdue"), {"POOLSTAT_DIR=" + records.path().string()}));
  target.settle();
  const std::string core = kernel_core(target);
  CHECK(ask_tool({"report", core}).pools.at(0).ledger.queued == 1);
  fs::remove(fs::directory_iterator(records.path())->path());
  CHECK(contains(ask_tool({"report", core}).text, "its flight record is not in the core"));
}

TEST_CASE("a core whose program has moved needs --exe, and refuses another build") {
  const ScopedFolder deploy;
  fs::copy(target_path("deep_stacks_stripped"), deploy / "service");
  Child target({{"sh", "-c", R"(ulimit -c unlimited && exec "$0" 1)", deploy / "service"}});
  target.settle();
  const std::string core = kernel_core(target);
  fs::remove(deploy / "service");

  const Verdict without = ask_tool({"report", core});
  CHECK(without.status == model::Status::unknown);
  CHECK(contains(without.text, "--exe"));
  const Verdict with =
      ask_tool({"report", core, "--exe", target_path("deep_stacks_stripped"), "--debug-dir", target_path("debug")});
  CHECK(own_functions(with.stacks.at(with.threads.back().stack.value())).at(0) == "park");
  const Result wrong = run_tool({"report", core, "--exe", target_path("deep_stacks_unoptimised")});
  CHECK(wrong.status == 3);
  CHECK(contains(wrong.errors, "is not the build"));
}

TEST_CASE("a core that is cut off or damaged gives a message or a report, never a crash") {
  Child target(dumping(sample_path("relock")));
  target.settle();
  const std::string whole = read_file(kernel_core(target));
  const std::string file = target.folder() / "damaged";
  for (const std::size_t size : {std::size_t{10}, std::size_t{500}, whole.size() / 2}) {
    write_file(file, whole.substr(0, size));
    const Result result = run_tool({"report", file});
    CHECK(result.status == 3);
    CHECK(contains(result.output + result.errors, "cut off"));
  }
  std::mt19937 random(6);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (int round = 0; round < 40; ++round) {
    std::string damaged = whole;
    for (int i = 0; i < 30; ++i) damaged[random() % 8000] = static_cast<char>(random());
    write_file(file, damaged);
    CHECK(run_tool({"report", file}).status <= 3);
  }
  CHECK(contains(run_tool({"report", tool_path()}).errors, "not a core"));
}

}  // namespace
}  // namespace poolstat::test
