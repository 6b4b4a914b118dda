#pragma once

#include <string>

namespace poolstat::record {

// A small file of /proc or /sys, without its last newline. Empty if it cannot be read.
[[nodiscard]] std::string kernel_text(const std::string& path);

}  // namespace poolstat::record
