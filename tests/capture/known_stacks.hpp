// The stacks that targets/deep_stacks.cpp is known to have.
#pragma once

#include <algorithm>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {

inline constexpr const char* deep_source = "tests/targets/deep_stacks.cpp";

// Without the lambdas, which an optimiser may turn into jumps.
inline Words functions_of(const Verdict& verdict, const std::string& thread) {
  Words names = own_functions(stack_of(verdict, thread_in(verdict, thread)));
  std::erase_if(names, [](const std::string& name) {
    return contains(name, "{lambda}") || contains(name, "$_") || contains(name, "operator()") || contains(name, "_FUN");
  });
  return names;
}

inline void check_deep_stack(const Verdict& verdict) {
  Words expected{"park", "descend<>"};
  for (int level = 1; level < 20; ++level) expected.insert(expected.end(), {"step<>", "descend<>"});
  expected.emplace_back("enter");
  CHECK(functions_of(verdict, "deep") == expected);

  const model::Stack& stack = stack_of(verdict, thread_in(verdict, "deep"));
  CHECK(stack.complete);
  for (const model::Frame& frame : stack.frames) {
    if (!contains(frame.function, "step<")) continue;
    CHECK(frame.inlined);
    CHECK(frame.file.ends_with("deep_stacks.cpp"));
    CHECK(frame.line == line_of(deep_source, "descend<Level - 1>();"));
  }
}

inline void check_known_stacks(const Verdict& verdict) {
  INFO(verdict.text);
  CHECK(verdict.exit_status == 0);
  CHECK(verdict.threads_stopped == 0);
  check_deep_stack(verdict);
  CHECK(functions_of(verdict, "buffer") == Words{"wait_with_buffer", "over_stale_frames", "enter"});
  CHECK(functions_of(verdict, "alloca") == Words{"wait_with_alloca", "over_stale_frames", "enter"});
  for (const char* thread : {"handler", "alternate"}) {
    CHECK(functions_of(verdict, thread) == Words{"park", "on_signal", "get_interrupted", "enter"});
    CHECK(std::ranges::count_if(stack_of(verdict, thread_in(verdict, thread)).frames,
                                &model::Frame::signal_trampoline) == 1);
  }
}

}  // namespace poolstat::test
