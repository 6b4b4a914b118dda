#include "capture/procfs/process_search.hpp"

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <functional>
#include <map>

#include "capture/procfs/cgroup_text.hpp"
#include "capture/procfs/files.hpp"
#include "model/format.hpp"

namespace poolstat::capture {
namespace {

using Processes = std::map<Pid, Proc>;

constexpr std::size_t kernel_name_limit = 15;

void for_each_process(const std::function<void(const Proc&)>& visit) {
  for (const Pid pid : other_processes()) {
    const auto proc = Proc::find(pid);
    if (proc && !proc->first_stat().kernel_thread && proc->is_alive()) visit(*proc);
  }
}

// The program and its first argument. Either may be empty.
std::array<std::string, 2> first_words_of(const Proc& proc) {
  const std::string line = proc.read("cmdline");
  const std::vector<std::string_view> words = split(line, std::string_view("\0", 1));
  return {std::string(words.empty() ? "" : words[0]), std::string(words.size() < 2 ? "" : words[1])};
}

bool has_name(const Proc& proc, const std::string& name) {
  const std::string& kernel_name = proc.first_stat().name;
  if (kernel_name == name) return true;
  const auto [program, argument] = first_words_of(proc);
  const bool is_title = program.find(": ") != std::string::npos;  // as in "nginx: master process /usr/sbin/nginx"
  if (program == name || (is_title ? program.starts_with(name + ": ") : model::base_name(program) == name)) return true;
  // The kernel names a script's process after the script, but cuts the name short.
  return kernel_name == name.substr(0, kernel_name_limit) && model::base_name(argument) == name;
}

// Those whose parent is not among them, the oldest first.
std::vector<Proc> roots_of(const Processes& processes) {
  std::vector<Proc> roots;
  for (const auto& [pid, proc] : processes) {
    if (!processes.contains(proc.first_stat().parent)) roots.push_back(proc);
  }
  std::ranges::stable_sort(roots, {}, [](const Proc& proc) { return proc.first_stat().start_ticks; });
  return roots;
}

// systemd gives the commands that it runs beside a service, such as ExecStop, the id of the main process.
bool is_control_process(const Proc& proc, const Processes& members) {
  constexpr std::string_view key = "MAINPID=";
  const std::string environment = proc.read("environ");
  return std::ranges::any_of(split(environment, std::string_view("\0", 1)), [&](std::string_view variable) {
    const auto main = variable.starts_with(key) ? parse_number<Pid>(variable.substr(key.size())) : std::nullopt;
    return main && *main != proc.pid() && members.contains(*main);
  });
}

// A cgroup does not record its main process. It is PID 1 of the container, or else a process that was started from
// outside the cgroup. An orphan looks the same as that, but shares the session of an older process.
std::vector<Proc> possible_main_processes(const Processes& members) {
  std::vector<Proc> first_in_session, inits;
  std::set<Pid> sessions;
  for (const Proc& root : roots_of(members)) {
    if (root.inner_id(root.pid()) == 1) inits.push_back(root);
    if (sessions.insert(getsid(root.pid())).second) first_in_session.push_back(root);
  }
  if (first_in_session.size() > 1)
    std::erase_if(first_in_session, [&](const Proc& proc) { return is_control_process(proc, members); });
  return inits.empty() ? first_in_session : inits;
}

// `group_of` takes the text of /proc/PID/cgroup, and gives an empty string for a process that is not wanted.
std::vector<Candidate> find_in_cgroups(const std::function<std::string(std::string_view)>& group_of) {
  // Under ExecStop the tool is in the unit itself, and so are the shell and the pipeline that it is part of.
  const std::string own_group = group_of(read_text("/proc/self/cgroup").value_or(""));
  std::map<std::string, Processes> groups;
  for_each_process([&](const Proc& proc) {
    const std::string group = group_of(proc.read("cgroup"));
    const bool is_own_job = group == own_group && proc.first_stat().group == getpgrp() && proc.pid() != 1;
    if (!group.empty() && !is_own_job) groups[group].emplace(proc.pid(), proc);
  });

  std::vector<Candidate> candidates;
  for (const auto& [group, members] : groups) {
    std::vector<Pid> pids;
    for (const auto& [pid, proc] : members) pids.push_back(pid);
    for (Proc& main : possible_main_processes(members)) candidates.push_back({std::move(main), group, pids});
  }
  return candidates;
}

}  // namespace

std::vector<Candidate> find_by_name(const std::string& name) {
  Processes named;
  for_each_process([&](const Proc& proc) {
    if (has_name(proc, name)) named.emplace(proc.pid(), proc);
  });
  std::vector<Candidate> candidates;
  for (Proc& root : roots_of(named)) candidates.push_back({std::move(root)});
  return candidates;
}

std::vector<Candidate> find_in_unit(const std::string& unit) {
  return find_in_cgroups([name = full_unit_name(unit)](std::string_view text) { return cgroup_of_unit(text, name); });
}

std::vector<Candidate> find_in_container(const std::string& container) {
  return find_in_cgroups([&](std::string_view text) { return container_matching(text, container); });
}

std::set<Pid> own_ancestors() {
  std::set<Pid> ancestors;
  auto proc = Proc::find(getppid());
  while (proc && ancestors.insert(proc->pid()).second) proc = Proc::find(proc->first_stat().parent);
  return ancestors;
}

Span age_of(const Proc& proc) {
  timespec since_boot{};
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  const Span tick = Span(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
  return std::chrono::seconds(since_boot.tv_sec) + std::chrono::nanoseconds(since_boot.tv_nsec) -
         tick * static_cast<Span::rep>(proc.first_stat().start_ticks);
}

std::string program_of(const Proc& proc) {
  const auto [program, argument] = first_words_of(proc);
  // A title may hold anything, so the kernel's name stands in for it.
  if (program.empty() || program.find(' ') != std::string::npos) return proc.first_stat().name;
  const std::string name(model::base_name(program));
  std::error_code missing;
  const bool is_file =
      std::filesystem::is_regular_file(proc.path(argument.starts_with('/') ? "root" : "cwd/") + argument, missing);
  return is_file ? name + " " + std::string(model::base_name(argument)) : name;
}

}  // namespace poolstat::capture
