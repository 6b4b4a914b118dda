// Reads the clock without end. On SIGUSR1 it prints the longest gap since the last time, in milliseconds.
#include <algorithm>
#include <csignal>
#include <cstdio>

#include "sample.hpp"

volatile std::sig_atomic_t asked = 0;

int main() {
  using Clock = std::chrono::steady_clock;
  sample::begin();
  sample::must(std::signal(SIGUSR1, [](int) { asked = 1; }) != SIG_ERR);
  sample::ready();
  while (true) {
    Clock::duration longest{};
    for (auto last = Clock::now(), now = last; asked == 0; last = now, now = Clock::now())
      longest = std::max(longest, now - last);
    asked = 0;
    std::printf("%f\n", std::chrono::duration<double, std::milli>(longest).count());
    sample::must(std::fflush(stdout) == 0);
  }
}
