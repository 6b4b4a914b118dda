#include "capture/unwind/unwind_tables.hpp"

#include <dwarf.h>

#include <algorithm>
#include <bit>

namespace poolstat::capture {
namespace {

constexpr Address built_address = Address{1} << 62;

struct Header {
  std::uint8_t version, frame_encoding, count_encoding, table_encoding;
  std::int32_t frame;
  std::uint32_t count;
};

// The start of a frame description entry (FDE) in .eh_frame, as compilers write it for the small and medium code
// models.
struct FdeHeader {
  std::uint32_t length, cie_pointer;
  std::int32_t function;  // relative to this field
};

}  // namespace

const std::optional<UnwindTables::Table>& UnwindTables::of(const Module& module) {
  const auto [table, is_new] = tables_.try_emplace(&module);
  if (!is_new) return table->second;
  if (const auto segment = module.segment(PT_GNU_EH_FRAME)) {
    const Address start = module.bias + segment->p_vaddr;
    const auto header = space_.code().read<Header>(start);
    if (header && header->version == 1 && header->count_encoding == DW_EH_PE_udata4 &&
        header->table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
      return table->second = Table{.base = start, .entries = start + sizeof(Header), .count = header->count};
    }
  }
  return table->second = build(module);
}

std::optional<UnwindTables::Table> UnwindTables::build(const Module& module) {
  const auto section = symbols_.eh_frame(module);
  if (!section) return std::nullopt;
  const auto [start, size] = *section;
  std::vector<Entry> entries;
  for (std::uint64_t at = 0; at < std::min<std::uint64_t>(size, INT32_MAX);) {
    const auto next = space_.code().read<FdeHeader>(start + at);
    if (!next || next->length == 0) break;
    if (next->cie_pointer != 0) {
      entries.push_back({static_cast<std::int32_t>(at + offsetof(FdeHeader, function) + next->function),
                         static_cast<std::int32_t>(at)});
    }
    at += sizeof next->length + next->length;
  }
  std::ranges::sort(entries, {}, &Entry::function);
  const Table table{.base = start, .entries = built_address + built_.size() * sizeof(Entry), .count = entries.size()};
  built_.insert(built_.end(), entries.begin(), entries.end());
  return table;
}

std::optional<Address> UnwindTables::entry_before(const Table& table, Address pc) {
  const auto entry_at = [&](std::uint64_t index) {
    const Address address = table.entries + index * sizeof(Entry);
    const auto built = built_word(address);
    return built ? std::bit_cast<Entry>(*built) : space_.code().read<Entry>(address).value_or(Entry{});
  };
  std::uint64_t after = 0;
  for (std::uint64_t step = std::bit_floor(table.count); step > 0; step /= 2) {
    if (after + step <= table.count && table.base + entry_at(after + step - 1).function <= pc) after += step;
  }
  return after > 0 ? std::optional(table.base + entry_at(after - 1).fde) : std::nullopt;
}

std::optional<std::uint64_t> UnwindTables::built_word(Address address) const {
  const std::uint64_t index = (address - built_address) / sizeof(Entry);
  if (address < built_address || index >= built_.size()) return std::nullopt;
  return std::bit_cast<std::uint64_t>(built_[index]);
}

}  // namespace poolstat::capture
