#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <poolstat/detail/spin_lock.hpp>

namespace poolstat::detail {
namespace {

constexpr int spins = 4;
constexpr int yields = 8;

// This layer's only code that depends on the processor.
void relax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Not nanosleep, which is a point at which pthread_cancel unwinds.
void nap() {
  const timespec time{0, 50'000};
  syscall(SYS_nanosleep, &time, nullptr);
}

}  // namespace

void SpinLock::wait_and_lock() {
  for (int round = 0;; round = std::min(round + 1, spins + yields)) {
    if (round < spins) {
      for (int i = 0; i < 8 << round; ++i) relax();
    } else if (round < spins + yields) {
      sched_yield();
    } else {
      nap();
    }
    // Relaxed: only a hint, which try_lock confirms.
    if (!held_.load(std::memory_order_relaxed) && try_lock()) return;
  }
}

}  // namespace poolstat::detail
