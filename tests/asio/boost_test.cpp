// The adapter with Boost.Asio. Its header comes first here, so it has to find the kinds of asio by itself.
#include <poolstat/asio.hpp>
// This comment keeps the formatter from sorting the header above in among these.
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_future.hpp>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

namespace net = boost::asio;

net::awaitable<int> wait_then_get(std::chrono::milliseconds delay, Future<int> future, std::shared_ptr<int> /*local*/) {
  net::steady_timer timer(co_await net::this_coro::executor, delay);
  co_await timer.async_wait(net::use_awaitable);
  co_return co_await async_get(std::move(future), net::use_awaitable);
}

TEST_CASE("Boost: a drain waits for a coroutine on a strand") {
  Executor pool({.core_threads = 2, .queue_capacity = 0});
  Promise<int> promise;
  std::future<int> result = net::co_spawn(net::make_strand(asio_executor(pool, "boost")),
                                          wait_then_get(1ms, promise.future(), nullptr), net::use_future);
  pool.shutdown();
  CHECK(!pool.await_termination(20ms));
  promise.set_value(7);
  CHECK(result.get() == 7);
  REQUIRE(pool.await_termination(patience));
  CHECK(pool.ledger().rejected == 0);
}

TEST_CASE("Boost: shutdown_now unwinds coroutines") {
  Executor pool({.core_threads = 1});
  Promise<int> first, second;
  const auto local = std::make_shared<int>();
  const auto strand = net::make_strand(asio_executor(pool, "boost"));
  auto sleeping = net::co_spawn(strand, wait_then_get(1h, first.future(), local), net::use_future);
  auto getting = net::co_spawn(strand, wait_then_get(0ms, second.future(), local), net::use_future);
  CHECK(pool.close({.drain = 20ms, .cancel = patience}).terminated);
  CHECK(local.use_count() == 1);
  CHECK_THROWS_AS(sleeping.get(), std::future_error);
  CHECK_THROWS_AS(getting.get(), std::future_error);
}

TEST_CASE("Boost: async_get obeys a cancellation slot") {
  Promise<int> promise;
  net::cancellation_signal signal;
  std::exception_ptr error;
  async_get(promise.future(), net::bind_cancellation_slot(
                                  signal.slot(), [&](std::exception_ptr given, int) { error = std::move(given); }));
  signal.emit(net::cancellation_type::terminal);
  REQUIRE(error);
  CHECK_THROWS_AS(std::rethrow_exception(error), Cancelled);
}

}  // namespace
}  // namespace poolstat::test
