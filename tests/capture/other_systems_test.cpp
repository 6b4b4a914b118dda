// Targets that poolstat can read only in part, and a folder for records that is really full.
#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

TEST_CASE("a deadlock in musl gets no verdict, and a word on why") {
  Child target({{target_path(GENERATE("musl", "musl_static", "musl_stripped"))}});
  target.settle();
  Words arguments{target.id(), "--window", "50ms"};
  if (GENERATE(false, true)) arguments.emplace_back("--exiting");
  const Verdict verdict = ask_tool(arguments);
  INFO(verdict.text);
  CHECK(verdict.exit_status == 3);
  CHECK(contains(verdict.summary, "musl"));
  CHECK(verdict.findings.empty());
  REQUIRE(verdict.threads.size() == 2);
  for (const model::Thread& thread : verdict.threads) CHECK(thread.wait.kind == model::WaitKind::futex);
}

TEST_CASE("a musl program that waits for a descriptor gets its verdict") {
  Child target({{target_path("musl"), "pipe"}});
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "50ms"});
  INFO(verdict.text);
  CHECK(verdict.findings.at(0).id == model::FindingId::blocked_in_io);
}

TEST_CASE("a 32-bit program gets the states of its threads, and a word on the rest") {
  Child target({{target_path("i386")}});
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "50ms"});
  CHECK(verdict.exit_status == 3);
  CHECK(contains(verdict.summary, "32-bit"));
  CHECK(verdict.threads.at(0).state == model::ThreadState::sleeping);
  CHECK(contains(run_tool({"report", target_path("i386")}).errors, "not a core"));
}

TEST_CASE("a full POOLSTAT_DIR costs only the file") {
  const ScopedFolder folder;
  Child target({{"unshare", "--map-root-user", "--mount", "sh", "-c",
                 R"(mount -t tmpfs -o size=64k none "$POOLSTAT_DIR" && exec "$0")", sample_path("shutdown_order")},
                {"POOLSTAT_DIR=" + folder.path().string()}});
  target.settle();
  const Verdict verdict = ask_tool({"check", target.id()});
  CHECK(verdict.pools.size() == 2);
  CHECK(contains(verdict.unknowns.at(0), "No space left on device"));
  CHECK(std::filesystem::is_empty("/proc/" + target.id() + "/root" + folder.path().string()));
}

}  // namespace
}  // namespace poolstat::test
