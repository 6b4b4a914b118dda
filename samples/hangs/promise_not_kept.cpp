// promise-not-kept: a request to the bank is never answered, and the drain waits for whatever awaits the reply.
// Variant "many" has 100,000 checkouts, and "foreign" awaits the bank's own awaitable.
//
// expect --exiting: stuck promise-not-kept | root task checkout | at co_await ask_bank()
//   | says awaits "bank reply" | says awaited by checkout | never says made at
// expect: draining warning promise-not-kept
// expect then --exiting: stuck promise-not-kept | root task book | at "book" | says task "notify"
// expect many --exiting: stuck promise-not-kept | root task checkout | says 100000 x task "checkout"
// expect blocking --exiting: stuck promise-not-kept | root main | at ask_bank().get()
// expect lifecycle --exiting: stuck promise-not-kept | root task payment | says it is protected | never says related
// expect foreign --exiting: stuck outside-work-pending | root task refund | at co_await BankCall
#include <poolstat/coroutine.hpp>
#include <poolstat/lifecycle.hpp>

#include <deque>

#include "sample.hpp"

std::deque<poolstat::Promise<int>> pending_requests;  // NOLINT(bugprone-throwing-static-initialization)

poolstat::Future<int> ask_bank() { return pending_requests.emplace_back("bank reply").future(); }

poolstat::Async<int> charge() { co_return co_await ask_bank(); }

poolstat::Async<void> checkout() { co_await charge(); }

struct BankCall : std::suspend_always {};

poolstat::Async<void> refund() { co_await BankCall{}; }

int main(int count, char** words) try {
  const std::string_view variant = sample::begin(count, words);
  poolstat::Executor shop({.name = "shop", .core_threads = 1});
  if (variant == "blocking") {
    sample::ready();
    return ask_bank().get();
  }
  if (variant == "lifecycle") {
    poolstat::Lifecycle service({.budget = 20s});
    service.phase("drain", shop);
    shop.spawn({.name = "payment", .on_shutdown = poolstat::OnShutdown::protect}, checkout());
    shop.submit([] {}).get();
    service.request_shutdown();
    sample::ready();
    return service.run_until_signal();
  }
  if (variant == "then") {
    auto booked = ask_bank().then(shop, "book", [](int amount) { return amount; });
    std::ignore = std::move(booked).then(shop, "notify", [](int /*amount*/) {});
  } else if (variant == "foreign") {
    shop.spawn("refund", refund());
  } else {
    for (int order = variant == "many" ? 100'000 : 1; order > 0; --order) shop.spawn("checkout", checkout());
  }
  shop.submit([] {}).get();
  shop.shutdown();
  sample::ready();
  return shop.await_termination(poolstat::Duration::forever()) ? 0 : 1;
} catch (const std::exception&) {
  return 2;
}
