// A seccomp filter may kill the process for a call that it forbids, as systemd's SystemCallFilter= does by default. The
// command inherits the filter of a service that runs it for a report.
#pragma once

namespace poolstat::capture {

// False if the filter would kill this process for `call`. Under a filter, `call` is tried in a child process, so it
// must do no harm and be safe after fork.
[[nodiscard]] bool filter_tolerates(void (*call)());

// True if the filter answers ptrace with an error or kills for it.
[[nodiscard]] bool filter_forbids_ptrace();

}  // namespace poolstat::capture
