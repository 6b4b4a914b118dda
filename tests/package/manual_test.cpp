// The manual page and the completion must say what --help says.
#include <unistd.h>

#include <regex>
#include <set>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

using Names = std::set<std::string>;

Names find_all(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), std::sregex_token_iterator()};
}

Names commands() {
  const std::string help = run_tool({"--help"}).output;
  return find_all(help, "\n  ([a-z]+)  ");
}

Names options_of(const std::string& command) {
  const Result help = run_tool(command.empty() ? Words{"--help"} : Words{command, "--help"});
  return find_all(help.output, "\n {2,8}(?:-[a-z], *)?(--[a-z-]+)");
}

Names complete(const Words& words) {
  Words command{"bash", "-c",
                R"(source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _poolstat "$1"; echo "${COMPREPLY[@]}")",
                source_path("packaging/poolstat.bash"), tool_path()};
  command.insert(command.end(), words.begin(), words.end());
  return find_all(run({command}).output, "(\\S+)");
}

TEST_CASE("the manual page has every command and option, and no other") {
  const std::string page =
      std::regex_replace(read_file(source_path("packaging/poolstat.1")), std::regex(R"(\\-)"), "-");
  CHECK(find_all(page, "\\.TP\n\\.BI? \"poolstat ([a-z]+)") == commands());
  Names options = options_of("");
  for (const std::string& command : commands()) options.merge(options_of(command));
  CHECK(options.contains("--listen"));
  CHECK(find_all(page, "\\.TP\n\\.BI? (--[a-z-]+)") == options);
}

TEST_CASE("bash completes commands, options and their values") {
  CHECK(complete({""}) == commands());
  CHECK(complete({"--"}) == options_of(""));
  for (const std::string& command : commands()) CHECK(complete({command, "--"}) == options_of(command));
  CHECK(complete({"se"}) == Names{"serve"});
  CHECK(complete({"explain", "pool-"}) == Names{"pool-starvation"});
  CHECK(complete({"jobs", "jobs.db", "re"}) == Names{"retry"});
  CHECK(complete({"top", "--interval", ""}).empty());
  CHECK(complete({"stop", std::to_string(getpid())}).contains(std::to_string(getpid())));
  CHECK(complete({"1", "--save", source_path("LICEN")}) == Names{source_path("LICENSE")});
  CHECK(complete({"run", "--", "bas"}).contains("bash"));
}

}  // namespace
}  // namespace poolstat::test
