// Keeps a folder of records or reports from growing without end.
#pragma once

#include <compare>
#include <cstdint>
#include <span>

namespace poolstat::record {

struct FileAge {
  std::int64_t seconds = 0, nanoseconds = 0;
  std::uint64_t inode = 0;  // settles a tie
  auto operator<=>(const FileAge&) const = default;
};

// Whether this entry of that open folder is one to count and remove.
using FileFilter = bool (*)(int folder, const char* name);

// Of the regular files that pass the filter, removes all but the newest `kept.size()`. `kept` is working space, so
// that nothing is allocated. What cannot be read or removed is left alone.
void prune(const char* folder, FileFilter filter, std::span<FileAge> kept);

}  // namespace poolstat::record
