// What the samples need in order to be run by a demo or a test. None of it helps poolstat to its verdict.
#pragma once

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <chrono>
#include <string_view>
#include <thread>

using namespace std::chrono_literals;

namespace sample {

// For the first line of main, and of a forked child.
inline void begin() {
  alarm(600);                                 // so that a forgotten sample ends by itself
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // where Yama is on, only an ancestor may look otherwise
}

// The same, giving the variant that was asked for.
inline std::string_view begin(int count, char** words) {
  begin();
  return count > 1 ? words[1] : "";
}

// Tells whoever started the sample that it is about to hang.
inline void ready() {
  constexpr std::string_view line = "ready\n";
  if (write(STDOUT_FILENO, line.data(), line.size()) < 0) _exit(2);
}

inline void name_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

// A sample that cannot set its scene must not pass for one that hangs.
inline void must(bool succeeded) {
  if (!succeeded) _exit(2);
}

}  // namespace sample
