// Finds the files that describe a loaded module. A deploy replaces files on disk, so each one is checked to be the
// very build that is in memory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "capture/elf/module.hpp"
#include "capture/procfs/scoped_descriptor.hpp"

namespace poolstat::capture {

struct DebugSearch {
  std::vector<std::string> folders;  // besides the module's own and /usr/lib/debug
  bool debuginfod = false;           // ask the servers in DEBUGINFOD_URLS
  std::string program;               // where a core's executable is now
};

// What a module, or its debug file, says of another file that belongs to it.
struct DebugLink {
  std::string build_id, name;
  std::uint32_t checksum = 0;  // identifies the file if there is no build id
};

class ModuleFiles {
 public:
  // A core has no `proc`, and a saved report no `memory` either.
  ModuleFiles(const Proc* proc, Memory* memory, DebugSearch search)
      : proc_(proc), memory_(memory), search_(std::move(search)) {}

  ScopedDescriptor open_file(const Module& module);
  // The module's file or, if that is out of reach, a copy of its loaded segments, which has its exported names.
  ScopedDescriptor open_binary(const Module& module);
  ScopedDescriptor open_debug_file(const Module& module, const DebugLink& link);

  // False, with a note, for a FIFO or a device: opening a FIFO would hang, and opening a device may have effects.
  bool is_harmless(const std::string& path);

  // Adds to the unknowns, unless they have this text already.
  void note(const std::string& text);

  [[nodiscard]] bool may_use_debuginfod() const { return search_.debuginfod; }
  [[nodiscard]] const std::vector<std::string>& unknowns() const { return unknowns_; }

 private:
  const Proc* proc_;
  Memory* memory_;
  DebugSearch search_;
  std::vector<std::string> unknowns_;
};

}  // namespace poolstat::capture
