// A pool that is asio's executor is drained while a work guard lives. In variant "timer" a timer is still pending.
//
// expect --exiting: stuck outside-work-pending | root task http | at asio_executor | says reset the work guards
// expect timer --exiting: stuck outside-work-pending | root task http | at asio_executor | says timers
#include <asio/steady_timer.hpp>
#include <poolstat/asio.hpp>

#include "sample.hpp"

int main(int count, char** words) try {
  const bool has_timer = sample::begin(count, words) == "timer";
  poolstat::Executor pool({.name = "web", .core_threads = 1});
  const auto executor = poolstat::asio_executor(pool, "http");
  auto guard = asio::make_work_guard(executor);
  std::optional<asio::steady_timer> renewal;
  if (has_timer) {
    renewal.emplace(executor, 1h).async_wait([](const std::error_code&) {});
    guard.reset();
  }
  pool.shutdown();
  sample::ready();
  return pool.await_termination(poolstat::Duration::forever()) ? 0 : 1;
} catch (const std::exception&) {
  return 2;
}
