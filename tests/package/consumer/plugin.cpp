// A plug-in with a pool of its own. Asked to, it hangs on a task that ignores its stop request.
#include <unistd.h>

#include <cstdio>
#include <poolstat/executor.hpp>

using namespace std::chrono_literals;

extern "C" int work(bool hang) {
  poolstat::Executor pool({.name = "plugin", .core_threads = 1});
  if (!hang) return pool.submit([] { return 42; }).get();

  pool.post("deaf", [] { sleep(600); });
  pool.close({.drain = 0s, .cancel = 1500ms}).unfinished.dismiss();
  std::puts("ready");
  std::fflush(stdout);
  return 0;
}
