#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace poolstat::record {

// The kernel's id of the calling thread. It is gettid(), which glibc lacks before 2.30. Safe in a signal handler.
[[nodiscard]] inline pid_t own_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

}  // namespace poolstat::record
