#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "model/names.hpp"
#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;

void check_one_line(const Result& result, int status, const std::string& phrase) {
  INFO(result.output << result.errors);
  CHECK(result.status == status);
  CHECK(result.output.empty());
  CHECK(std::ranges::count(result.errors, '\n') == 1);
  CHECK(contains(result.errors, phrase));
}

std::string output_on_terminal(const std::string& no_colour) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE(unlockpt(terminal) == 0);
  REQUIRE(run({{"sh", "-c", R"("$0" explain deadlock > "$1")", tool_path(), ptsname(terminal)},
               {"NO_COLOR=" + no_colour, "TERM=xterm"}})
              .status == 0);
  std::array<char, 256> start{};
  const ssize_t length = read(terminal, start.data(), start.size());
  close(terminal);
  REQUIRE(length > 0);
  return {start.data(), static_cast<std::size_t>(length)};
}

TEST_CASE("a saved report renders to the same text as the live run") {
  for (const Words& command :
       {Words{sample_path("task_waits_for_lock")}, Words{sample_path("backlog")}, Words{sample_path("pipe_blocked")},
        Words{target_path("waits")}, Words{target_path("awkward"), "names"}}) {
    Child target({command});
    target.settle();
    const std::string file = target.folder() / "report.json";
    for (Words arguments : {Words{target.id(), "--exiting", "--window", "100ms"},
                            Words{target.id(), "--window", "1ms", "--all"}, Words{"stacks", target.id()}}) {
      Words again{"report", file};
      if (arguments.back() == "--all") again.emplace_back("--all");
      arguments.insert(arguments.end(), {"--save", file});
      const Result live = run_tool(arguments);
      const Result saved = run_tool(again);
      CHECK(live.output.size() > 100);
      CHECK(saved.output == live.output);
      CHECK(saved.status == live.status);
      CHECK(run_tool({"report", file, "--json"}).output == read_file(file));
    }
  }
}

TEST_CASE("a saved report is private, and a failure to save it does not cost the text") {
  Child target({{sample_path("healthy_service")}});
  target.settle();
  const ScopedFolder& folder = target.folder();
  CHECK(run_tool({"check", target.id(), "--save", folder / "report.json"}).status == 0);
  CHECK(fs::status(folder / "report.json").permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  write_file(folder / "precious", "kept");
  fs::create_symlink(folder / "precious", folder / "link");
  for (const char* place : {"link", "no/such/folder"}) {
    const Result result = run_tool({"check", target.id(), "--save", folder / place});
    CHECK(result.status == 3);
    CHECK(contains(result.errors, "cannot save to"));
    CHECK(contains(result.output, "balanced"));
  }
  CHECK(read_file(folder / "precious") == "kept");
}

TEST_CASE("no such process is one line and status 3") {
  for (const Words& arguments :
       {Words{"4194305"}, Words{"stacks", "4194305"}, Words{"check", "4194305"}, Words{"events", "4194305"}}) {
    check_one_line(run_tool(arguments), 3, "no such process: 4194305");
  }
}

TEST_CASE("no permission is one line that says what would help, and never ok") {
  Child target({{target_path("awkward"), "private"}});
  target.settle();
  for (const Words& arguments : {Words{target.id()}, Words{"stacks", target.id()}, Words{"check", target.id()}}) {
    check_one_line(run_tool(arguments, true), 3, "CAP_SYS_PTRACE");
  }
  const Verdict verdict = ask_tool({target.id(), "--exiting"}, true);
  CHECK(verdict.status == model::Status::unknown);
  CHECK(verdict.exit_status == 3);
}

TEST_CASE("a file that is no report is one line and status 3") {
  const ScopedFolder folder;
  const std::vector<std::pair<std::string, std::string>> files = {
      {"", "it is empty"},
      {"hello", "stops being JSON at byte 1"},
      {"[1, 2]", "not a poolstat report"},
      {R"({"schema": "poolstat.report/1", "verdict": {"sta)", "cut off"},
      {R"({"schema": "poolstat.report/2"})", "use a newer poolstat"},
      {R"({"schema": "poolstat.report/1"})", ".verdict.status is missing"},
      {R"({"schema": "poolstat.report/1", "verdict": {"status": "ok"}, "threads": [{"tid": "x"}]})", ".threads[0].tid"},
      {R"({"schema": "poolstat.report/1", "verdict": {"status": "ok"}, "threads": [{"stack": 3}]})", "not there"},
      {std::string(100'000, '['), "nested"}};
  for (const auto& [contents, phrase] : files) {
    write_file(folder / "file", contents);
    check_one_line(run_tool({"report", folder / "file"}), 3, phrase);
  }
  fs::resize_file(folder / "file", std::uintmax_t{1} << 30);
  check_one_line(run_tool({"report", folder / "file"}), 3, "the limit for a report");
  check_one_line(run_tool({"report", folder / "missing"}), 3, "No such file");
  check_one_line(run_tool({"report", folder.path()}), 3, "no report or flight record in this folder");
  check_one_line(run_tool({"events", source_path("LICENSE")}), 3, "record");
}

TEST_CASE("wrong usage is one line and status 2") {
  check_one_line(run_tool({"stak"}), 2, "neither a process id nor a command");
  check_one_line(run_tool({"stacks"}), 2, "PID");
  check_one_line(run_tool({"--exiting"}), 2, "PID");
  check_one_line(run_tool({"4194305", "--window", "soon"}), 2, "not a duration");
  check_one_line(run_tool({"4194305", "--window", "nan"}), 2, "from 1ms to 24h");
  check_one_line(run_tool({"4194305", "--colour"}), 2, "--colour");
  check_one_line(run_tool({"--save", "x.json", "explain"}), 2, "--save is not an option of explain");
  check_one_line(run_tool({"events", "4194305", "--trace", "x.json", "--json"}), 2, "excludes");
  CHECK(run_tool({"--json", "explain"}).output.starts_with("{"));
  check_one_line(run_tool({"stop", "4194305", "--signal", "GENTLY"}), 2, "\"GENTLY\" is not a signal");
  check_one_line(run_tool({"stop", "4194305", "--signal", "0"}), 2, "\"0\" is not a signal");
  check_one_line(run_tool({"stop", "4194305", "--grace", "2s", "--max-grace", "1s"}), 2, "less than --grace");
  check_one_line(run_tool({"stacks", "4194305", "--pidfile", "x.pid"}), 2, "only one of PID, --name");
  check_one_line(run_tool({"--pidfile", "x.pid", "--unit", "no-such-unit"}), 2, "only one of PID, --name");
  check_one_line(run_tool({"events", "x.poolstat", "--pidfile", "x.pid"}), 2, "only one of PID|FILE, --name");
  check_one_line(run_tool({"stacks", "--name", ""}), 2, "--name: it is empty");
  check_one_line(run_tool({"run", "--repeat", "0", "--", "true"}), 125, "--repeat");
  check_one_line(run_tool({"explain", "gremlins"}), 2, "no finding \"gremlins\"");
}

TEST_CASE("help and the version are printed") {
  const Result help = run_tool({"--help"});
  CHECK(help.status == 0);
  for (const char* word : {"stacks", "check", "events", "report", "explain", "--exiting", "Exit status"})
    CHECK(contains(help.output, word));
  CHECK(run_tool({"--version"}).output.starts_with("poolstat 0."));
}

TEST_CASE("every finding is explained") {
  for (const std::string_view name : model::names<model::FindingId>) {
    const std::string id(name);
    const Result result = run_tool({"explain", id});
    CHECK(result.output.starts_with(id));
    CHECK(contains(result.output, "The usual fixes:\n  - "));
  }
}

TEST_CASE("colour is only for a terminal, and NO_COLOR turns it off") {
  CHECK(contains(output_on_terminal(""), "\x1b[1m"));
  CHECK_FALSE(contains(output_on_terminal("1"), "\x1b"));
  CHECK_FALSE(contains(run_tool({"explain", "deadlock"}).output, "\x1b"));
}

TEST_CASE("a thread's name stays text") {
  Child target({{target_path("awkward"), "names"}});
  target.settle();
  const std::string text = run_tool({"stacks", target.id(), "--all"}).output;
  for (const char* name :
       {"a) R 1 (b", R"(\x1b[31mred\x07)", "caf\xc3\xa9 \xef\xbf\xbd\xef\xbf\xbd", R"(two\x0alines)"})
    CHECK(contains(text, name));
  CHECK_FALSE(contains(text, "\x1b"));
  CHECK(thread_in(ask_tool({"stacks", target.id()}), "two\nlines").wait.kind == model::WaitKind::signal);
}

TEST_CASE("a process without the executor gets its stacks, but has no ledger") {
  Child target({{sample_path("promise_never_kept")}});
  target.settle();
  CHECK(contains(run_tool({target.id(), "--window", "1ms"}).output, "call_peer"));
  check_one_line(run_tool({"check", target.id()}), 3, "has no flight record");
  check_one_line(run_tool({"events", target.id()}), 3, "has no flight record");
}

TEST_CASE("with no argument the instrumented processes are listed") {
  Child with({{sample_path("shutdown_not_requested")}}), without({{sample_path("promise_never_kept")}});
  with.settle();
  without.settle();
  const std::string text = run_tool({}).output;
  const std::size_t row = text.find(with.id() + "  shutdown_not_re");
  REQUIRE(row != std::string::npos);
  CHECK(contains(text.substr(row, text.find('\n', row) - row), "images"));
  const std::string json = run_tool({"--json"}).output;
  CHECK(contains(json, "\"pid\": " + with.id() + ","));
  CHECK_FALSE(contains(json, "\"pid\": " + without.id() + ","));
}

TEST_CASE("the history has each task's life and each answer to a stop request, also after SIGKILL") {
  const ScopedFolder records;
  Child target({{sample_path("tasks_abandoned")}, {"POOLSTAT_DIR=" + records.path().string()}});
  target.settle();
  const std::string text = run_tool({"events", target.id()}).output;
  INFO(text);
  std::size_t at = 0;
  for (const char* event : {"submitted       settle", "started         settle", "stop-requested  settle",
                            "stop-seen       settle", "stop-answered   settle", "TERMINATED"}) {
    at = text.find(event, at);
    REQUIRE(at != std::string::npos);
  }
  CHECK(contains(text, "handed-back     refund"));
  CHECK(contains(run_tool({"events", target.id(), "--json"}).output, R"("outcome": "interrupted")"));

  kill(target.pid(), SIGKILL);
  target.wait();
  CHECK(
      contains(run_tool({"events", fs::directory_iterator(records.path())->path()}).output, "stop-seen       settle"));
}

TEST_CASE("the history can be followed until the process ends") {
  Child target({{sample_path("healthy_service")}});
  target.settle();
  Child tool({{tool_path(), "events", target.id(), "--follow", "--json"}});
  tool.wait_for_output("warm-up");
  kill(target.pid(), SIGTERM);
  CHECK(tool.wait() == 0);
  const std::string lines = tool.output();
  CHECK(contains(lines, R"("state":"TERMINATED")"));
  CHECK(lines.find(R"("state":"SHUTDOWN")") == lines.rfind(R"("state":"SHUTDOWN")"));
}

}  // namespace
}  // namespace poolstat::test
