#pragma once

#include <variant>

#include "commands.hpp"

namespace poolstat::tool {

struct Invocation {
  Command command;
  Arguments arguments;
};

// An exit status if there is nothing left to do: help or the version was printed, or the usage was wrong.
std::variant<Invocation, ExitStatus> parse_command_line(int count, const char* const* words);

}  // namespace poolstat::tool
