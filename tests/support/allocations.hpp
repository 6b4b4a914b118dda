#pragma once

#include <cstddef>
#include <functional>

namespace poolstat::test {

// Calls of operator new on all threads while `action` runs. Linking this replaces that operator for the whole program;
// at other times it costs no more than the standard one.
[[nodiscard]] std::size_t count_allocations(const std::function<void()>& action);

}  // namespace poolstat::test
