#include "service/tool_run.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "record/clock.hpp"
#include "record/environment.hpp"

namespace poolstat::service {
namespace {

using namespace std::chrono_literals;
using record::Span;
using record::Time;

std::string_view search_path() {
  return record::environment_is_trusted() ? record::trusted_variable("PATH") : "/usr/local/bin:/usr/bin";
}

bool is_on_noexec_mount(const char* path) {
  struct statvfs mount{};
  return statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0;
}

std::string find_tool(std::filesystem::path tool) {
  if (tool.empty()) tool = record::trusted_variable("POOLSTAT_TOOL");
  if (tool.empty()) tool = "poolstat";
  std::error_code ignored;
  if (tool.has_parent_path()) return std::filesystem::absolute(tool, ignored);
  std::string forbidden;  // A program that this process may not run. Trying it gives a better message than none.
  for (std::string_view rest = search_path(); !rest.empty();) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    rest.remove_prefix(std::min(rest.size(), folder.size() + 1));
    const std::filesystem::path candidate = folder / tool;
    if (!candidate.is_absolute() || !is_regular_file(candidate, ignored)) continue;
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
    if (forbidden.empty() && is_on_noexec_mount(candidate.c_str())) forbidden = candidate;
  }
  return forbidden;
}

// Leaves out LD_PRELOAD and NOTIFY_SOCKET, which are meant for the service and not for the poolstat command.
std::vector<std::string> environment_for_tool() {
  std::vector<std::string> kept;
  if (!record::environment_is_trusted()) return kept;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("LD_PRELOAD=") && !text.starts_with("NOTIFY_SOCKET=")) kept.emplace_back(text);
  }
  return kept;
}

// Returns a descriptor above 2, because a daemon may have closed its standard streams.
int new_output_file() {
  const int first = memfd_create("poolstat-verdict", MFD_CLOEXEC);
  if (first < 0) return -1;
  const int moved = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(first);
  return moved;
}

// With ptrace_scope 1, the usual setting, Yama lets no child trace its parent. Naming this process as its own tracer
// admits its descendants, and so does not need the command's pid, which is known only after the command has started.
class ScopedTracingByChildren {
 public:
  ScopedTracingByChildren() {
    const int file = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    char scope = '1';  // if the file is hidden, as by systemd's ProcSubset=pid; without Yama the prctl just fails
    if (file >= 0) {
      if (read(file, &scope, 1) != 1) scope = '1';
      close(file);
    }
    is_set_ = scope == '1' && prctl(PR_SET_PTRACER, getpid(), 0, 0, 0) == 0;
  }
  ScopedTracingByChildren(const ScopedTracingByChildren&) = delete;
  ScopedTracingByChildren& operator=(const ScopedTracingByChildren&) = delete;
  ~ScopedTracingByChildren() {
    if (is_set_) prctl(PR_SET_PTRACER, 0, 0, 0, 0);
  }

 private:
  bool is_set_ = false;
};

// A program that ignores SIGCHLD, or reaps every child, makes waitpid fail. The child has ended in that case too, and
// `status` is left as it was.
bool ends_by(pid_t child, Time deadline, int& status) {
  constexpr long pidfd_open_call = 434;  // on x86-64 and arm64 alike; headers before Linux 5.3 lack the name
  pollfd ending{.fd = static_cast<int>(syscall(pidfd_open_call, child, 0)), .events = POLLIN};
  const Span longest_sleep = ending.fd >= 0 ? Span(1min) : Span(10ms);
  bool has_ended = false;
  for (;;) {
    has_ended = waitpid(child, &status, WNOHANG) != 0;
    const Span left = deadline - record::monotonic_now();
    if (has_ended || left <= 0s) break;
    poll(&ending, 1, static_cast<int>(std::min(left, longest_sleep) / 1ms) + 1);
  }
  if (ending.fd >= 0) close(ending.fd);
  return has_ended;
}

Line describe_death(std::string_view path, int signal) {
#if __GLIBC_PREREQ(2, 32)
  const char* name = sigabbrev_np(signal);
#else
  const char* name = signal == SIGSYS ? "SYS" : nullptr;
#endif
  Line text = name != nullptr ? Line(path, " was killed by SIG", name) : Line(path, " was killed by signal ", signal);
  if (signal == SIGSYS)
    text.append(": it inherits this process's system call filter, such as systemd's SystemCallFilter=");
  return text;
}

FixedText<24> in_milliseconds(Span span) { return FixedText<24>(std::max<std::int64_t>(span / 1ms, 1), "ms"); }

}  // namespace

ToolRun::ToolRun(const std::filesystem::path& tool)
    : path_(find_tool(tool)), environment_(environment_for_tool()), output_(new_output_file()) {
  for (std::string& entry : environment_) environment_pointers_.push_back(entry.data());
  environment_pointers_.push_back(nullptr);
  if (struct stat status{}; fstat(output_, &status) == 0) {
    output_device_ = status.st_dev;
    output_inode_ = status.st_ino;
  }

  posix_spawn_file_actions_init(&actions_);
  posix_spawn_file_actions_adddup2(&actions_, output_, STDOUT_FILENO);
#if __GLIBC_PREREQ(2, 34)
  // The command must not get the sockets that were opened with this program's privileges.
  if (getauxval(AT_SECURE) != 0) posix_spawn_file_actions_addclosefrom_np(&actions_, STDERR_FILENO + 1);
#endif
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_init(&attributes_);
  posix_spawnattr_setsigmask(&attributes_, &none);
  // The command gets its own process group, so that a Ctrl-C meant for the service does not reach it.
  posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
}

ToolRun::~ToolRun() {
  posix_spawnattr_destroy(&attributes_);
  posix_spawn_file_actions_destroy(&actions_);
  if (output_is_ours()) close(output_);
}

// The program may have closed every descriptor, and opened a file of its own under this number.
bool ToolRun::output_is_ours() const {
  struct stat status{};
  return fstat(output_, &status) == 0 && status.st_dev == output_device_ && status.st_ino == output_inode_;
}

Line ToolRun::run(bool exiting, const PathText& save_to, Time deadline) {
  if (path_.empty()) return Line("the poolstat command is not installed");
  if (!output_is_ours() || ftruncate(output_, 0) != 0 || lseek(output_, 0, SEEK_SET) != 0) {
    return Line("there is no descriptor for the poolstat command's output");
  }

  // The command may watch twice, and needs the rest of the time to unwind stacks and name their frames.
  const Span time = deadline - record::monotonic_now();
  const auto window = in_milliseconds(std::min<Span>(time / 5, 1s));
  const auto capture_limit = in_milliseconds(time - time / 4);
  const FixedText<24> pid(getpid());
  std::array<const char*, 10> arguments{path_.c_str(),  pid.c_str(),  "--window",
                                        window.c_str(), "--deadline", capture_limit.c_str()};
  std::size_t count = 6;
  if (exiting) arguments[count++] = "--exiting";
  if (!save_to.empty()) {
    arguments[count++] = "--save";
    arguments[count] = save_to.c_str();
  }

  const ScopedTracingByChildren permission;
  pid_t child = 0;
  const int error = posix_spawn(&child, path_.c_str(), &actions_, &attributes_,
                                const_cast<char* const*>(arguments.data()), environment_pointers_.data());
  if (error == EACCES && is_on_noexec_mount(path_.c_str()))
    return Line("cannot start ", path_, ": it is on a noexec mount (in a unit, add it to ExecPaths=)");
  if (error != 0) return Line("cannot start ", path_, ": ", describe(std::errc(error)));
  int status = 0;
  if (ends_by(child, deadline, status)) return WIFSIGNALED(status) ? describe_death(path_, WTERMSIG(status)) : Line();
  kill(-child, SIGKILL);
  ends_by(child, record::monotonic_now() + 20ms, status);  // to reap it
  return Line(path_, " did not finish in ", in_milliseconds(time));
}

std::string_view ToolRun::output(std::span<char> buffer) const {
  const ssize_t count = output_is_ours() ? pread(output_, buffer.data(), buffer.size(), 0) : 0;
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

}  // namespace poolstat::service
