// What the tests themselves use, and glibc 2.28 lacks. The libraries are compiled without this file.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#define CAP_CHECKPOINT_RESTORE 40

inline pid_t gettid() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// No test has more descriptors open than this.
inline void closefrom(int first) {
  for (int descriptor = first; descriptor < 4096; ++descriptor) close(descriptor);
}
