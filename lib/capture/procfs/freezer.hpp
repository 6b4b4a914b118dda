#pragma once

#include "capture/procfs/proc.hpp"
#include "model/snapshot.hpp"

namespace poolstat::capture {

// Whether a cgroup freezer holds the process, as after `docker pause` or `systemctl freeze`. False if the tool cannot
// see the process's cgroup.
bool is_frozen(const Proc& proc);

// /proc shows frozen threads as sleeping, or as waiting for a disk. If the process is frozen, this marks them stopped.
void mark_if_frozen(const Proc& proc, model::Process& process);

}  // namespace poolstat::capture
