// cancellation-swallowed: a retry loop catches every exception, Cancelled too, and goes round again.
//
// expect --window 1s: stuck cancellation-swallowed | root sync- | at sleep_for(200ms)
//   | never says poolstat::detail
#include <poolstat/executor.hpp>

#include <latch>

#include "sample.hpp"

std::latch syncing(1);

[[noreturn]] void sync_inventory() {
  syncing.count_down();
  for (int failures = 0;;) {
    try {
      poolstat::this_task::sleep_for(1h);
    } catch (const std::exception&) {
      if (++failures == 1) sample::ready();
      std::this_thread::sleep_for(200ms);
    }
  }
}

int main() {
  sample::begin();
  poolstat::Executor sync({.name = "sync", .core_threads = 2});
  sync.post("sync-inventory", sync_inventory);
  syncing.wait();
  sync.shutdown_now().dismiss();
}
