// Files of any size, for trying the limits.
#pragma once

#include <cstddef>
#include <string>

namespace poolstat::test {

// Its threads are nowhere, for it has no memory.
std::string made_up_core(std::size_t threads, std::size_t files = 0, const std::string& path = "");

// Each thread has a stack of its own.
std::string made_up_report(std::size_t threads, std::size_t frames = 0, const std::string& function = "f");

}  // namespace poolstat::test
