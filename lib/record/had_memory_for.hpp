#pragma once

#include <new>

namespace poolstat::record {

// For bookkeeping that has nobody to throw to: on a worker, on the timer's thread, or in a destructor.
template <class Action>
bool had_memory_for(const Action& action) {
  try {
    action();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace poolstat::record
