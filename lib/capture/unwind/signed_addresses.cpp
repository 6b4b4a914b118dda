#include "capture/unwind/signed_addresses.hpp"

#include <dwarf.h>

#include <bit>
#include <cstring>

namespace poolstat::capture {
namespace {

// What follows an operation: a digit is so many bytes, n a number in LEB128, and b a block that starts with its length.
std::optional<std::string_view> operands_of(std::uint8_t operation) {
  if (operation >= DW_CFA_advance_loc) return (operation & 0xc0) == DW_CFA_offset ? "n" : "";
  switch (operation) {
    case DW_CFA_nop:
    case DW_CFA_remember_state:
    case DW_CFA_restore_state:
    case DW_CFA_AARCH64_negate_ra_state: return "";
    case DW_CFA_advance_loc1: return "1";
    case DW_CFA_advance_loc2: return "2";
    case DW_CFA_advance_loc4: return "4";
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_GNU_args_size: return "n";
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_register:
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf: return "nn";
    case DW_CFA_def_cfa_expression: return "b";
    case DW_CFA_expression:
    case DW_CFA_val_expression: return "nb";
    default: return std::nullopt;
  }
}

// The index after an operand. A block is taken to be shorter than 128 bytes.
std::size_t skip_operand(char kind, const std::vector<std::uint8_t>& bytes, std::size_t at) {
  if (kind == 'b') return at < bytes.size() && bytes[at] < 0x80 ? at + 1 + bytes[at] : bytes.size();
  if (kind != 'n') return at + (kind - '0');
  while (at < bytes.size() && bytes[at] >= 0x80) ++at;
  return at + 1;
}

}  // namespace

// The main thread's stack is at the top of the address space, so the last mapping shows how many bits an address has.
Address without_signature(Address word, const AddressSpace& space) {
  if (space.mappings().empty()) return word;
  const Address plain = word & (UINT64_MAX >> std::countl_zero((space.mappings().back().end - 1) | 1U));
  return plain != word && space.is_code(plain) ? plain : word;
}

std::size_t UnsignedStack::copy(Address address, std::span<std::byte> into) {
  const auto word = into.size() == sizeof(Address) ? stack_.read<Address>(address) : std::nullopt;
  if (!word) return stack_.copy(address, into);
  const Address plain = without_signature(*word, space_);
  std::memcpy(into.data(), &plain, into.size());
  return into.size();
}

// After its length an entry has three fields of 4 bytes and a block, and then its operations.
void SigningOperations::add_entry(Address entry, Memory& code) {
  constexpr std::size_t fields = 12, length_limit = 1 << 16;
  if (!entries_.insert(entry).second) return;
  const Address start = entry + sizeof(std::uint32_t);
  const auto bytes = code.read_array<std::uint8_t>(
      start, std::min<std::size_t>(code.read<std::uint32_t>(entry).value_or(0), length_limit));
  for (std::size_t at = skip_operand('b', bytes, fields); at < bytes.size();) {
    if (bytes[at] == DW_CFA_AARCH64_negate_ra_state) places_.insert(start + at);
    const auto operands = operands_of(bytes[at++]);
    if (!operands) return;
    for (const char kind : *operands) at = skip_operand(kind, bytes, at);
  }
}

std::uint64_t SigningOperations::hide_in(std::uint64_t word, Address address) const {
  static_assert(DW_CFA_nop == 0);
  for (auto place = places_.lower_bound(address); place != places_.end() && *place - address < sizeof word; ++place)
    word &= ~(std::uint64_t{0xff} << (*place - address) * 8);
  return word;
}

}  // namespace poolstat::capture
