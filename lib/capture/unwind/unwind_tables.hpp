// The sorted table of each module's unwind entries, in the form of .eh_frame_hdr, which libunwind searches.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "capture/elf/module.hpp"
#include "capture/symbols/symbols.hpp"

namespace poolstat::capture {

class UnwindTables {
 public:
  struct Table {
    Address base = 0;  // what the entries are relative to
    Address entries = 0;
    std::uint64_t count = 0;
  };

  UnwindTables(AddressSpace& space, Symbols& symbols) : space_(space), symbols_(symbols) {}

  const std::optional<Table>& of(const Module& module);

  // The address of the last entry whose function starts at or before `pc`.
  std::optional<Address> entry_before(const Table& table, Address pc);

  // A static executable has no .eh_frame_hdr. Its table is built here, and appears at addresses that no process has.
  [[nodiscard]] std::optional<std::uint64_t> built_word(Address address) const;

 private:
  struct Entry {
    std::int32_t function, fde;
  };
  std::optional<Table> build(const Module& module);

  AddressSpace& space_;
  Symbols& symbols_;
  std::map<const Module*, std::optional<Table>> tables_;
  std::vector<Entry> built_;
};

}  // namespace poolstat::capture
