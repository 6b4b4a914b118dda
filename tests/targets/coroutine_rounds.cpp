// A drain waits for a coroutine that loops, and that spends half of its time on a worker and half of it suspended.
#include <poolstat/coroutine.hpp>

#include "sample.hpp"

poolstat::Async<void> poll_forever() {
  while (true) {
    std::this_thread::sleep_for(10ms);
    co_await poolstat::resume_after(10ms);
  }
}

int main() try {
  sample::begin();
  poolstat::Executor pool({.name = "pool", .core_threads = 1});
  pool.spawn("poller", poll_forever());
  pool.submit([] {}).get();
  pool.shutdown();
  sample::ready();
  return pool.await_termination(poolstat::Duration::forever()) ? 0 : 1;
} catch (const std::exception&) {
  return 2;
}
