#include "tool/catalogue.hpp"

#include <cstdlib>
#include <map>
#include <set>

#include "model/names.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

// Hidden from discovery: outside.cmake runs it once for each sample, so that the samples run in parallel.
TEST_CASE("the sample that POOLSTAT_SAMPLE names gets the verdicts that it states", "[.sample]") {
  const char* source = std::getenv("POOLSTAT_SAMPLE");
  REQUIRE(source != nullptr);
  const NamelessLibc libc;
  for (const ExpectedHang& expected : expectations_in(source)) {
    check_case(expected, launch_of(expected));
    if (std::getenv("POOLSTAT_ONE_LOOK") != nullptr) continue;  // For emulated machines, which are slow.
    check_case(expected, launch_of(expected, Company::with_bystanders), Company::with_bystanders);

    INFO("on a libc with no debug file");
    Launch nameless = libc.launch(launch_of(expected).command);
    nameless.unprivileged = expected.unprivileged;
    check_case(expected, nameless);
  }
}

TEST_CASE("every sample states what is expected of it, and no case twice") {
  std::set<std::string> names;
  for (const Words& sources : {sample_sources(), library_sources()}) {
    REQUIRE_FALSE(sources.empty());
    for (const std::string& source : sources) {
      INFO(source);
      for (const ExpectedHang& expected : expectations_in(source)) CHECK(names.insert(case_name(expected)).second);
    }
  }
}

TEST_CASE("a mistake in an expectation is an error, not a check left out") {
  for (const char* text :
       {"expect stuck deadlock", "expect: stuk", "expect: stuck dedlock", "expect: stuck fatal deadlock",
        "expect --exitting: ok", "expect --window: ok", "expect one two: ok", "expect: stuck deadlock | rot main",
        "expect: stuck deadlock | says", "expect: stuck deadlock | also nothing"}) {
    INFO(text);
    CHECK_THROWS(parse_expectation(text));
  }
  CHECK_THROWS(expectations_in("samples/hangs/sample.hpp"));
}

// The first finding's id, root and fingerprint.
std::string identity_of(const Verdict& verdict) {
  if (verdict.findings.empty()) return "no finding";
  const model::Finding& finding = verdict.findings.front();
  return std::string(model::name_of(finding.id)) + " at " + std::to_string(finding.root_tid.value_or(0)) + ", " +
         finding.fingerprint;
}

void check_repeated_looks(const std::string& program, const std::string& variant) {
  ExpectedHang expected = expectation_of(program, variant);
  expected.window = "300ms";
  Child target(launch_of(expected));
  target.settle(expected.running);
  std::set<std::string> identities;
  for (int look = 0; look < 20; ++look) {
    const Verdict verdict = ask_tool(tool_arguments(expected, target.id()));
    if (identities.insert(identity_of(verdict)).second) check_hang(verdict, expected);
  }
  CAPTURE(identities);
  CHECK(identities.size() == 1);
}

TEST_CASE("20 looks at a loop that sleeps in two functions agree") { check_repeated_looks("endless_loop", "callees"); }
TEST_CASE("20 looks at a loop that polls and sleeps agree") { check_repeated_looks("endless_loop", "poll"); }
TEST_CASE("20 looks at a loop that runs children agree") { check_repeated_looks("endless_loop", "child"); }
TEST_CASE("20 looks at a loop that retries a send agree") { check_repeated_looks("full_channel", "socket"); }

// Most of these share their finding's id with another, and many their program or the function that the root is in.
TEST_CASE("different bugs have different fingerprints") {
  const std::vector<std::pair<std::string, std::string>> bugs{{"endless_loop", "callees"},
                                                              {"endless_loop", "poll"},
                                                              {"endless_loop", "file"},
                                                              {"retry_loop", ""},
                                                              {"library_names", "core"},
                                                              {"library_names", "alloc"},
                                                              {"promise_never_kept", ""},
                                                              {"fifo_open", ""},
                                                              {"pipe_blocked", "empty"},
                                                              {"server_never_stopped", ""},
                                                              {"server_never_stopped", "recv"},
                                                              {"lock_held", ""},
                                                              {"relock", ""},
                                                              {"join_under_lock", ""}};
  std::map<std::string, std::string> case_with;
  for (const auto& [program, variant] : bugs) {
    const ExpectedHang expected = expectation_of(program, variant);
    Child target(launch_of(expected));
    target.settle(expected.running);
    const Verdict verdict = ask_tool(tool_arguments(expected, target.id()));
    INFO(verdict.text);
    REQUIRE_FALSE(verdict.findings.empty());
    const auto first = case_with.emplace(verdict.findings.front().fingerprint, case_name(expected)).first;
    CHECK(first->second == case_name(expected));
  }
}

}  // namespace
}  // namespace poolstat::test
