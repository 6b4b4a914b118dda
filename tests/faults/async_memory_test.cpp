// With no memory, asynchronous work is refused or ends with an outcome, and its future resolves.
#include <poolstat/context.hpp>
#include <poolstat/coroutine.hpp>
#include <poolstat/serial_queue.hpp>
#include <poolstat/task_group.hpp>

#include "faults/each_allocation.hpp"

namespace poolstat::test {
namespace {

const ContextKey<int> number("number");

Async<> wander(Executor& away) {
  const ContextScope scope(number, 1);
  co_await resume_on(away);
  co_await resume_after(10us);
  co_await away.submit(nothing);
}

void start_every_kind(Executor& pool, Executor& away, std::vector<Future<void>>& futures) {
  is_refused([&] {
    Promise<void> promise;
    futures.push_back(promise.future().then(pool, nothing).then(away, [&] { return pool.submit(nothing); }));
    promise.set_value();
  });
  is_refused([&] { futures.push_back(pool.spawn(wander(away))); });
  is_refused([&] { futures.push_back(when_all(pool.submit(nothing), away.submit(nothing)).then(pool, [](auto) {})); });
  is_refused([&] { futures.push_back(pool.submit([&] { parallel_for(pool, 0, 3, [](int) {}); })); });
  is_refused([&] {
    SerialQueue queue(pool);
    queue.post(nothing);
    futures.push_back(queue.submit(nothing));
  });
}

TEST_CASE("whichever allocation fails asynchronous work ends and its futures resolve") {
  const QueueOrder order = GENERATE(QueueOrder::priority, QueueOrder::any);
  const auto story = [order](const WhileShort& while_short) {
    const Hooks quiet{.on_error = [](const TaskInfo&, const std::exception_ptr&) {}};
    Executor pool({.core_threads = 1, .queue_order = order, .hooks = quiet});
    Executor away({.core_threads = 1, .hooks = quiet});
    std::vector<Future<void>> futures;
    futures.reserve(8);
    bool all_resolved = true;
    while_short([&] {
      start_every_kind(pool, away, futures);
      for (const Future<void>& future : futures)
        all_resolved = all_resolved && future.wait_for(patience) == std::future_status::ready;
    });
    const auto ends_well = [](Executor& executor) {
      executor.shutdown();
      return executor.await_termination(patience) && adds_up(executor.ledger()) && executor.ledger().queued == 0;
    };
    return all_resolved && ends_well(away) && ends_well(pool);
  };
  CHECK(fail_each_allocation(1, story) > 30);
}

}  // namespace
}  // namespace poolstat::test
