#include "capture/procfs/freezer.hpp"

#include <algorithm>
#include <sstream>

#include "capture/procfs/files.hpp"
#include "model/freezer.hpp"

namespace poolstat::capture {
namespace {

bool lists_freezer(std::string_view list) {
  return ("," + std::string(list) + ",").find(",freezer,") != std::string::npos;
}

// Where the tool can see a cgroup of version 2, or of version 1's freezer. Empty if it cannot.
std::string folder_of_cgroup(std::string_view cgroup, bool is_version_2) {
  std::istringstream lines(read_text("/proc/self/mountinfo").value_or(""));
  for (std::string line; std::getline(lines, line);) {
    // "ID PARENT DEVICE ROOT MOUNT-POINT ... - TYPE SOURCE OPTIONS"
    const auto words = split(line);
    if (words.size() < 10) continue;
    const std::string_view type = words[words.size() - 3], root = words[3] == "/" ? "" : words[3];
    const bool fits = is_version_2 ? type == "cgroup2" : type == "cgroup" && lists_freezer(words.back());
    if (fits && (std::string(cgroup) + "/").starts_with(std::string(root) + "/"))
      return std::string(words[4]).append(cgroup.substr(root.size()));
  }
  return {};
}

}  // namespace

bool is_frozen(const Proc& proc) {
  std::istringstream lines(proc.read("cgroup"));
  for (std::string line; std::getline(lines, line);) {
    // "ID:CONTROLLERS:PATH". The root cannot be frozen, and the tool's own cgroup is not.
    const std::size_t first = line.find(':'), second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1), cgroup = line.substr(second + 1);
    const bool is_version_2 = controllers.empty();
    if ((!is_version_2 && !lists_freezer(controllers)) || cgroup == "/" || cgroup.starts_with("/..")) continue;
    const std::string folder = folder_of_cgroup(cgroup, is_version_2);
    if (folder.empty()) continue;
    const std::string state = read_text(folder + (is_version_2 ? "/cgroup.events" : "/freezer.state")).value_or("");
    if (state.find("frozen 1") != std::string::npos || state.starts_with("FROZEN")) return true;
  }
  return false;
}

void mark_if_frozen(const Proc& proc, model::Process& process) {
  if (!is_frozen(proc)) return;
  for (model::Thread& thread : process.threads) {
    if (thread.state == model::ThreadState::ended) continue;
    thread.state = model::ThreadState::stopped;
    thread.wait.kernel_function = model::freezer_name;
  }
}

}  // namespace poolstat::capture
