// signal-has-no-effect: variant "blocked" blocks SIGTERM and never fetches it, and "ignored" ignores it. With no
// variant it has no handler, which matters only as PID 1: run it under unshare --pid --fork.

#include <csignal>

#include "sample.hpp"

int main(int count, char** words) {
  const std::string_view variant = sample::begin(count, words);
  sigset_t term;
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  if (variant == "blocked") pthread_sigmask(SIG_BLOCK, &term, nullptr);
  if (variant == "ignored") sample::must(std::signal(SIGTERM, SIG_IGN) != SIG_ERR);
  kill(getpid(), SIGTERM);
  sample::ready();
  while (true) pause();
}
