#pragma once

#include <chrono>

namespace poolstat {

// Any chrono duration, saturating: hours::max() is a very long time, never a negative one. Fractions of a nanosecond
// round up, so that no wait ends early.
class Duration {
 public:
  template <class Rep, class Period>
  constexpr Duration(std::chrono::duration<Rep, Period> duration) : nanoseconds_(saturate(duration)) {}

  static constexpr Duration forever() { return std::chrono::nanoseconds::max(); }

  [[nodiscard]] constexpr std::chrono::nanoseconds nanoseconds() const { return nanoseconds_; }

 private:
  // A long double holds every 64-bit count exactly, on x86-64 and aarch64 alike.
  static constexpr std::chrono::nanoseconds saturate(std::chrono::duration<long double, std::nano> exact) {
    using Result = std::chrono::nanoseconds;
    if (!(exact.count() < static_cast<long double>(Result::max().count()))) return Result::max();
    if (exact.count() <= static_cast<long double>(Result::min().count())) return Result::min();
    return std::chrono::ceil<Result>(exact);
  }

  std::chrono::nanoseconds nanoseconds_;
};

}  // namespace poolstat
