// await-cycle: two coroutines each await the other's result, while every thread is idle. In variant "crowd" they are
// among 100,000 healthy sessions of a service that is not exiting. In "serial" a task of a serial queue waits for a
// later one, behind 100,000 others.
//
// expect: stuck await-cycle | says task "reserve" | says task "price"
// expect crowd: stuck await-cycle | says task "reserve" | says task "price"
// expect serial: stuck await-cycle | root shop | at balance.wait() | says serial queue
#include <poolstat/coroutine.hpp>
#include <poolstat/serial_queue.hpp>

#include <deque>
#include <latch>

#include "sample.hpp"

poolstat::Future<int> reservation, quote;
std::deque<poolstat::Promise<void>> idle_connections;  // NOLINT(bugprone-throwing-static-initialization)

poolstat::Async<int> reserve() { co_return co_await quote; }

poolstat::Async<int> price() { co_return co_await reservation; }

poolstat::Async<void> session() { co_await idle_connections.emplace_back("next request").future(); }

int main(int count, char** words) try {
  const std::string_view variant = sample::begin(count, words);
  poolstat::Executor shop({.name = "shop", .core_threads = 1});
  poolstat::SerialQueue account(shop, "deposit");
  std::latch started(1);
  if (variant == "serial") {
    account.post("transfer", [&] {
      for (int deposit = 0; deposit < 100'000; ++deposit) account.post([] {});
      poolstat::Future<int> balance = account.submit("balance", [] { return 0; });
      started.count_down();
      balance.wait();
    });
    started.wait();
  } else {
    shop.post([&] { started.wait(); });
    reservation = shop.spawn("reserve", reserve());
    quote = shop.spawn("price", price());
    for (int client = variant == "crowd" ? 100'000 : 0; client > 0; --client) shop.spawn("session", session());
    started.count_down();
    shop.submit([] {}).get();
  }
  if (variant != "crowd") shop.shutdown();
  sample::ready();
  if (variant == "crowd") pause();
  return shop.await_termination(poolstat::Duration::forever()) ? 0 : 1;
} catch (const std::exception&) {
  return 2;
}
