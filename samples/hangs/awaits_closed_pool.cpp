// awaits-closed-pool: the I/O pool is closed first, and what it hands back is kept for later. A continuation on the
// other pool still awaits one of those tasks. In variant "skip" the I/O pool has held the task back instead.
//
// expect: stuck awaits-closed-pool | root task parse | at "parse" | says pool "io" has closed
// expect skip: stuck awaits-closed-pool | root task parse | at "parse"
#include <poolstat/executor.hpp>

#include "sample.hpp"

int main(int count, char** words) {
  const bool skips = sample::begin(count, words) == "skip";
  poolstat::Executor cpu({.name = "cpu", .core_threads = 1});
  poolstat::Executor io({.name = "io", .core_threads = 1});
  io.post({.name = "listen", .on_shutdown = poolstat::OnShutdown::stop}, [] { poolstat::this_task::sleep_for(1h); });
  poolstat::Future<int> reply =
      io.submit({.name = "fetch", .on_shutdown = skips ? poolstat::OnShutdown::skip : poolstat::OnShutdown::drain},
                [] { return 1; });
  const auto parsed = std::move(reply).then(cpu, "parse", [](int bytes) { return bytes; });

  poolstat::Unfinished unfinished;
  if (skips) {
    io.shutdown();
  } else {
    unfinished = io.shutdown_now();
  }
  sample::must(io.await_termination(10s));
  cpu.shutdown();
  sample::ready();
  const bool terminated = cpu.await_termination(poolstat::Duration::forever());
  unfinished.dismiss();
  return terminated ? 0 : 1;
}
