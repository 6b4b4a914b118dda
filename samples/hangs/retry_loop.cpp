// sleep-loop: the program tries to deregister until it succeeds, and complains each time that it does not.

#include <cstdio>

#include "sample.hpp"

void deregister() {
  while (access("/run/registry-that-is-gone.sock", W_OK) != 0) {
    std::fputs("the registry is not there; retrying\n", stderr);
    std::this_thread::sleep_for(50ms);
  }
}

int main() {
  sample::begin();
  sample::ready();
  deregister();
}
