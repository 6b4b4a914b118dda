// One instruction of arm64 as a 32-bit word, and the few patterns that both the decoder and the unwinder need.
// The encodings are those of the Arm Architecture Reference Manual, "A64 Instruction Set Encoding".
#pragma once

#include "capture/memory/memory.hpp"

namespace poolstat::capture::processor {

inline constexpr Address word_length = 4;

struct Word {
  std::uint32_t bits;

  [[nodiscard]] bool is(std::uint32_t mask, std::uint32_t pattern) const { return (bits & mask) == pattern; }
  [[nodiscard]] bool bit(unsigned index) const { return (bits >> index & 1U) != 0; }
  [[nodiscard]] unsigned field(unsigned lowest, unsigned width) const { return bits >> lowest & ((1U << width) - 1); }
  [[nodiscard]] std::uint64_t signed_field(unsigned lowest, unsigned width) const {
    const std::uint64_t sign = std::uint64_t{1} << (width - 1);
    return (field(lowest, width) ^ sign) - sign;
  }

  // The numbers of its registers: the result or the one that is loaded or stored, the two inputs, and a third.
  [[nodiscard]] int rd() const { return static_cast<int>(field(0, 5)); }
  [[nodiscard]] int rn() const { return static_cast<int>(field(5, 5)); }
  [[nodiscard]] int rm() const { return static_cast<int>(field(16, 5)); }
  [[nodiscard]] int ra() const { return static_cast<int>(field(10, 5)); }

  [[nodiscard]] bool is_direct_branch() const { return is(0x7c000000, 0x14000000); }  // b, bl
  [[nodiscard]] bool is_direct_call() const { return is(0xfc000000, 0x94000000); }
  [[nodiscard]] Address branch_target(Address own) const { return own + signed_field(0, 26) * word_length; }
  // blr, and its forms that authenticate the pointer.
  [[nodiscard]] bool is_indirect_call() const { return is(0xfefff000, 0xd63f0000); }
  [[nodiscard]] bool is_hint() const { return is(0xfffff01f, 0xd503201f); }  // nop, bti, paciasp and the like
  [[nodiscard]] bool is_system_call() const { return bits == 0xd4000001; }
  [[nodiscard]] bool may_leave() const { return is(0x1c000000, 0x14000000) && !is(0xffc00000, 0xd5000000); }

  // What adr or adrp gives.
  [[nodiscard]] Address relative_address(Address own) const {
    constexpr Address page = 4096;  // Whatever the kernel's page size is.
    const std::uint64_t offset = signed_field(5, 19) << 2U | field(29, 2);
    return bit(31) ? own - own % page + offset * page : own + offset;
  }
  // The number in an add or a sub.
  [[nodiscard]] std::uint64_t added_number() const { return std::uint64_t{field(10, 12)} << (bit(22) ? 12U : 0U); }
  // What movz or movn gives.
  [[nodiscard]] std::uint64_t moved_number() const {
    const std::uint64_t shifted = std::uint64_t{field(5, 16)} << (16 * field(21, 2));
    return (field(29, 2) == 0 ? ~shifted : shifted) & (bit(31) ? UINT64_MAX : UINT32_MAX);
  }
};

// The first word at `address` that is no landing pad, and its address.
inline Address past_hint(Address address, Memory& code) {
  return code.read<Word>(address).value_or(Word{}).is_hint() ? address + word_length : address;
}

// The slot that a PLT stub jumps through: "adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; br x17".
inline std::optional<Address> slot_of_stub(Address address, Memory& code) {
  const auto stub = code.read<std::array<Word, 3>>(address);
  if (!stub || !(*stub)[0].is(0x9f00001f, 0x90000010) || !(*stub)[1].is(0xffc003ff, 0xf9400211) ||
      !(*stub)[2].is(0xffc003ff, 0x91000210))
    return std::nullopt;
  return (*stub)[0].relative_address(address) + (*stub)[1].field(10, 12) * sizeof(Address);
}

}  // namespace poolstat::capture::processor
