#pragma once

#include "diagnose/progress/analysis.hpp"

namespace poolstat::diagnose {

// A thread that waited for a lock for the whole window, and whose holder cannot be told or waits for a thread itself.
// A deadlock would look just the same. Null if there is none.
const Thread* find_waiter_with_unknown_holder(const Analysis& analysis);

}  // namespace poolstat::diagnose
