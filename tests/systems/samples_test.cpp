// The catalogue on another C library or processor. These cases are hidden from discovery. A suite's `run` starts them,
// and names the system in POOLSTAT_SYSTEM and the folder of the programs that were built for it in
// POOLSTAT_SAMPLES_DIR.
#include <cstdlib>
#include <iostream>
#include <regex>
#include <sstream>

#include "capture/known_waits.hpp"
#include "model/format.hpp"
#include "support/catch.hpp"
#include "tool/catalogue.hpp"

namespace poolstat::test {
namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  REQUIRE(value != nullptr);
  return value;
}

// What differences.txt says of this case on this system, or nothing.
std::string difference_for(const ExpectedHang& expected) {
  const std::regex row(R"((\S+) +(\S+): (.*))");
  std::istringstream lines(read_file(source_path("tests/systems/differences.txt")));
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    std::smatch parts;
    if (!std::regex_match(line, parts, row)) FAIL("differences.txt has a malformed line: " << line);
    if (parts[2] == case_name(expected) && std::regex_match(setting("POOLSTAT_SYSTEM"), std::regex(parts.str(1))))
      return parts[3];
  }
  return {};
}

ExpectedHang with_verdict(const ExpectedHang& usual, const std::string& verdict) {
  ExpectedHang expected = parse_expectation(usual.text.substr(0, usual.text.find(": ") + 2) + verdict);
  expected.source = usual.source;
  if (!expected.code.empty())
    expected.site = model::format_site({usual.source, line_of_code(usual.source, expected.code)});
  return expected;
}

bool passes(const ExpectedHang& usual, const std::string& difference) {
  Launch launch = launch_of(usual);
  launch.command.front() = setting("POOLSTAT_SAMPLES_DIR") + "/" + std::filesystem::path(usual.source).stem().string();
  if (difference == "does not hang") {
    Child target(launch);
    wait_until([&] { return target.has_ended(); }, "the sample to end");
    return true;
  }
  const ExpectedHang expected = difference.empty() ? usual : with_verdict(usual, difference);
  const Verdict verdict = check_case(expected, launch);
  return differences(verdict, expected, Company::alone).empty() && wording_differences(verdict, expected).empty();
}

TEST_CASE("a sample gets its verdicts on another system", "[.][libc-sample]") {
  for (const ExpectedHang& expected : expectations_in(setting("POOLSTAT_SAMPLE"))) {
    const std::string difference = difference_for(expected);
    if (difference.starts_with("not run")) {
      std::cout << "not run " << setting("POOLSTAT_SYSTEM") << ' ' << case_name(expected) << '\n';
      continue;
    }
    const bool passed = passes(expected, difference);
    const char* outcome = difference.empty() ? "ok      " : "differs ";
    std::cout << (passed ? outcome : "FAILED  ") << setting("POOLSTAT_SYSTEM") << ' ' << case_name(expected)
              << (difference.empty() ? "" : ": " + difference.substr(0, difference.find(" | "))) << '\n';
  }
}

TEST_CASE("each kind of wait is decoded on another glibc", "[.][other-libc]") {
  // other_systems_test.cpp has the same for musl, whose locks record less.
  if (setting("POOLSTAT_SYSTEM").starts_with("glibc"))
    check_known_waits({{setting("POOLSTAT_SAMPLES_DIR") + "/waits"}});
}

}  // namespace
}  // namespace poolstat::test
