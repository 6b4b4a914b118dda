// Makes a pool, and then closes its descriptors as a daemon does.
#include <poolstat/executor.hpp>

#include "sample.hpp"

int main() {
  sample::begin();
  poolstat::Executor pool({.name = "early", .core_threads = 1});
  closefrom(STDERR_FILENO + 1);
  pool.submit([] {}).get();
  sample::ready();
  pause();
}
