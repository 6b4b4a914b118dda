// The structures of glibc 2.17 and later. Where a layout has changed, the fields themselves show which one it is.
#pragma once

#include "capture/waits/futex.hpp"
#include "capture/waits/libc_entry.hpp"
#include "capture/waits/wait_site.hpp"

namespace poolstat::capture {

// Sets the wait's kind and whatever the structure records. If the thread really waits for another object than the
// futex word's, it sets the address too.
void decode_glibc_futex(const Futex& futex, const LibcEntry& entry, const WaitSite& site, model::Wait& wait);

// Older versions park a thread in pause() when the kernel refuses it a mutex. Empty for any other pause().
std::optional<model::Wait> decode_glibc_pause(const WaitSite& site);

}  // namespace poolstat::capture
