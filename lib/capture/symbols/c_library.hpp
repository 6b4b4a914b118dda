#pragma once

#include "capture/elf/module.hpp"

namespace poolstat::capture {

// Whether the process's C library is musl, loaded or linked in. This needs no symbols.
bool has_musl_code(AddressSpace& space);

}  // namespace poolstat::capture
