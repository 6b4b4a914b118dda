// Runs the poolstat command on this process. All that needs memory is done by the constructor: posix_spawn itself
// allocates nothing, and unlike fork it takes none of malloc's locks.
#pragma once

#include <spawn.h>
#include <sys/types.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "record/contents.hpp"
#include "service/text_output.hpp"

namespace poolstat::service {

class ToolRun {
 public:
  explicit ToolRun(const std::filesystem::path& tool);
  ToolRun(const ToolRun&) = delete;
  ToolRun& operator=(const ToolRun&) = delete;
  ~ToolRun();

  // `save_to` may be empty. The command is killed at the deadline. Returns what went wrong in running it, if anything.
  [[nodiscard]] Line run(bool exiting, const PathText& save_to, record::Time deadline);

  // The start of what the last run printed.
  [[nodiscard]] std::string_view output(std::span<char> buffer) const;

 private:
  [[nodiscard]] bool output_is_ours() const;

  std::string path_;  // empty if it was not found
  std::vector<std::string> environment_;
  std::vector<char*> environment_pointers_;
  int output_ = -1;  // a memfd, which unlike a pipe needs no reader
  dev_t output_device_ = 0;
  ino_t output_inode_ = 0;
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
};

}  // namespace poolstat::service
