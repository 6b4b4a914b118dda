#pragma once

#include <unistd.h>

#include "support/allocations.hpp"
#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {

inline bool is_refused(const std::invocable auto& action) {
  try {
    action();
    return false;
  } catch (const std::bad_alloc&) {
    return true;
  } catch (const Rejected&) {
    return true;
  }
}

// Runs its argument while memory is short.
using WhileShort = std::function<void(const std::function<void()>&)>;

// Runs the story in one process after another, with `length` allocations failing from the first on, then from the
// second, and so on. Each run must return true. Gives the number of allocations that the story makes.
inline std::size_t fail_each_allocation(std::size_t length, const std::function<bool(const WhileShort&)>& story) {
  constexpr int never_reached = 7;
  for (std::size_t first = 0;; ++first) {
    Fork child([&] {
      std::size_t made = 0;
      if (!story([&](const std::function<void()>& action) { made = fail_allocations(first, length, action); }))
        return false;
      if (made <= first) _exit(never_reached);
      return true;
    });
    const int status = child.wait();
    if (status == never_reached) return first;
    CAPTURE(length, first);
    REQUIRE(status == 0);
  }
}

}  // namespace poolstat::test
