// What the tool must say of a hung program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/tool.hpp"

namespace poolstat::test {

struct ExpectedHang {
  std::string program, variant;
  std::string id;
  std::string root;  // the thread's name, or how it starts; "main" for the main thread
  std::string code;  // on the line that the root is at
  Words phrases;     // in the text
  std::optional<model::Context> context;
  bool inferred = false;
  std::size_t running = 0;  // threads that never sleep
};

// Checks the first finding. `source` is the program's, from the project's root.
void check_hang(const Verdict& verdict, const ExpectedHang& expected, const std::string& source);

}  // namespace poolstat::test
