#include "support/made_up.hpp"

#include <elf.h>
#include <sys/procfs.h>

namespace poolstat::test {
namespace {

void append(std::string& bytes, const auto& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

std::string made_up_core(std::size_t threads, std::size_t files, const std::string& path) {
  std::string notes;
  for (std::size_t index = 0; index < threads; ++index) {
    append(notes, Elf64_Nhdr{.n_namesz = 5, .n_descsz = sizeof(elf_prstatus), .n_type = NT_PRSTATUS});
    notes.append("CORE").append(4, '\0');
    append(notes, elf_prstatus{.pr_pid = static_cast<pid_t>(index + 1)});
  }
  if (files > 0) {
    std::string list;
    append(list, std::uint64_t{files});
    list.append(sizeof(std::uint64_t) * (1 + 3 * files), '\0').append(path).append(4 - path.size() % 4, '\0');
    append(notes, Elf64_Nhdr{.n_namesz = 5, .n_descsz = static_cast<Elf64_Word>(list.size()), .n_type = NT_FILE});
    notes.append("CORE").append(4, '\0').append(list);
  }
  std::string core;
  append(core, Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                          .e_type = ET_CORE,
                          .e_machine = EM_X86_64,
                          .e_version = EV_CURRENT,
                          .e_phoff = sizeof(Elf64_Ehdr),
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_phentsize = sizeof(Elf64_Phdr),
                          .e_phnum = 1});
  append(core, Elf64_Phdr{.p_type = PT_NOTE, .p_offset = core.size() + sizeof(Elf64_Phdr), .p_filesz = notes.size()});
  return core + notes;
}

std::string made_up_report(std::size_t threads, std::size_t frames, const std::string& function) {
  std::string stack;
  for (std::size_t index = 0; index < frames; ++index) {
    stack.append(index == 0 ? "" : ",").append(R"({"function":")").append(function).append(std::to_string(index));
    stack.append(R"(","file":"f.cpp","line":1,"inlined":false,"module":"m","build_id":"","offset":1})");
  }
  std::string thread_list, stack_list;
  for (std::size_t index = 0; index < threads; ++index) {
    const char* comma = index == 0 ? "" : ",";
    thread_list.append(comma).append(R"({"pid":1,"name":"t","task":null,"tid":)").append(std::to_string(index + 1));
    thread_list.append(R"(,"stack":)").append(std::to_string(index)).append("}");
    stack_list.append(comma).append(R"({"frames":[)").append(stack).append("]}");
  }
  return R"({"schema":"poolstat.report/1","verdict":{"status":"ok","summary":"Made up."},"findings":[],"pools":[],)"
         R"("unknowns":[],"threads":[)" +
         thread_list + R"(],"stacks":[)" + stack_list + "]}";
}

}  // namespace poolstat::test
