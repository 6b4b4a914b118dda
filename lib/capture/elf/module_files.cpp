#include "capture/elf/module_files.hpp"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>

#include "capture/elf/elf_checks.hpp"
#include "capture/procfs/files.hpp"
#include "model/format.hpp"

namespace poolstat::capture {
namespace {

using ScopedElf = std::unique_ptr<Elf, decltype(&elf_end)>;

ScopedElf read_elf(const ScopedDescriptor& file) {
  elf_version(EV_CURRENT);
  return {elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), &elf_end};
}

std::string build_id_of(const ScopedDescriptor& file) {
  const ScopedElf elf = read_elf(file);
  const void* bytes = nullptr;
  const ssize_t length = elf ? dwelf_elf_gnu_build_id(elf.get(), &bytes) : 0;
  check_elfutils_memory();
  if (length <= 0) return {};
  return hexadecimal({static_cast<const unsigned char*>(bytes), static_cast<std::size_t>(length)});
}

bool has_checksum(const ScopedDescriptor& file, std::uint32_t checksum) {
  const ScopedElf elf = read_elf(file);
  std::size_t size = 0;
  const char* bytes = elf ? elf_rawfile(elf.get(), &size) : nullptr;
  check_elfutils_memory();
  return bytes != nullptr && crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size) == checksum;
}

bool is_file_of(const Module& module, const ScopedDescriptor& file) {
  if (!module.build_id.empty()) return build_id_of(file) == module.build_id;
  struct stat status{};
  return fstat(file.get(), &status) == 0 && status.st_ino == module.first_mapping.inode;
}

ScopedDescriptor copy_of_segments(const Module& module, Memory& memory) {
  constexpr std::uint64_t size_limit = std::uint64_t{256} << 20;
  std::vector<std::byte> image;
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type != PT_LOAD) continue;
    if (segment.p_offset > size_limit || segment.p_filesz > size_limit) return {};
    image.resize(std::max<std::size_t>(image.size(), segment.p_offset + segment.p_filesz));
    memory.copy(module.bias + segment.p_vaddr, std::span(image).subspan(segment.p_offset, segment.p_filesz));
  }
  Elf64_Ehdr header{};
  if (image.size() < sizeof header) return {};
  std::memcpy(&header, image.data(), sizeof header);
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;  // section headers are not loaded
  std::memcpy(image.data(), &header, sizeof header);

  ScopedDescriptor copy = create_memory_file();
  write_memory_file(copy.get(), image, 0);
  return copy;
}

// The first of `paths` that `matches` and is whole. Throws ReadFailure if the only matches are cut off.
template <class Matches>
ScopedDescriptor open_first_match(const std::vector<std::string>& paths, const Matches& matches) {
  std::string cut_off;
  for (const std::string& path : paths) {
    ScopedDescriptor file = open_regular(path);
    if (!file || !matches(file)) continue;
    if (!lacks_section_headers(file)) return file;
    cut_off = read_link("/proc/self/fd/" + std::to_string(file.get())).value_or(path);
  }
  if (!cut_off.empty()) throw ReadFailure(cut_off + " is cut off, so the names in it cannot be read");
  return {};
}

}  // namespace

void ModuleFiles::note(const std::string& text) {
  if (std::ranges::find(unknowns_, text) == unknowns_.end()) unknowns_.push_back(text);
}

bool ModuleFiles::is_harmless(const std::string& path) {
  if (std::error_code missing; !std::filesystem::is_other(path, missing)) return true;
  note(path + " is not a regular file, and was not opened");
  return false;
}

ScopedDescriptor ModuleFiles::open_file(const Module& module) {
  const std::string name(model::base_name(module.path()));
  std::vector<std::string> paths{module.path()};  // in the tool's own root
  if (proc_ != nullptr) {
    paths = {proc_->mapped_file(module.first_mapping), proc_->path("root") + module.path(), module.path(),
             proc_->path("exe")};
  } else if (module.build_id.empty()) {
    if (memory_ == nullptr) return {};
    return open_first_match(paths, [](const ScopedDescriptor&) { return true; });  // no build id to compare
  }
  paths.push_back(search_.program);
  for (const std::string& folder : search_.folders) paths.push_back(std::string(folder).append("/").append(name));
  return open_first_match(paths, [&](const ScopedDescriptor& file) { return is_file_of(module, file); });
}

ScopedDescriptor ModuleFiles::open_binary(const Module& module) {
  const bool is_vdso = module.first_mapping.inode == 0;
  if (ScopedDescriptor file = is_vdso ? ScopedDescriptor() : open_file(module)) return file;
  if (memory_ == nullptr)
    return module.build_id.empty() ? ScopedDescriptor() : open_debug_file(module, {.build_id = module.build_id});
  if (!is_vdso) {
    unknowns_.push_back(module.path() +
                        (proc_ != nullptr
                             ? " is gone or has been replaced, so only its exported names are known for sure"
                             : " is missing here, or is another build; --exe or --debug-dir can say where it is"));
  }
  return copy_of_segments(module, *memory_);
}

ScopedDescriptor ModuleFiles::open_debug_file(const Module& module, const DebugLink& link) {
  const std::string name(model::base_name(module.path()));
  const std::string folder = module.path().substr(0, module.path().size() - name.size());
  const std::string root = proc_ != nullptr ? proc_->path("root") : "";

  std::vector<std::string> trees = search_.folders;
  trees.insert(trees.end(), {root + "/usr/lib/debug", "/usr/lib/debug"});
  std::vector<std::string> paths;
  const auto add_names_in = [&](const std::string& place) {
    for (const std::string& file : {link.name, name + ".debug", name}) paths.push_back(place + file);
  };
  for (const std::string& tree : trees) {
    if (link.build_id.size() > 2) {
      paths.push_back(tree + "/.build-id/" + link.build_id.substr(0, 2) + "/" + link.build_id.substr(2) + ".debug");
    }
    add_names_in(tree + "/");
    add_names_in(tree + folder);
  }
  if (link.name.starts_with('/')) paths.push_back(root + link.name);
  paths.insert(paths.end(), {root + folder + link.name, root + folder + name + ".debug"});
  add_names_in(root + folder + ".debug/");

  // A folder that the user names may hold the debug file under any name.
  for (const std::string& tree : link.build_id.empty() ? std::vector<std::string>() : search_.folders) {
    std::error_code unreadable;
    for (const auto& entry : std::filesystem::directory_iterator(tree, unreadable)) paths.push_back(entry.path());
    if (is_shortage(unreadable.value())) throw ReadFailure("read " + tree, unreadable.value());
  }

  return open_first_match(paths, [&](const ScopedDescriptor& file) {
    return link.build_id.empty() ? has_checksum(file, link.checksum) : build_id_of(file) == link.build_id;
  });
}

}  // namespace poolstat::capture
