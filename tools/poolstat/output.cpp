#include "output.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "private_file.hpp"
#include "render/page.hpp"

namespace poolstat::tool {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

void complain(std::string_view message) { std::fprintf(stderr, "poolstat: %s\n", render::printable(message).c_str()); }

render::TextOptions text_options(const Arguments& arguments) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value != nullptr ? value : "");
  };
  return {.colour = isatty(STDOUT_FILENO) == 1 && variable("NO_COLOR").empty() && variable("TERM") != "dumb",
          .all = arguments.all};
}

ExitStatus present(const model::Report& report, const Arguments& arguments) {
  // The file comes first: a reader that closes the pipe early must not cost it. Nor may a failure to save cost the
  // text.
  bool saved = true;
  try {
    if (!arguments.save_to.empty()) write_private_file(arguments.save_to, render::to_json(report));
  } catch (const std::runtime_error& error) {
    complain(error.what());
    saved = false;
  }
  if (report.refused) complain(report.summary);
  if (!report.refused || arguments.json) print_result(report, arguments);

  if (report.status == model::Status::stuck || report.status == model::Status::lost_work)
    return ExitStatus::error_found;
  return report.status == model::Status::unknown || !saved ? ExitStatus::cannot_tell : ExitStatus::ok;
}

}  // namespace poolstat::tool
