#include "capture/elf/core_file.hpp"

#include <gelf.h>
#include <sys/procfs.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "capture/elf/elf_checks.hpp"

namespace poolstat::capture {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::size_t mapping_limit = 2'000'000;
constexpr std::uint64_t notes_limit = std::uint64_t{2} << 30U;  // a thread's registers may take 12 KiB
constexpr std::size_t longest_path = 4096;

void check_limit(std::size_t count, std::size_t limit, const std::string& things) {
  if (count > limit) throw CaptureError("it has over " + std::to_string(limit) + " " + things + ", the limit");
}

std::uint64_t word_at(Bytes bytes, std::size_t index) {
  std::uint64_t word = 0;
  if (index < bytes.size() / sizeof word) std::memcpy(&word, bytes.data() + index * sizeof word, sizeof word);
  return word;
}

std::string text_of(std::span<const char> characters) {
  return {characters.begin(), std::ranges::find(characters, '\0')};
}

// The entry of a map by start address that may hold `address`.
auto at_or_before(auto& map, Address address) {
  const auto after = map.upper_bound(address);
  return after == map.begin() ? map.end() : std::prev(after);
}

}  // namespace

CoreFile::CoreFile(ScopedDescriptor file) : file_(std::move(file)) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file_.get(), ELF_C_READ, nullptr), &elf_end);
  check_elfutils_memory();
  GElf_Ehdr header;
  std::size_t count = 0;
  struct stat status{};
  if (!elf || gelf_getehdr(elf.get(), &header) == nullptr || fstat(file_.get(), &status) != 0)
    throw CaptureError("it is cut off, or is no ELF file");
  if (header.e_type != ET_CORE) throw CaptureError("it is a program or a library, not a core");
  if (header.e_machine != processor::elf_machine || header.e_ident[EI_CLASS] != ELFCLASS64)
    throw CaptureError(
        "it is the core of a 32-bit program or of another processor, and this poolstat reads only those of " +
        std::string(processor::processor_name));
  elf_getphdrnum(elf.get(), &count);
  check_limit(count, mapping_limit, "segments");
  is_cut_off = lacks_section_headers(file_);

  std::vector<GElf_Phdr> loads;
  std::uint64_t notes_bytes = 0;
  for (std::size_t index = 0; index < count; ++index) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf.get(), static_cast<int>(index), &segment) == nullptr) {
      is_cut_off = true;
      break;
    }
    if (segment.p_offset + segment.p_filesz > static_cast<std::uint64_t>(status.st_size)) is_cut_off = true;
    if (segment.p_type == PT_LOAD && segment.p_vaddr + segment.p_memsz > segment.p_vaddr) loads.push_back(segment);
    if (segment.p_type != PT_NOTE) continue;
    constexpr std::uint64_t least_cost = notes_limit / 1000;  // libelf searches all earlier chunks for each new one
    notes_bytes += std::clamp(segment.p_filesz, least_cost, notes_limit + 1);
    if (notes_bytes > notes_limit) throw CaptureError("its notes are past the limit of 2 GiB, or of 1000 segments");
    Elf_Data* notes =
        elf_getdata_rawchunk(elf.get(), static_cast<std::int64_t>(segment.p_offset), segment.p_filesz, ELF_T_NHDR);
    check_elfutils_memory();
    GElf_Nhdr note;
    for (std::size_t at = 0, owner = 0, body = 0;
         notes != nullptr && (at = gelf_getnote(notes, at, &note, &owner, &body)) != 0;) {
      const std::string_view wanted = note.n_type == NT_ARM_TLS ? "LINUX" : "CORE";
      if (text_of({static_cast<const char*>(notes->d_buf) + owner, note.n_namesz}) != wanted) continue;
      read_note(note.n_type, {static_cast<const std::byte*>(notes->d_buf) + body, note.n_descsz});
    }
  }
  check_elfutils_memory();
  if (threads.empty()) throw CaptureError("it is a core with no threads in it: it is cut off or damaged");

  for (const GElf_Phdr& load : loads) {
    if (load.p_filesz > 0) segments_[load.p_vaddr] = {std::min(load.p_filesz, load.p_memsz), load.p_offset};
    const Mapping anonymous{
        .start = load.p_vaddr, .end = load.p_vaddr + load.p_memsz, .path = load.p_vaddr == vdso_ ? "[vdso]" : ""};
    Mapping& mapping = mapped_.try_emplace(load.p_vaddr, anonymous).first->second;
    mapping.writable = (load.p_flags & PF_W) != 0;
    mapping.executable = (load.p_flags & PF_X) != 0;
  }
  for (const auto& [start, mapping] : mapped_) {
    if (mappings.empty() || mappings.back().end <= start) mappings.push_back(mapping);
    if (start <= entry_ && entry_ < mapping.end) program = mapping.path;
  }
}

void CoreFile::read_note(std::uint32_t type, Bytes note) {
  if (type == NT_PRSTATUS) {
    if (const auto thread = processor::parse_thread_note(note)) threads.push_back(*thread);
    check_limit(threads.size(), model::thread_limit, "threads");
  } else if (elf_prpsinfo process{}; type == NT_PRPSINFO && note.size() >= sizeof process) {
    std::memcpy(&process, note.data(), sizeof process);
    pid = process.pr_pid;
    name = text_of(process.pr_fname);
  } else if (type == NT_ARM_TLS && !threads.empty()) {
    threads.back().descriptor = word_at(note, 0);
  } else if (type == NT_AUXV) {
    for (std::size_t index = 0; word_at(note, index) != AT_NULL; index += 2) {
      if (word_at(note, index) == AT_SYSINFO_EHDR) vdso_ = word_at(note, index + 1);
      if (word_at(note, index) == AT_ENTRY) entry_ = word_at(note, index + 1);
    }
  } else if (type == NT_FILE) {
    read_file_note(note);
  }
}

// An NT_FILE note holds a count, a page size, the start, end and page offset of each mapping, and then the paths.
void CoreFile::read_file_note(Bytes note) {
  const std::uint64_t count = word_at(note, 0);
  const std::uint64_t words = note.size() / sizeof count;
  if (words < 2 || count > (words - 2) / 3) return;
  check_limit(mapped_.size() + count, mapping_limit, "mapped files");
  std::span paths(reinterpret_cast<const char*>(note.data()), note.size());
  paths = paths.subspan((2 + 3 * count) * sizeof count);
  std::map<std::string, std::uint64_t> inodes;
  for (std::size_t index = 2; index < 2 + 3 * count; index += 3) {
    const std::string path = text_of(paths.first(std::min(paths.size(), longest_path + 1)));
    check_limit(path.size(), longest_path, "bytes in a path");
    paths = paths.subspan(std::min(paths.size(), path.size() + 1));
    // gcore has no segment for a file's unchanged pages, and so no permissions. They may be code, so assume so.
    const Mapping mapping{.start = word_at(note, index),
                          .end = word_at(note, index + 1),
                          .offset = word_at(note, index + 2) * word_at(note, 1),
                          .inode = inodes.try_emplace(path, inodes.size() + 1).first->second,
                          .executable = true,
                          .path = std::string(without_deleted(path))};
    if (mapping.start < mapping.end) mapped_[mapping.start] = mapping;
  }
}

bool CoreFile::holds(Address address) const {
  const auto segment = at_or_before(segments_, address);
  return segment != segments_.end() && address - segment->first < segment->second.size;
}

std::size_t CoreFile::copy(Address address, std::span<std::byte> into) {
  std::size_t done = 0;
  while (done < into.size()) {
    const Address next = address + done;
    int source = file_.get();
    std::uint64_t offset = 0, left = 0;
    if (holds(next)) {
      const auto& [start, segment] = *at_or_before(segments_, next);
      offset = segment.offset + (next - start);
      left = segment.size - (next - start);
    } else {
      const auto mapping = at_or_before(mapped_, next);
      if (mapping == mapped_.end() || next >= mapping->second.end || !files_.contains(mapping->second.path)) break;
      source = files_.at(mapping->second.path).get();
      offset = mapping->second.offset + (next - mapping->first);
      left = mapping->second.end - next;
    }
    const ssize_t count =
        pread(source, into.data() + done, std::min(left, into.size() - done), static_cast<off_t>(offset));
    // EINVAL is for an offset that no file can have, which a damaged core may give.
    if (const int error = errno; count < 0 && error != EINVAL)
      throw ReadFailure("read the core or a file that it maps", error);
    if (count == 0 && source == file_.get()) is_cut_off = true;
    if (count <= 0) break;
    done += static_cast<std::size_t>(count);
  }
  return done;
}

}  // namespace poolstat::capture
