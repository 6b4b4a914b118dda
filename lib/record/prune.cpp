#include "record/prune.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>

namespace poolstat::record {
namespace {

// Uses getdents64 because opendir allocates.
template <class Visit>
void for_each_file(int folder, FileFilter filter, Visit visit) {
  alignas(dirent64) std::array<char, 2048> entries{};
  lseek(folder, 0, SEEK_SET);
  for (ssize_t bytes = 0; (bytes = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0;) {
    for (ssize_t at = 0; at < bytes;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
      at += entry->d_reclen;
      struct stat status{};
      if (fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
          filter(folder, entry->d_name)) {
        visit(entry->d_name, FileAge{status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ino});
      }
    }
  }
}

}  // namespace

void prune(const char* folder, FileFilter filter, std::span<FileAge> kept) {
  if (kept.empty()) return;
  const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;

  // A heap with the oldest on top, which starts out full of files older than any.
  std::ranges::fill(kept, FileAge{.seconds = INT64_MIN});
  std::size_t count = 0;
  for_each_file(descriptor, filter, [&](const char* /*name*/, FileAge age) {
    ++count;
    if (age < kept.front()) return;
    std::ranges::pop_heap(kept, std::greater());
    kept.back() = age;
    std::ranges::push_heap(kept, std::greater());
  });
  if (count > kept.size()) {
    for_each_file(descriptor, filter, [&](const char* name, FileAge age) {
      if (age < kept.front()) unlinkat(descriptor, name, 0);
    });
  }
  close(descriptor);
}

}  // namespace poolstat::record
