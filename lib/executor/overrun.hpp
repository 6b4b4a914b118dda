#pragma once

#include <exception>
#include <poolstat/drainable.hpp>

namespace poolstat::detail {

// Calls options.on_overrun and adds any exception to result.failed. For Drainables that have no on_error hook.
inline void call_on_overrun(const CloseOptions& options, CloseResult& result) {
  try {
    if (options.on_overrun) options.on_overrun();
  } catch (const std::exception& error) {
    result.failed.push_back({.name = "on_overrun callback", .detail = error.what()});
  } catch (...) {
    if (!std::current_exception()) throw;  // the unwinding of pthread_exit, which must go on
    result.failed.push_back({.name = "on_overrun callback"});
  }
}

}  // namespace poolstat::detail
