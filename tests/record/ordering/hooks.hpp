// Connects real code to the MemoryModel.
//
// With -fsanitize=thread a compiler turns each atomic operation into a call, which has the memory order as an argument.
// hooks.cpp defines those functions in place of the sanitizer. So the code under test needs no change, and the model
// gets the orders that the source really has. There is no hook for a fence: code that adds one will not link.
#pragma once

#include <functional>

#include "record/ordering/memory_model.hpp"

namespace poolstat::test::ordering {

// All shared mappings of one byte of a file have the same location.
[[nodiscard]] Location location_of(const volatile void* address);

// Calls `write` on real memory, and appends its atomic operations to `accesses`.
void run_as_writer(std::size_t thread, std::vector<Access>& accesses, const std::function<void()>& write);

// Calls `read`, and lets `model` answer its atomic loads from shared mappings.
[[nodiscard]] bool run_as_reader(MemoryModel& model, const std::function<bool()>& read);

}  // namespace poolstat::test::ordering
