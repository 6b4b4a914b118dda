#include "capture/waits/thread_directory.hpp"

#include "capture/arch/processor.hpp"

namespace poolstat::capture {
namespace {

using processor::descriptor_alignment;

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

}  // namespace poolstat::capture
