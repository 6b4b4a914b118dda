#include "capture/procfs/access.hpp"

#include <linux/capability.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "capture/procfs/files.hpp"

namespace poolstat::capture {
namespace {

std::uint64_t capabilities_in(const std::string& status, std::string_view set) {
  return parse_number(field(status, set), 16).value_or(0);
}

std::uint64_t own_capabilities() { return capabilities_in(read_text("/proc/self/status").value_or(""), "CapEff"); }

bool has_capability(int capability) { return (own_capabilities() >> capability & 1U) != 0; }

// 0 on a kernel without Yama. Empty if /proc/sys is hidden, as by systemd's ProcSubset=pid.
std::optional<int> yama_scope() {
  if (const auto text = read_text("/proc/sys/kernel/yama/ptrace_scope")) return parse_number<int>(*text);
  return errno == ENOENT && access("/proc/sys/kernel", F_OK) == 0 ? std::optional(0) : std::nullopt;
}

std::string advice_to_gain(const std::string& capabilities) {
  // systemd sets this variable. Nobody types the command that a service runs, so the unit is what has to change.
  const bool is_in_unit = std::getenv("INVOCATION_ID") != nullptr && isatty(STDERR_FILENO) == 0;
  return "run poolstat as root or with " + capabilities +
         (is_in_unit ? " (in a unit: AmbientCapabilities=" + capabilities + ")" : "");
}

std::string cause_and_remedy(const Proc& proc) {
  const std::optional<int> scope = yama_scope();
  if (scope == 3) return "kernel.yama.ptrace_scope is 3, which only a reboot with a lower setting undoes";
  const bool may_trace = has_capability(CAP_SYS_PTRACE);
  if (geteuid() == 0 && !may_trace) return "root needs CAP_SYS_PTRACE too (in a container: --cap-add SYS_PTRACE)";

  // Only their owner may open the files in /proc, and the kernel gives those of a non-dumpable process to root.
  const std::string status = proc.read("status");
  const auto user = parse_number<uid_t>(field(status, "Uid"));
  struct stat folder{};
  const bool owns_files = stat(proc.path("fd").c_str(), &folder) != 0 || folder.st_uid == geteuid();
  if (may_trace) {
    if (!owns_files && !has_capability(CAP_DAC_READ_SEARCH) && !has_capability(CAP_DAC_OVERRIDE))
      return "its files in /proc are another user's, so poolstat needs CAP_DAC_READ_SEARCH as well as CAP_SYS_PTRACE";
    return "a security module forbids it, or CAP_SYS_PTRACE holds only in poolstat's own user namespace";
  }

  const std::string gain = advice_to_gain(owns_files ? "CAP_SYS_PTRACE" : "CAP_SYS_PTRACE CAP_DAC_READ_SEARCH");
  if (user && *user != geteuid())
    return "it belongs to user " + std::to_string(*user) + (scope == 0 ? "; be that user, or " : "; ") + gain;
  if ((capabilities_in(status, "CapPrm") & ~own_capabilities()) != 0)
    return "it has capabilities that poolstat lacks; grant a service's by AmbientCapabilities=, not setcap, or " + gain;
  if (!owns_files) return "it is not dumpable (PR_SET_DUMPABLE, or a change of user); " + gain;
  if (scope == 0) return "its groups or a security module forbid it; " + gain;
  if (scope == 1) return "kernel.yama.ptrace_scope is 1; set it to 0, start the program under poolstat run, or " + gain;
  return std::string(scope ? "kernel.yama.ptrace_scope is 2"
                           : "the likely cause is kernel.yama.ptrace_scope, hidden here") +
         "; set it to 0 (1 is enough for poolstat run and a watchdog), or " + gain;
}

}  // namespace

bool only_an_ancestor_may_look() { return yama_scope().value_or(1) == 1 && !has_capability(CAP_SYS_PTRACE); }

void refuse_if_hidden(Pid id) {
  // Signal 0 is never sent. It only asks whether the process exists.
  const auto exists = [id] { return kill(id, 0) == 0 || errno == EPERM; };
  if (!exists() || read_text("/proc/" + std::to_string(id) + "/status")) return;
  if (!exists() || read_text("/proc/self/mounts").value_or("").find("hidepid=") == std::string::npos) return;
  throw CaptureError("process " + std::to_string(id) +
                     " is hidden by the hidepid option of /proc (in a unit: ProtectProc=); run poolstat as root");
}

std::string explain_refusal(const Proc& proc) {
  return "no permission to look inside process " + std::to_string(proc.pid()) + ": " + cause_and_remedy(proc);
}

std::string memory_refusal(const Proc& proc) {
  // Reading /proc/PID/syscall needs the same permission as reading memory, and cannot block on a page fault.
  const Pid tid = proc.live_tid();
  if (read_text(proc.thread_path(tid, "syscall"))) return {};
  const int error = errno;
  // The same thread is asked for again, since its files also go when it ends.
  if (error == ENOENT && proc.live_tid() == tid && proc.is_alive()) {
    return "cannot look inside process " + std::to_string(proc.pid()) +
           ": this kernel, like gVisor, has no /proc/PID/syscall, which shows what a thread waits for";
  }
  if (error != EACCES && error != EPERM) return {};
  return proc.is_alive() ? explain_refusal(proc) : std::string();
}

}  // namespace poolstat::capture
