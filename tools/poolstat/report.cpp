#include <fcntl.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "commands.hpp"
#include "model/spelling.hpp"
#include "output.hpp"

namespace poolstat::tool {

namespace {

// It may be a pipe, whose size shows only by reading it.
std::string read_whole(const std::string& path) {
  const auto too_large = [] {
    return render::BadReport("it is over " + model::spell_bytes(render::report_size_limit) +
                             ", the limit for a report");
  };
  std::error_code no_size;
  if (std::filesystem::file_size(path, no_size) > render::report_size_limit && !no_size) throw too_large();

  const capture::ScopedDescriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 65536> block;
  for (ssize_t count = 1; count > 0; text.append(block.data(), static_cast<std::size_t>(count))) {
    count = file ? read(file.get(), block.data(), block.size()) : -1;
    if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + path);
    if (text.size() > render::report_size_limit) throw too_large();
  }
  return text;
}

}  // namespace

ExitStatus report(const Arguments& arguments) {
  try {
    return present(render::report_from_json(read_whole(arguments.subject)), arguments);
  } catch (const render::BadReport& error) {
    complain(arguments.subject + ": " + error.what());
    return ExitStatus::cannot_tell;
  }
}

}  // namespace poolstat::tool
