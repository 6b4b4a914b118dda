#pragma once

#include <string>

#include "capture/procfs/proc.hpp"

namespace poolstat::capture {

// Whether Yama may let this process look only at its descendants, as its scope 1 does without CAP_SYS_PTRACE.
bool only_an_ancestor_may_look();

// Throws CaptureError if the process exists, but the way in which /proc is mounted hides it.
void refuse_if_hidden(Pid id);

// One line that says why the kernel denies access to this process, and what would grant it.
std::string explain_refusal(const Proc& proc);

// The result of explain_refusal() if the tool may not read the process's memory. Otherwise empty.
std::string memory_refusal(const Proc& proc);

}  // namespace poolstat::capture
