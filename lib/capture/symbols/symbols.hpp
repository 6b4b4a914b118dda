// Names for addresses, by elfutils. A module's files are opened when one of its addresses is first asked about.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/elf/module_files.hpp"
#include "model/stack.hpp"

namespace poolstat::capture {

class SourceIndex;

// A module's DWARF.
struct DebugInfo {
  SourceIndex* index = nullptr;  // Null if the module has none.
  Address bias = 0;              // Added to the addresses in it.
};

class Symbols {
 public:
  Symbols(AddressSpace& space, ModuleFiles& files);
  ~Symbols();

  // The function at this instruction, and those inlined into it, innermost first. Never empty.
  std::vector<model::Frame> frames_at(Address address);

  std::vector<model::Frame> frames_at(const Module& module, Address address);

  struct Symbol {
    std::string name;
    Address start = 0;
    bool is_rust = false;
  };
  // The function or variable that holds this address.
  std::optional<Symbol> symbol_at(Address address);

  // Where the module defines the function or variable, by its name as the symbol table spells it.
  std::optional<Address> address_of(const Module& module, std::string_view name);
  bool has_section(const Module& module, std::string_view name);

  // Ask only once the process's mappings are known.
  bool uses_musl();

  DebugInfo debug_info_at(Address address);

  // Where the module's .eh_frame is loaded, and how long it is. Only its section headers can say.
  std::optional<std::pair<Address, std::uint64_t>> eh_frame(const Module& module);

 private:
  class ModuleSymbols;
  ModuleSymbols& symbols_of(const Module& module);

  AddressSpace& space_;
  ModuleFiles& files_;
  std::map<const Module*, std::unique_ptr<ModuleSymbols>> modules_;
  std::optional<bool> uses_musl_;
};

}  // namespace poolstat::capture
