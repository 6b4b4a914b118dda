// A coroutine that is ready or running has no co_await in the record. If a reading catches a loop of short waits at
// such a moment, the loop looks like work that is about to end.
#pragma once

#include "record/reader.hpp"

namespace poolstat::capture {

// Like Reader::read, but reads again for up to 100 ms while a coroutine may be between two waits.
record::Contents read_when_settled(record::Reader& reader, const record::Liveness& liveness);

}  // namespace poolstat::capture
