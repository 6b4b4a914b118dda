// Linking this replaces operator new for the whole program. At other times it costs no more than the standard one.
#pragma once

#include <cstddef>
#include <functional>

namespace poolstat::test {

// Calls of operator new on all threads while `action` runs.
[[nodiscard]] std::size_t count_allocations(const std::function<void()>& action);

// The same, but `length` of them throw, from number `first` on.
std::size_t fail_allocations(std::size_t first, std::size_t length, const std::function<void()>& action);

}  // namespace poolstat::test
