#include "record/clock.hpp"

#include <ctime>
#include <limits>

#include "record/kernel_text.hpp"

namespace poolstat::record {

constinit std::atomic<ClockSource> chosen_clock{ClockSource::undecided};

ClockSource clock_source() {
  if (chosen_clock == ClockSource::undecided) {
    ClockSource source = ClockSource::monotonic;
#ifdef __x86_64__
    if (kernel_text("/sys/devices/system/clocksource/clocksource0/current_clocksource") == "tsc") {
      source = ClockSource::counter;
    }
#endif
    ClockSource expected = ClockSource::undecided;
    chosen_clock.compare_exchange_strong(expected, source);
  }
  return chosen_clock;
}

Time monotonic_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
}

Ticks read_clock(ClockSource source) {
  if (source != ClockSource::counter) return static_cast<Ticks>(monotonic_now().count());
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  return 0;  // only a reader asks, for a record that an x86-64 process wrote
#endif
}

ClockReading read_both_clocks(ClockSource source) {
  if (source != ClockSource::counter) {
    const Time time = monotonic_now();
    return {static_cast<Ticks>(time.count()), time};
  }
  // The thread may be preempted between the two clocks, so use the attempt that took the least time.
  ClockReading best;
  Ticks best_width = std::numeric_limits<Ticks>::max();
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Ticks before = read_clock(source);
    const Time time = monotonic_now();
    const Ticks width = read_clock(source) - before;
    if (width < best_width) {
      best_width = width;
      best = {before + width / 2, time};
    }
  }
  return best;
}

double nanoseconds_per_tick(ClockReading earlier, ClockReading later) {
  if (later.ticks <= earlier.ticks || later.time <= earlier.time) return 1;
  return static_cast<double>((later.time - earlier.time).count()) / static_cast<double>(later.ticks - earlier.ticks);
}

std::string boot_id() { return kernel_text("/proc/sys/kernel/random/boot_id"); }

}  // namespace poolstat::record
