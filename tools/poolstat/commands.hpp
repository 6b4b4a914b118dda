// The commands, and what the command line gives them.
#pragma once

#include <chrono>
#include <string>

#include "capture/capture.hpp"
#include "jobs.hpp"

namespace poolstat::tool {

enum class ExitStatus { ok = 0, error_found = 1, wrong_usage = 2, cannot_tell = 3 };

struct Arguments {
  model::Pid pid = 0;
  std::string subject;  // a file, a finding's id, or for events either a file or a process
  capture::Options capture{.window = std::chrono::seconds(1)};
  bool exiting = false, all = false, json = false, follow = false;
  std::string save_to;
  JobsArguments jobs;
};

using Command = ExitStatus (*)(const Arguments&);

ExitStatus list(const Arguments& arguments);
ExitStatus verdict(const Arguments& arguments);
ExitStatus stacks(const Arguments& arguments);
ExitStatus check(const Arguments& arguments);
ExitStatus events(const Arguments& arguments);
ExitStatus report(const Arguments& arguments);
ExitStatus jobs(const Arguments& arguments);
ExitStatus explain(const Arguments& arguments);

}  // namespace poolstat::tool
