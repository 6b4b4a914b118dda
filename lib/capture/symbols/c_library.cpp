#include "capture/symbols/c_library.hpp"

#include <algorithm>

#include "capture/arch/musl.hpp"
#include "model/format.hpp"

namespace poolstat::capture {
namespace {

bool is_of_glibc(const Mapping& mapping) {
  const std::string_view name = model::base_name(mapping.path);
  return name.starts_with("libc.so.6") || name.starts_with("libc-2.") || name.starts_with("ld-linux") ||
         name.starts_with("ld-2.");
}

bool may_hold_musl(const Mapping& mapping) {
  const std::string_view name = model::base_name(mapping.path);
  return mapping.executable && !mapping.shared && mapping.inode != 0 &&
         (name == "libc.so" || name.find("musl") != std::string_view::npos ||
          name.find(".so") == std::string_view::npos);
}

// Reading code brings its pages into the target's memory, so this reads only the end, where linkers put the C library.
bool has_signature(const Mapping& mapping, Memory& memory) {
  constexpr std::uint64_t block = 64 << 10, limit = 4 << 20;
  const std::uint64_t overlap = processor::musl_signature.size();
  for (Address end = mapping.end; end > mapping.start && mapping.end - end < limit;) {
    const Address start = end - std::min(block, end - mapping.start);
    const auto code = memory.read_array<char>(start, std::min(end + overlap, mapping.end) - start);
    if (std::string_view(code.data(), code.size()).find(processor::musl_signature) != std::string_view::npos)
      return true;
    end = start;
  }
  return false;
}

}  // namespace

bool has_musl_code(AddressSpace& space) {
  return std::ranges::none_of(space.mappings(), is_of_glibc) &&
         std::ranges::any_of(space.mappings(), [&](const Mapping& mapping) {
           return may_hold_musl(mapping) && space.module_at(mapping.start) != nullptr &&
                  has_signature(mapping, space.memory());
         });
}

}  // namespace poolstat::capture
