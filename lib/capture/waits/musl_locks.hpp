// The structures of musl 1.2. They have little in common with glibc's, and a plain mutex and a read-write lock record
// no owner. Most show what they are by their contents, so that they are known in a stripped static program too.
#pragma once

#include "capture/waits/futex.hpp"
#include "capture/waits/libc_entry.hpp"
#include "capture/waits/wait_site.hpp"

namespace poolstat::capture {

// Sets the wait's kind and whatever the structure records. The address becomes that of the program's object, if that
// can be found: a waiter for a condition sleeps on a word of its own stack.
void decode_musl_futex(const Futex& futex, const LibcEntry& entry, const WaitSite& site, model::Wait& wait);

}  // namespace poolstat::capture
