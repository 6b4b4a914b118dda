// What the names on a stack say about the wait at its top.
#pragma once

#include <optional>

#include "model/stack.hpp"
#include "model/wait.hpp"

namespace poolstat::capture {

// The function of the runtime through which the thread came to wait.
struct LibcEntry {
  std::optional<model::WaitKind> kind;
  bool own_system_call = false;  // through syscall(), or from other code than libc's: some library's own futex
};
LibcEntry find_libc_entry(const model::Stack& stack);

// libc++ builds several of its locks, and its futures, on condition variables. For a stack that is in a condition wait,
// this gives the kind of the object that the program used, if that is such a one.
std::optional<model::WaitKind> kind_built_on_condition(const model::Stack& stack);

}  // namespace poolstat::capture
