// Who holds a mutex, in the cases that are the same for every C library.
#pragma once

#include "capture/waits/futex.hpp"
#include "capture/waits/wait_site.hpp"

namespace poolstat::capture {

// The thread for the id that the mutex at this address records, if that can be told.
std::optional<model::Owner> mutex_owner(Pid id, Address mutex, const WaitSite& site);

// The kernel refuses a priority-inheriting mutex to the thread that would close a cycle. The C library then parks that
// thread for good, on a zero in its own frame.
bool is_parked(const Futex& futex, const WaitSite& site);

// Gives the address of the futex word if a held, priority-inheriting mutex starts at this address.
using InheritingWord = std::optional<Address> (*)(Address, Memory&);

// Sets the address and the owner for a parked thread, if the mutex that it was refused can be found.
void decode_refused_mutex(const WaitSite& site, InheritingWord word_of, model::Wait& wait);

}  // namespace poolstat::capture
