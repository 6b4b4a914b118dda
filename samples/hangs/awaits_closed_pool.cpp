// awaits-closed-pool: the I/O pool is closed first, and what it hands back is kept for later. A continuation on the
// other pool still awaits one of those tasks.
//
// expect: stuck awaits-closed-pool | root task parse | at "parse" | says pool "io" has closed
#include <poolstat/executor.hpp>

#include "sample.hpp"

int main() try {
  sample::begin();
  poolstat::Executor cpu({.name = "cpu", .core_threads = 1});
  poolstat::Executor io({.name = "io", .core_threads = 1});
  io.post("listen", [] { poolstat::this_task::sleep_for(1h); });
  poolstat::Future<int> reply = io.submit("fetch", [] { return 1; });
  const auto parsed = std::move(reply).then(cpu, "parse", [](int bytes) { return bytes; });

  poolstat::CloseResult closed = io.close({.drain = 0s, .cancel = 10s});
  cpu.shutdown();
  sample::ready();
  const bool terminated = cpu.await_termination(poolstat::Duration::forever());
  closed.unfinished.dismiss();
  return terminated ? 0 : 1;
} catch (const std::exception&) {
  return 2;
}
