// Runs the real tool, and finds things in what it reports.
#pragma once

#include <string>

#include "model/report.hpp"
#include "support/child.hpp"

namespace poolstat::test {

std::string build_folder();
std::string newer_glibc_folder();
std::string tool_path();
std::string sample_path(const std::string& name);  // of samples/hangs
std::string target_path(const std::string& name);  // of tests/targets
std::string source_path(const std::string& from_root);

Result run_tool(Words arguments, bool unprivileged = false);

struct Verdict : model::Report {
  int exit_status = 0;
  std::string text;  // for the message of a failing test, and to check what a person would read
};
Verdict ask_tool(Words arguments, bool unprivileged = false);

// These throw if there is no such thing.
const model::ReportedThread& thread_in(const model::Report& report, const std::string& name);
const model::ReportedThread& thread_in(const model::Report& report, model::Pid tid);
const model::Stack& stack_of(const model::Report& report, const model::Thread& thread);
std::uint32_t line_of(const std::string& source, const std::string& code);  // the one line that holds it

// The folded names of the program's own frames, innermost first.
Words own_functions(const model::Stack& stack);

// A copy of the system's libc under another build id, for which there is no debug file anywhere.
class NamelessLibc {
 public:
  NamelessLibc();
  [[nodiscard]] Launch launch(Words command) const {
    return {std::move(command), {"LD_LIBRARY_PATH=" + folder_.path().string()}};
  }

 private:
  ScopedFolder folder_;
};

// The command, run on the newer glibc that ./dev test --all fetches.
Launch on_newer_glibc(const Words& command);

}  // namespace poolstat::test
