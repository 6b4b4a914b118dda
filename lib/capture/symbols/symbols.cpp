#include "capture/symbols/symbols.hpp"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <filesystem>
#include <tuple>
#include <utility>

#include "capture/elf/elf_checks.hpp"
#include "capture/elf/inflated_sections.hpp"
#include "capture/procfs/files.hpp"
#include "capture/symbols/c_library.hpp"
#include "capture/symbols/demangle.hpp"
#include "capture/symbols/source_index.hpp"

namespace poolstat::capture {

class Symbols::ModuleSymbols {
 public:
  ModuleSymbols(const Module& module, ModuleFiles& files) : module_(module), files_(files) {
    if (!session_) throw std::bad_alloc();
    ScopedDescriptor file = files.open_binary(module);
    if (!file) return;
    remember_path(file);
    handle_ =
        dwfl_report_elf(session_.get(), module.path().c_str(), module.path().c_str(), file.get(), module.bias, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    if (handle_ != nullptr) std::ignore = file.release();  // libdwfl closes it
    throw_if_read_failed();
    if (handle_ == nullptr) return;
    void** user_data = nullptr;
    dwfl_module_info(handle_, &user_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    *user_data = this;
  }

  std::optional<Symbol> symbol_at(Address address) {
    if (!symbols_) symbols_ = read_symbols();
    const auto after = std::ranges::upper_bound(*symbols_, address, {}, &Entry::start);
    if (after == symbols_->begin()) return std::nullopt;
    const std::span aliases(std::ranges::lower_bound(*symbols_, std::prev(after)->start, {}, &Entry::start), after);
    // Of several aliases, prefer the one that source code would use: exported, with the fewest leading underscores.
    const Entry& best = *std::ranges::min_element(aliases, {}, [&](const Entry& entry) {
      const std::string_view name(entry.name, std::strcspn(entry.name, "@"));
      return std::tuple(address - entry.start >= entry.size, entry.local, name.find_first_not_of('_'), name.size());
    });
    if (address - best.start >= best.size) return std::nullopt;
    return Symbol{demangle(best.name), best.start, is_rust_symbol(best.name)};
  }

  std::optional<Address> address_of(std::string_view name) {
    if (!symbols_) symbols_ = read_symbols();
    const auto found = std::ranges::find_if(*symbols_, [&](const Entry& entry) {
      return std::strncmp(entry.name, name.data(), name.size()) == 0 && entry.name[name.size()] == '\0';
    });
    return found != symbols_->end() ? std::optional(found->start) : std::nullopt;
  }

  DebugInfo debug_info() {
    if (handle_ != nullptr && !std::exchange(has_loaded_dwarf_, true)) {
      if (Elf* elf = file_with_symbols()) inflated_.emplace(elf);
      Dwarf* dwarf = dwfl_module_getdwarf(handle_, &dwarf_bias_);
      throw_if_read_failed();
      if (dwarf == nullptr) note_unreadable_compression();
      const char* shared_name = "";
      const void* id = nullptr;
      if (dwarf != nullptr) dwelf_dwarf_gnu_debugaltlink(dwarf, &shared_name, &id);
      if (dwarf != nullptr && may_open(shared_name))
        source_index_.emplace(dwarf, [this](const std::string& name) { return may_open(name); });
    }
    return {source_index_ ? &*source_index_ : nullptr, dwarf_bias_};
  }

  std::vector<SourceIndex::Function> functions_at(Address address) {
    if (debug_info().index == nullptr) return {};
    std::vector<SourceIndex::Function> functions = source_index_->functions_at(address - dwarf_bias_);
    throw_if_read_failed();
    return functions;
  }

  std::optional<GElf_Shdr> section(std::string_view name) {
    Dwarf_Addr bias = 0;
    Elf* elf = handle_ != nullptr ? dwfl_module_getelf(handle_, &bias) : nullptr;
    throw_if_read_failed();
    std::size_t names = 0;
    if (elf == nullptr || elf_getshdrstrndx(elf, &names) != 0) return std::nullopt;
    for (Elf_Scn* next = nullptr; (next = elf_nextscn(elf, next)) != nullptr;) {
      GElf_Shdr header;
      const char* found = gelf_getshdr(next, &header) != nullptr ? elf_strptr(elf, names, header.sh_name) : nullptr;
      if (found != nullptr && found == name) return header;
    }
    throw_if_read_failed();
    return std::nullopt;
  }

 private:
  struct Entry {
    Address start;
    std::uint64_t size;
    const char* name;
    bool local;
  };

  // Call after any libdwfl function that may load part of a file.
  void throw_if_read_failed() {
    if (search_failure_) std::rethrow_exception(search_failure_);
    check_elfutils_memory();
  }

  // For a stripped module this is its debug file, which libdwfl offers no other way to reach before it reads the DWARF.
  Elf* file_with_symbols() {
    Elf* elf = nullptr;
    GElf_Sym symbol;
    GElf_Addr start = 0;
    dwfl_module_getsym_info(handle_, 0, &symbol, &start, nullptr, &elf, nullptr);
    throw_if_read_failed();
    return elf;
  }

  void note_unreadable_compression() {
    constexpr GElf_Word zstd = 2;  // ELFCOMPRESS_ZSTD, which older headers lack.
    Elf* elf = file_with_symbols();
    for (Elf_Scn* next = nullptr; elf != nullptr && (next = elf_nextscn(elf, next)) != nullptr;) {
      GElf_Shdr header;
      GElf_Chdr compression;
      if (gelf_getshdr(next, &header) == nullptr || (header.sh_flags & SHF_COMPRESSED) == 0 ||
          gelf_getchdr(next, &compression) == nullptr || compression.ch_type != zstd)
        continue;
      files_.note("the debug information of " + module_.path() +
                  " is compressed with zstd, which this build's elfutils cannot read, so files and lines are missing; "
                  "objcopy --compress-debug-sections=zlib converts it");
      return;
    }
  }

  void remember_path(const ScopedDescriptor& file) {
    paths_.emplace_back(read_link("/proc/self/fd/" + std::to_string(file.get())).value_or(""));
  }

  // libdw looks for `name` in the folder of the file that refers to it, and for a .dwo package at FILE.dwp.
  bool may_open(const std::string& name) {
    return std::ranges::all_of(paths_, [&](const std::filesystem::path& path) {
      return files_.is_harmless(path.parent_path() / name) && files_.is_harmless(path.string() + ".dwp");
    });
  }

  // libdwfl's own look-up is a linear search.
  std::vector<Entry> read_symbols() {
    std::vector<Entry> entries;
    const int count = handle_ != nullptr ? dwfl_module_getsymtab(handle_) : 0;
    for (int index = 1; index < count; ++index) {
      GElf_Sym symbol;
      GElf_Addr start = 0;
      const char* name = dwfl_module_getsym_info(handle_, index, &symbol, &start, nullptr, nullptr, nullptr);
      if (name == nullptr || symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF) continue;
      const int type = GELF_ST_TYPE(symbol.st_info);
      if (type != STT_FUNC && type != STT_OBJECT && type != STT_GNU_IFUNC) continue;
      entries.push_back({start, symbol.st_size, name, GELF_ST_BIND(symbol.st_info) == STB_LOCAL});
    }
    throw_if_read_failed();
    std::ranges::stable_sort(entries, {}, &Entry::start);
    return entries;
  }

  // libdwfl calls this for the debug file, and again for the file that dwz shares between several of those. Its own
  // search would ask debuginfod servers unasked.
  static int find_debug_file(Dwfl_Module* handle, void** user_data, const char* name, Dwarf_Addr base, const char* file,
                             const char* link_name, GElf_Word checksum, char** found_name) {
    auto& self = *static_cast<ModuleSymbols*>(*user_data);
    try {
      check_elfutils_memory();  // libdwfl also comes here when it had no memory for the module's own DWARF
      if (ScopedDescriptor found = self.open_debug_file(link_name, checksum)) return found.release();
    } catch (...) {
      self.search_failure_ = std::current_exception();
      return -1;
    }
    if (!self.files_.may_use_debuginfod()) return -1;
    return dwfl_standard_find_debuginfo(handle, user_data, name, base, file, link_name, checksum, found_name);
  }

  ScopedDescriptor open_debug_file(const char* link_name, GElf_Word checksum) {
    DebugLink link{.build_id = module_.build_id, .name = link_name != nullptr ? link_name : "", .checksum = checksum};
    Dwarf_Addr bias = 0;
    dwfl_module_info(handle_, nullptr, nullptr, nullptr, &bias, nullptr, nullptr, nullptr);
    if (const bool has_dwarf = bias != static_cast<Dwarf_Addr>(-1); has_dwarf) {
      const char* shared_name = nullptr;
      const void* id = nullptr;
      const ssize_t length = dwelf_dwarf_gnu_debugaltlink(dwfl_module_getdwarf(handle_, &bias), &shared_name, &id);
      if (length > 0)
        link.build_id = hexadecimal({static_cast<const unsigned char*>(id), static_cast<std::size_t>(length)});
    }
    ScopedDescriptor found = files_.open_debug_file(module_, link);
    if (found) remember_path(found);
    return found;
  }

  static constexpr Dwfl_Callbacks callbacks{.find_debuginfo = find_debug_file};

  const Module& module_;
  ModuleFiles& files_;
  std::optional<InflatedSections> inflated_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{dwfl_begin(&callbacks), &dwfl_end};
  Dwfl_Module* handle_ = nullptr;
  std::optional<std::vector<Entry>> symbols_;
  std::vector<std::filesystem::path> paths_{module_.path()};  // of the files that libdw has been given
  std::exception_ptr search_failure_;  // from find_debug_file, which must not throw through libdwfl
  bool has_loaded_dwarf_ = false;
  std::optional<SourceIndex> source_index_;
  Dwarf_Addr dwarf_bias_ = 0;
};

Symbols::Symbols(AddressSpace& space, ModuleFiles& files) : space_(space), files_(files) {}
Symbols::~Symbols() = default;

Symbols::ModuleSymbols& Symbols::symbols_of(const Module& module) {
  auto& known = modules_[&module];
  if (!known) known = std::make_unique<ModuleSymbols>(module, files_);
  return *known;
}

std::optional<Symbols::Symbol> Symbols::symbol_at(Address address) {
  const Module* module = space_.module_at(address);
  return module != nullptr ? symbols_of(*module).symbol_at(address) : std::nullopt;
}

std::optional<Address> Symbols::address_of(const Module& module, std::string_view name) {
  return symbols_of(module).address_of(name);
}

bool Symbols::has_section(const Module& module, std::string_view name) {
  return symbols_of(module).section(name).has_value();
}

bool Symbols::uses_musl() {
  if (!uses_musl_ && !space_.mappings().empty()) uses_musl_ = has_musl_code(space_);
  return uses_musl_.value_or(false);
}

DebugInfo Symbols::debug_info_at(Address address) {
  const Module* module = space_.module_at(address);
  return module != nullptr ? symbols_of(*module).debug_info() : DebugInfo{};
}

std::vector<model::Frame> Symbols::frames_at(Address address) {
  const Module* module = space_.module_at(address);
  if (module == nullptr) return {{.offset = address}};
  return frames_at(*module, address);
}

std::vector<model::Frame> Symbols::frames_at(const Module& module, Address address) {
  std::vector<SourceIndex::Function> functions = symbols_of(module).functions_at(address);
  if (functions.empty()) functions.emplace_back();
  std::vector<model::Frame> frames;
  frames.reserve(functions.size());
  for (const SourceIndex::Function& function : functions) {
    frames.push_back({.function = function.linkage_name.empty() ? function.plain_name : demangle(function.linkage_name),
                      .file = function.file,
                      .line = function.line,
                      .inlined = true,
                      .module = module.path(),
                      .build_id = module.build_id,
                      .offset = address - module.bias});
  }
  frames.back().inlined = false;
  // The symbol has a local function's parameters, and a C function's public name.
  if (functions.back().linkage_name.empty()) {
    const auto symbol = symbols_of(module).symbol_at(address);
    if (symbol && (frames.back().function.empty() || !symbol->is_rust)) frames.back().function = symbol->name;
  }
  return frames;
}

std::optional<std::pair<Address, std::uint64_t>> Symbols::eh_frame(const Module& module) {
  const auto header = symbols_of(module).section(".eh_frame");
  if (!header) return std::nullopt;
  return std::pair(module.bias + header->sh_addr, header->sh_size);
}

}  // namespace poolstat::capture
