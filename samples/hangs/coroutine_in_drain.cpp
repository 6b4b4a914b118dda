// A drain waits for coroutines. One that sleeps for an hour holds it up, and one that loops may. The others end in
// time: a short sleep, replies that keep coming, and a reply with a time-out. Variant "idle" is not exiting at all.
//
// expect --exiting: stuck delayed-task-pending | root task remind | at resume_after(delay) | says 59 min
// expect loop --exiting: unknown warning coroutine-loop | root task heartbeat | at resume_after(20ms)
// expect short --exiting: draining note backlog | says sleeps for
// expect replies --exiting: draining note backlog | says to go
// expect time_out --exiting: draining note backlog
// expect idle: ok | says 1000 suspended: "request"
#include <poolstat/coroutine.hpp>

#include <vector>

#include "sample.hpp"

poolstat::Async<void> remind(std::chrono::seconds delay) { co_await poolstat::resume_after(delay); }

poolstat::Async<void> heartbeat() {
  while (true) co_await poolstat::resume_after(20ms);
}

poolstat::Async<void> request(poolstat::Future<void> reply) { co_await reply; }

poolstat::Async<void> first_of(poolstat::Future<void> reply, poolstat::Future<void> time_out) {
  co_await poolstat::when_any(std::move(reply), std::move(time_out));
}

int main(int count, char** words) try {
  const std::string_view variant = sample::begin(count, words);
  std::vector<poolstat::Promise<void>> replies;
  poolstat::Executor shop({.name = "shop", .core_threads = 1});
  if (variant == "loop") {
    shop.spawn("heartbeat", heartbeat());
  } else if (variant == "time_out") {
    shop.spawn("request", first_of(replies.emplace_back("reply").future(), shop.spawn("time out", remind(20s))));
  } else if (variant == "replies" || variant == "idle") {
    while (replies.size() < 1000) shop.spawn("request", request(replies.emplace_back("reply").future()));
  } else {
    shop.spawn("remind", remind(variant == "short" ? 20s : 1h));
  }
  shop.submit([] {}).get();
  if (variant != "idle") shop.shutdown();
  const std::jthread backend([&] {
    for (std::size_t next = 0; variant == "replies" && next < replies.size(); ++next) {
      std::this_thread::sleep_for(20ms);
      replies[next].set_value();
    }
  });
  sample::ready();
  if (variant == "idle") pause();
  return shop.await_termination(poolstat::Duration::forever()) ? 0 : 1;
} catch (const std::exception&) {
  return 2;
}
