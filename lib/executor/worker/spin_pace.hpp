#pragma once

#include <algorithm>

namespace poolstat::detail {

// Decides how often a spin is worth trying: every time while it helps, and half as often after each time that it does
// not.
class SpinPace {
 public:
  [[nodiscard]] bool is_due() {
    if (skips_left_ == 0) return true;
    --skips_left_;
    return false;
  }
  void note(bool has_helped) { skips_left_ = skips_ = has_helped ? 0 : std::min(2 * skips_ + 1, most_skips); }

 private:
  static constexpr unsigned most_skips = 1023;

  unsigned skips_ = 0, skips_left_ = 0;
};

}  // namespace poolstat::detail
