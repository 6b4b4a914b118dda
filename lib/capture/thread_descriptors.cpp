#include "capture/thread_descriptors.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "capture/processor.hpp"

namespace poolstat::capture {
namespace {

constexpr Address descriptor_alignment = 64;
constexpr Address descriptor_size = 2048;  // a little less than that of any glibc

}  // namespace

std::optional<Address> descriptor_around(Address address, Memory& memory) {
  CachedMemory pages(memory);
  for (Address start = address - address % descriptor_alignment; address - start < descriptor_size;
       start -= descriptor_alignment) {
    if (processor::is_thread_descriptor(start, pages)) return start;
  }
  return std::nullopt;
}

// Each thread tells the kernel of its robust list, whose head is a member of its descriptor.
const std::map<Address, Pid>& ThreadDescriptors::all() {
  if (!by_inner_address_) {
    by_inner_address_.emplace();
    for (const Pid tid : proc_.tids()) {
      Address head = 0;
      std::size_t length = 0;
      if (syscall(SYS_get_robust_list, tid, &head, &length) == 0 && head != 0) (*by_inner_address_)[head] = tid;
    }
  }
  return *by_inner_address_;
}

std::optional<Pid> ThreadDescriptors::thread_at(Address descriptor) {
  const auto found = all().lower_bound(descriptor);
  if (found == all().end() || descriptor_around(found->first, memory_) != descriptor) return std::nullopt;
  return found->second;
}

std::optional<Pid> ThreadDescriptors::thread_holding(Address word) {
  const auto descriptor = descriptor_around(word, memory_);
  return descriptor ? thread_at(*descriptor) : std::nullopt;
}

}  // namespace poolstat::capture
