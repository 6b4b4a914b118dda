#pragma once

#include <string>
#include <string_view>

namespace poolstat::tool {

// Writes a file that only its owner can read, whole or not at all, and never through a symlink. Throws on failure.
void write_private_file(const std::string& path, std::string_view contents);

}  // namespace poolstat::tool
