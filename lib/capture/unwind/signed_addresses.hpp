// With pointer authentication, arm64 keeps a signature in the upper bits of each saved return address, and the unwind
// information has an operation that says so. libunwind 1.6 knows neither, so both are hidden from it.
#pragma once

#include <set>

#include "capture/elf/module.hpp"

namespace poolstat::capture {

// The word without its signature if that gives an address in code, or else as it is.
Address without_signature(Address word, const AddressSpace& space);

// A stack whose return addresses have no signature.
class UnsignedStack final : public Memory {
 public:
  UnsignedStack(Memory& stack, const AddressSpace& space) : stack_(stack), space_(space) {}
  std::size_t copy(Address address, std::span<std::byte> into) override;

 private:
  Memory& stack_;
  const AddressSpace& space_;
};

// The places in unwind information that hold DW_CFA_AARCH64_negate_ra_state.
class SigningOperations {
 public:
  // Finds those of one frame description entry.
  void add_entry(Address entry, Memory& code);
  // Replaces those within the word that was read from `address` with an operation that does nothing.
  [[nodiscard]] std::uint64_t hide_in(std::uint64_t word, Address address) const;

 private:
  std::set<Address> entries_, places_;
};

}  // namespace poolstat::capture
