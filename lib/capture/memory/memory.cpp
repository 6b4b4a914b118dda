#include "capture/memory/memory.hpp"

#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

namespace poolstat::capture {

std::string Memory::read_string(Address address, std::size_t limit) {
  const auto characters = read_array<char>(address, limit);
  return {characters.begin(), std::ranges::find(characters, '\0')};
}

std::size_t ProcessMemory::copy(Address address, std::span<std::byte> into) {
  const iovec local{into.data(), into.size()};
  const iovec remote{std::bit_cast<std::byte*>(address), into.size()};
  ssize_t count = process_vm_readv(tid_, &local, 1, &remote, 1, 0);
  if (count < 0 && errno == ESRCH) {  // the thread that we read through has ended
    tid_ = proc_.live_tid();
    count = process_vm_readv(tid_, &local, 1, &remote, 1, 0);
  }
  if (count >= 0) return static_cast<std::size_t>(count);
  const int error = errno;
  if (error == EFAULT || error == ESRCH) return 0;  // nothing is mapped there, or the process has ended
  const std::string action = "read the memory of process " + std::to_string(proc_.pid());
  if (!is_shortage(error) && prctl(PR_GET_SECCOMP) > 0 && process_vm_readv(getpid(), nullptr, 0, nullptr, 0, 0) < 0) {
    throw ReadFailure("cannot " + action +
                      ": a system call filter forbids it (in a unit, add SystemCallFilter=process_vm_readv)");
  }
  throw ReadFailure(action, error);
}

const CachedMemory::Page* CachedMemory::page_at(Address start) {
  const auto [entry, is_new] = pages_.try_emplace(start);
  if (is_new) {
    auto page = std::make_unique_for_overwrite<Page>();
    if (source_.copy(start, *page) == page_size) entry->second = std::move(page);
  }
  return entry->second.get();
}

std::size_t CachedMemory::copy(Address address, std::span<std::byte> into) {
  std::size_t done = 0;
  while (done < into.size()) {
    const std::size_t within = (address + done) % page_size;
    const Page* page = page_at(address + done - within);
    if (page == nullptr) break;
    const std::size_t count = std::min(page_size - within, into.size() - done);
    std::memcpy(into.data() + done, page->data() + within, count);
    done += count;
  }
  return done;
}

void CachedMemory::preload(Address start, std::span<const std::byte> pages) {
  for (std::size_t at = 0; at + page_size <= pages.size(); at += page_size) {
    auto page = std::make_unique_for_overwrite<Page>();
    std::ranges::copy(pages.subspan(at, page_size), page->begin());
    pages_[start + at] = std::move(page);
  }
}

}  // namespace poolstat::capture
