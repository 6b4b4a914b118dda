// The arguments of a futex system call.
#pragma once

#include <linux/futex.h>

#include <cstdint>

#include "capture/memory/memory.hpp"

namespace poolstat::capture {

struct Futex {
  Address address;
  int operation;
  bool is_private, realtime;
  std::uint32_t value;

  explicit Futex(const SystemCall& call)
      : address(call.arguments[0]),
        operation(static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK),
        is_private((call.arguments[1] & FUTEX_PRIVATE_FLAG) != 0),
        realtime((call.arguments[1] & FUTEX_CLOCK_REALTIME) != 0 || operation == FUTEX_LOCK_PI),
        value(static_cast<std::uint32_t>(call.arguments[2])) {}

  [[nodiscard]] bool inherits_priority() const { return operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2; }
  [[nodiscard]] bool waits_on_value() const { return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET; }
};

}  // namespace poolstat::capture
