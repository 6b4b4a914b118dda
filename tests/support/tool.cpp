#include "support/tool.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "model/format.hpp"
#include "render/json.hpp"
#include "render/text.hpp"

namespace poolstat::test {

std::string build_folder() { return BUILD_DIR; }
std::string newer_glibc_folder() { return NEWER_GLIBC_DIR; }
std::string tool_path() { return BUILD_DIR "/poolstat"; }
std::string sample_path(const std::string& name) {
  const char* folder = std::getenv("POOLSTAT_SAMPLES_DIR");  // For samples that were built for another system.
  return (folder != nullptr ? std::string(folder) : BUILD_DIR "/samples/hangs") + "/" + name;
}
std::string target_path(const std::string& name) { return BUILD_DIR "/tests/targets/" + name; }
std::string source_path(const std::string& from_root) { return SOURCE_DIR "/" + from_root; }

Result run_tool(Words arguments, bool unprivileged) {
  arguments.insert(arguments.begin(), tool_path());
  return run({.command = std::move(arguments), .unprivileged = unprivileged});
}

Verdict ask_tool(Words arguments, bool unprivileged) {
  arguments.emplace_back("--json");
  const Result result = run_tool(std::move(arguments), unprivileged);
  if (result.output.empty())
    throw std::runtime_error("no report, and status " + std::to_string(result.status) + ": " + result.errors);
  Verdict verdict{render::report_from_json(result.output), result.status};
  verdict.text = render::to_text(verdict, {});
  return verdict;
}

const model::ReportedThread& thread_in(const model::Report& report, const std::string& name) {
  const auto found = std::ranges::find(report.threads, name, &model::Thread::name);
  if (found == report.threads.end()) throw std::runtime_error("the report has no thread " + name);
  return *found;
}

const model::ReportedThread& thread_in(const model::Report& report, model::Pid tid) {
  const auto found = std::ranges::find(report.threads, tid, &model::Thread::tid);
  if (found == report.threads.end()) throw std::runtime_error("the report has no thread " + std::to_string(tid));
  return *found;
}

const model::Stack& stack_of(const model::Report& report, const model::Thread& thread) {
  return report.stacks.at(thread.stack.value());
}

std::uint32_t line_of(const std::string& source, const std::string& code) {
  const std::string text = read_file(source_path(source));
  const std::size_t at = text.find(code);
  if (at == std::string::npos || at != text.rfind(code))
    throw std::runtime_error(source + " does not hold just one " + code);
  return 1 + static_cast<std::uint32_t>(std::ranges::count(text.substr(0, at), '\n'));
}

Words own_functions(const model::Stack& stack) {
  Words names;
  for (const model::Frame& frame : stack.frames) {
    if (frame.application) names.push_back(model::fold_function(frame.function));
  }
  return names;
}

NamelessLibc::NamelessLibc() {
  Dl_info libc{};
  dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc);
  std::string image = read_file(libc.dli_fname);
  const std::string note_type_and_owner("\3\0\0\0GNU\0", 8);
  char& first_byte = image.at(image.find(note_type_and_owner) + note_type_and_owner.size());
  first_byte = static_cast<char>(~first_byte);
  write_file(folder_ / "libc.so.6", image);
}

Launch on_newer_glibc(const Words& command) {
  const std::string folder = newer_glibc_folder();
  Launch launch{{folder + "/ld-linux-x86-64.so.2", "--library-path", folder}};
  launch.command.insert(launch.command.end(), command.begin(), command.end());
  return launch;
}

}  // namespace poolstat::test
