// Counts the stores that code compiled with -fsanitize=thread makes, for each cache line and thread.
#pragma once

#include <cstddef>
#include <cstdint>

namespace poolstat::bench {

struct SharedLine {
  std::uint64_t stores = 0;  // by all threads but the one that made most
  std::size_t writers = 0;
};

void begin_counting_stores();
// Returns the line that has the most such stores.
[[nodiscard]] SharedLine end_counting_stores();

}  // namespace poolstat::bench
