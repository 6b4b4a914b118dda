// A oneTBB task_group with a PoolProbe. Cancelling it drops the tasks that have not started, and says nothing; the
// probe does.
//
// Run it and look at it with `poolstat PID`. Press Enter, and look again.
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <cstdio>
#include <poolstat/probes.hpp>

int main() {  // NOLINT(bugprone-exception-escape): a sample may end so
  poolstat::PoolProbe probe("tbb");
  tbb::task_group group;
  const auto read_command = [&] {
    for (int i = 0; i < 3; ++i) group.run(probe.wrap("flush", [] { std::puts("flushed"); }));
    std::puts("One task is running and three are queued. Enter cancels the group.");
    std::fflush(stdout);
    std::getchar();
    group.cancel();
  };
  tbb::task_arena one_thread(1);
  one_thread.execute([&] {
    group.run(probe.wrap("read-command", read_command));
    group.wait();
  });

  std::printf("%llu tasks never ran. Enter exits.\n", static_cast<unsigned long long>(probe.ledger().abandoned));
  std::fflush(stdout);
  std::getchar();
}
