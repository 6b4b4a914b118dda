#pragma once

#include <cstddef>

namespace poolstat::test {

// Calls of operator new so far, on all threads. Using this replaces that operator for the whole program.
[[nodiscard]] std::size_t allocation_count();

}  // namespace poolstat::test
