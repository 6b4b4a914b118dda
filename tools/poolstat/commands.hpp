// The commands, and what the command line gives them.
#pragma once

#include <chrono>
#include <csignal>
#include <string>

#include "capture/capture.hpp"
#include "jobs.hpp"
#include "monitoring.hpp"

namespace poolstat::tool {

enum class ExitStatus : std::uint8_t {
  ok = 0,
  error_found = 1,
  wrong_usage = 2,
  cannot_tell = 3,
  // Those of run are timeout(1)'s, or else the command's own.
  out_of_time = 124,
  run_failed = 125,
  command_not_runnable = 126,
  command_not_found = 127,
};

// A process that was named by something other than its id.
struct Selector {
  enum class Kind : std::uint8_t { name, pid_file, unit, container };
  Kind kind = Kind::name;
  std::string text;
};

struct Arguments {
  model::Pid pid = 0;
  std::optional<Selector> selector;
  std::vector<model::Pid> cgroup_members;  // For --unit and --container: every process there.
  std::string subject;                     // a file, a finding's id, or for events either a file or a process
  capture::Options capture{.window = std::chrono::seconds(1)};
  bool has_window = false;  // The user gave --window, so the tool never watches for longer.
  bool shows_values = true;
  model::Span file_deadline = std::chrono::minutes(1);
  bool exiting = false, all = false, json = false, follow = false;
  std::string save_to, snapshot_to, html_to, trace_to, junit_to;
  model::Span grace = std::chrono::seconds(25);
  std::optional<model::Span> max_grace, timeout, idle_timeout;
  std::uint32_t repeat = 1;
  int signal = SIGTERM;
  bool signals_all = false, kill = false;
  std::vector<std::string> command;
  JobsArguments jobs;
  TopArguments top;
  Address listen;
};

using Command = ExitStatus (*)(const Arguments&);

ExitStatus list(const Arguments& arguments);
ExitStatus verdict(const Arguments& arguments);
ExitStatus stacks(const Arguments& arguments);
ExitStatus check(const Arguments& arguments);
ExitStatus events(const Arguments& arguments);
ExitStatus report(const Arguments& arguments);
ExitStatus stop(const Arguments& arguments);
ExitStatus run(const Arguments& arguments);
ExitStatus jobs(const Arguments& arguments);
ExitStatus top(const Arguments& arguments);
ExitStatus serve(const Arguments& arguments);
ExitStatus explain(const Arguments& arguments);

}  // namespace poolstat::tool
