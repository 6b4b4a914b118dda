// Turns the thread id that a lock holds into a thread, or into proof that there is none.
#pragma once

#include <optional>

#include "capture/module.hpp"
#include "model/wait.hpp"

namespace poolstat::capture {

// `id` is in the process's own PID namespace. Empty if the owner can be neither found nor ruled out.
std::optional<model::Owner> find_lock_owner(Pid id, Address lock, const Proc& proc, const AddressSpace& space);

}  // namespace poolstat::capture
