// What a thread's variables mean for its wait: which of them ask it to stop, and which count work that others must do.
#pragma once

#include "diagnose/threads/snapshot_index.hpp"

namespace poolstat::diagnose {

// Removes the private variables of poolstat's own libraries. The program can neither test nor set them.
void forget_private_state(model::ProgramState& state);

const model::Variable* find_variable(const model::ProgramState& state, const std::string& name);
bool is_in_exit_condition(const model::ProgramState& state, const std::string& name);

// Whether the variable asks for a stop, going by the usual words for such a flag and its value. It is empty if the
// variable is no such flag, or has no value.
std::optional<bool> asks_to_stop(const model::Variable& variable);

// The use that gave the variable its value, if one function on these threads' stacks did, or only one function can
// have.
const model::Use* find_setter(const SnapshotIndex& index, const model::Variable& variable, const Threads& threads);

bool is_constructor(const std::string& function);
bool is_on_stack(const SnapshotIndex& index, const model::Use& use, const Thread& thread);

// A flag that asks the thread to stop, and that its wait does not test. `waiters` are the threads that wait for it.
const model::Variable* find_untested_stop_flag(const SnapshotIndex& index, const Thread& thread,
                                               const Threads& waiters);

// What an unmet comparison is waiting for.
enum class Need : std::uint8_t {
  stop_request,
  work,  // A queue or a count to grow. That is how an idle worker waits.
  room,  // A queue or a count to fall below its limit.
  zero,  // A count to reach zero, or a container to empty.
  anything_else,
};
// `is_waited_for` says that another thread waits for this one, so that "done" is a request and not a result.
Need need_of(const model::ProgramState& state, const model::Comparison& comparison, bool is_waited_for);

// The threads that wait for this one by joins and owned locks, directly or not.
Threads find_waiters_for(const SnapshotIndex& index, const Thread& thread);

}  // namespace poolstat::diagnose
