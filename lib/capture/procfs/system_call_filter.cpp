#include "capture/procfs/system_call_filter.hpp"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

namespace poolstat::capture {

bool filter_tolerates(void (*call)()) {
  if (prctl(PR_GET_SECCOMP) <= 0) return true;
  // Like fork, but with no SIGCHLD, so that the child can be waited for even if that signal is ignored.
  const auto child = static_cast<pid_t>(syscall(SYS_clone, 0L, nullptr, nullptr, nullptr, nullptr));
  if (child < 0) return false;
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0L);  // its death must leave no core
    call();
    _exit(0);
  }
  int status = 0;
  while (waitpid(child, &status, __WALL) < 0) {
    if (errno != EINTR) return false;
  }
  return WIFEXITED(status);
}

bool filter_forbids_ptrace() {
  // No thread has the id 0, so the kernel's own answer is ESRCH.
  return !filter_tolerates([] { ptrace(PTRACE_SEIZE, 0, nullptr, 0L); }) ||
         (ptrace(PTRACE_SEIZE, 0, nullptr, 0L) != 0 && errno != ESRCH);
}

}  // namespace poolstat::capture
