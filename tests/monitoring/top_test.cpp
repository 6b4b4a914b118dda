#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "support/catch.hpp"
#include "support/in_process.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

// A shell in a terminal of 80 by 24, under a tmux server of its own.
class Tmux {
 public:
  Tmux() {
    wait_until([&] { return std::filesystem::exists(folder_ / "socket"); }, "tmux to start");
    wait_until([&] { return send({"new-session", "-d", "-x", "80", "-y", "24", "sh"}).status == 0; }, "a session");
  }

  Result send(const Words& words) const {
    Words command{"tmux", "-u", "-N", "-S", folder_ / "socket"};
    command.insert(command.end(), words.begin(), words.end());
    return run({command});
  }
  void type(const std::string& line) const { send({"send-keys", line, "Enter"}); }
  [[nodiscard]] std::string screen() const { return send({"capture-pane", "-p"}).output; }
  void wait_for(const std::string& text) const {
    wait_until([&] { return contains(screen(), text); }, text + " on the screen");
  }

 private:
  ScopedFolder folder_;
  Child server_{{{"tmux", "-u", "-D", "-f", "/dev/null", "-S", folder_ / "socket"}, {"LC_ALL=C.UTF-8"}}};
};

TEST_CASE("top prints plain lines into a file, with what the record alone can find") {
  const auto [sample, finding] =
      GENERATE(std::pair("pool_starvation", "pool-starvation  Every worker"),
               std::pair("worker_dies", "ledger-imbalance"), std::pair("task_ignores_stop", "cancellation-ignored"));
  Child service({{sample_path(sample)}});
  service.wait_for_output("ready");
  Child top({{tool_path(), "top", service.id(), "--interval", "100ms"}});
  top.wait_for_output(finding);
  kill(service.pid(), SIGKILL);
  CHECK(top.wait() == 0);
  CHECK(contains(top.output(), "has ended"));
  CHECK(std::ranges::all_of(top.output(), [](char byte) { return byte == '\n' || (byte >= ' ' && byte <= '~'); }));
}

TEST_CASE("top finds nothing in a pool that is merely busy, and keeps a task's name off the terminal's controls") {
  Executor pool({.name = "orders", .core_threads = 1, .queue_capacity = 9});
  const Blocker blocker(pool, {.name = "charge\x1b[2J", .detail = "order 7"});
  pool.post(nothing);
  const Result top = run_tool({"top", std::to_string(getpid()), "--count", "3", "--interval", "600ms"});
  INFO(top.output);
  CHECK(top.status == 0);
  CHECK(contains(top.output.substr(top.output.rfind("watched for")), " s\n\npool    state "));
  CHECK(contains(top.output, "orders  RUNNING      1/1       1     1/9     0       0           0"));
  CHECK(contains(top.output, "charge\\x1b[2J (order 7)"));
}

TEST_CASE("in a terminal top shows a drain, follows a resize, and leaves the terminal as it was") {
  const std::string key = GENERATE("q", "C-c");
  Executor pool({.name = "orders", .core_threads = 1});
  const Blocker blocker(pool, {.name = "charge-card"});
  const ScopedFolder folder;
  write_file(folder / "session", "trap : INT; stty -g >before; echo earlier; " + tool_path() + " top " +
                                     std::to_string(getpid()) + " --interval 1h; echo status $?; " +
                                     "stty -g | cmp - before && echo restored\n");
  pool.shutdown();
  const Tmux tmux;
  tmux.type("cd " + folder.path().string() + "; sh session");
  tmux.wait_for("charge-card");
  CHECK(contains(tmux.screen(), "orders  [................]  1 task to go"));
  CHECK_FALSE(contains(tmux.screen(), "earlier"));

  tmux.send({"resize-window", "-x", "40", "-y", "6"});
  tmux.wait_for("more lines)");
  tmux.send({"resize-window", "-x", "100", "-y", "30"});
  tmux.wait_for("charge-card");

  tmux.send({"send-keys", key});
  tmux.wait_for("status 0\nrestored");
  CHECK(tmux.send({"display-message", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}"}).output == "0 1 1\n");
}

}  // namespace
}  // namespace poolstat::test
