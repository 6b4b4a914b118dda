#include "capture/waits/futex_wait.hpp"

#include "capture/waits/glibc_locks.hpp"
#include "capture/waits/musl_locks.hpp"
#include "capture/waits/timeouts.hpp"

namespace poolstat::capture {
namespace {

using model::Wait;
using model::WaitKind;

void name_variable(const WaitSite& site, Wait& wait) {
  if (wait.kind == WaitKind::loader_lock || wait.kind == WaitKind::join) return;
  const auto variable = site.symbols.symbol_at(wait.address);
  if (!variable) return;
  wait.name = variable->name;
  // One variable may hold several mutexes. In the other objects the word is not the first member.
  if (wait.kind == WaitKind::mutex && variable->start != wait.address)
    wait.name += "+" + std::to_string(wait.address - variable->start);
}

}  // namespace

bool has_futex_arguments(const WaitSite& site) {
  const Futex futex(site.call);
  return futex.waits_on_value() && futex.address % sizeof futex.value == 0 &&
         site.space.memory().read<std::uint32_t>(futex.address) == futex.value;
}

Wait decode_futex_wait(const WaitSite& site) {
  const Futex futex(site.call);
  if (!futex.waits_on_value() && !futex.inherits_priority() && futex.operation != FUTEX_WAIT_REQUEUE_PI) return {};

  Wait wait{.address = futex.address};
  if (futex.operation == FUTEX_WAIT) {
    set_timespec(wait, site, site.argument(3));
  } else {
    set_deadline(wait, site, site.argument(3), futex.realtime ? CLOCK_REALTIME : CLOCK_MONOTONIC);
  }
  const auto decode = site.symbols.uses_musl() ? decode_musl_futex : decode_glibc_futex;
  decode(futex, find_libc_entry(site.stack), site, wait);
  name_variable(site, wait);
  if (const auto kind = wait.kind == WaitKind::condition ? kind_built_on_condition(site.stack) : std::nullopt) {
    wait.kind = *kind;
    // All initialisers share one condition variable, whose name says nothing about this one.
    if (kind == WaitKind::call_once || kind == WaitKind::static_initialiser) wait.name.clear();
  }
  return wait;
}

Wait decode_pause(const WaitSite& site) {
  Wait wait = decode_glibc_pause(site).value_or(Wait{.kind = WaitKind::signal, .timed = false});
  wait.call = "pause";
  if (wait.address != 0) name_variable(site, wait);
  return wait;
}

}  // namespace poolstat::capture
