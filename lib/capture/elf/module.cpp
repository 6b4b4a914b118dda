#include "capture/elf/module.hpp"

#include <algorithm>
#include <cstring>

#include "capture/arch/processor.hpp"

namespace poolstat::capture {
namespace {

std::string build_id_in(const Elf64_Phdr& notes, Address bias, Memory& code) {
  constexpr std::uint64_t search_limit = 4096, id_limit = 64;
  const std::uint64_t alignment = notes.p_align == 8 ? 8 : 4;
  const auto aligned = [&](std::uint64_t offset) { return (offset + alignment - 1) / alignment * alignment; };
  for (std::uint64_t at = 0; at < std::min(notes.p_filesz, search_limit);) {
    const Address start = bias + notes.p_vaddr;
    const auto note = code.read<Elf64_Nhdr>(start + at);
    if (!note) break;
    const std::uint64_t description = aligned(at + sizeof *note + note->n_namesz);
    if (note->n_type == NT_GNU_BUILD_ID && note->n_descsz <= id_limit &&
        code.read_string(start + at + sizeof *note, 4) == "GNU") {
      return hexadecimal(code.read_array<unsigned char>(start + description, note->n_descsz));
    }
    at = aligned(description + note->n_descsz);
  }
  return {};
}

}  // namespace

std::string hexadecimal(std::span<const unsigned char> bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text.append({digits[byte >> 4], digits[byte & 15]});
  return text;
}

std::optional<Elf64_Phdr> Module::segment(std::uint32_t type) const {
  const auto found = std::ranges::find(segments, type, &Elf64_Phdr::p_type);
  return found != segments.end() ? std::optional(*found) : std::nullopt;
}

const Mapping* AddressSpace::mapping_at(Address address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
  return found != mappings_.end() && found->start <= address ? &*found : nullptr;
}

bool AddressSpace::is_code(Address address) const {
  const Mapping* mapping = mapping_at(address);
  return mapping != nullptr && mapping->executable;
}

const Module* AddressSpace::module_at(Address address) {
  const Mapping* mapping = mapping_at(address);
  if (mapping == nullptr) return nullptr;
  // A small file may have its first page mapped once for each segment, so the lowest header that fits is the real one.
  constexpr std::ptrdiff_t mappings_in_a_module = 16;
  const Mapping* lowest = mapping - std::min(mappings_in_a_module, mapping - mappings_.data());
  for (const Mapping* first = lowest; first <= mapping; ++first) {
    const bool is_image = first->offset == 0 && !first->shared && (first->inode != 0 || first->path == "[vdso]");
    if (!is_image || (mapping->inode != 0 && mapping->inode != first->inode)) continue;
    // Reading a mapped data file or device might block or have effects: an image has code close behind its header.
    const std::span nearby(first, std::min(mappings_in_a_module, mappings_.data() + mappings_.size() - first));
    if (std::ranges::none_of(nearby,
                             [&](const Mapping& next) { return next.executable && next.path == first->path; })) {
      continue;
    }
    const auto [entry, is_new] = modules_.try_emplace({first->start, first->inode});
    if (is_new) entry->second = read_module(*first);
    if (entry->second && address < entry->second->end) return &*entry->second;
  }
  return nullptr;
}

std::optional<Module> AddressSpace::read_module(const Mapping& first) {
  const auto header = code_.read<Elf64_Ehdr>(first.start);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
      header->e_machine != processor::elf_machine) {
    return std::nullopt;
  }
  Module module{.first_mapping = first,
                .segments = code_.read_array<Elf64_Phdr>(first.start + header->e_phoff, header->e_phnum)};
  const auto first_load = module.segment(PT_LOAD);
  if (!first_load) return std::nullopt;
  module.bias = first.start - (first_load->p_vaddr - first_load->p_offset);
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type == PT_LOAD) module.end = std::max(module.end, module.bias + segment.p_vaddr + segment.p_memsz);
    if (segment.p_type == PT_NOTE && module.build_id.empty())
      module.build_id = build_id_in(segment, module.bias, code_);
  }
  return module;
}

}  // namespace poolstat::capture
