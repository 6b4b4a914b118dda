// What `poolstat jobs` is given, besides its store.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace poolstat::tool {

struct JobsArguments {
  std::string action;
  std::optional<std::string> type, key, state;
  std::optional<std::chrono::nanoseconds> older_than;
};

}  // namespace poolstat::tool
