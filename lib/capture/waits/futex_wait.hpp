// Every lock, join and condition variable sleeps in the same system call. This tells them apart.
//
// The call's arguments alone are ambiguous: one and the same pair of operation and value is a mutex, a FILE's lock,
// malloc's lock, or oneTBB's wait. So the function that the program called says what to look for, and an owner is
// named only if the whole structure in memory agrees. Nothing depends on a version number.
#pragma once

#include "capture/waits/wait_site.hpp"

namespace poolstat::capture {

model::Wait decode_futex_wait(const WaitSite& site);

// A pause() waits for a signal, unless the C library has parked the thread there for want of a mutex.
model::Wait decode_pause(const WaitSite& site);

// Whether the arguments are those of a futex wait that has not been woken.
bool has_futex_arguments(const WaitSite& site);

}  // namespace poolstat::capture
