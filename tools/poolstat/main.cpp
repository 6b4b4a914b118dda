#include <cstdio>
#include <cstdlib>
#include <exception>

#include "command_line.hpp"
#include "output.hpp"

namespace poolstat::tool {
namespace {

ExitStatus dispatch(int count, const char* const* words) {
  try {
    const auto parsed = parse_command_line(count, words);
    const auto* invocation = std::get_if<Invocation>(&parsed);
    return invocation != nullptr ? invocation->command(invocation->arguments) : std::get<ExitStatus>(parsed);
  } catch (const std::exception& error) {
    complain(error.what());
    return ExitStatus::cannot_tell;
  }
}

}  // namespace
}  // namespace poolstat::tool

int main(int count, char** words) {
  const auto status = poolstat::tool::dispatch(count, words);
  std::fflush(nullptr);
  std::quick_exit(static_cast<int>(status));  // a look that outlasted its deadline may still be running
}
