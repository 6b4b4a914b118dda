// A correct program that shares plain data through each ordering that the library gives. It is built with
// ThreadSanitizer, and the library without. With an argument, it has one real race instead.
#include <poolstat/context.hpp>
#include <poolstat/coroutine.hpp>
#include <poolstat/lifecycle.hpp>
#include <poolstat/probes.hpp>
#include <poolstat/serial_queue.hpp>
#include <poolstat/task_group.hpp>
#include <thread>

using namespace poolstat;
using namespace std::chrono_literals;

namespace {

// Relaxed, so that it orders nothing for the sanitizer. It has a word to itself, because the sanitizer remembers only
// the last few accesses to each word.
class alignas(8) Flag {
 public:
  void set() { is_set_.store(true, std::memory_order_relaxed); }
  void wait() const {
    while (!is_set_.load(std::memory_order_relaxed)) std::this_thread::yield();
  }

 private:
  std::atomic<bool> is_set_ = false;
};

void futures(QueueOrder order) {
  Executor pool({.core_threads = 2, .queue_order = order, .hooks = {.on_error = [](auto&&...) {}}});
  std::string text;
  for (int i = 0; i < 200; ++i) {
    text += 'a';
    text = pool.submit({.detail = text}, [&] { return std::string(text).append(1, 'b'); }).get();
    Future<void> polled = pool.submit([&] { text.pop_back(); });
    while (!polled.is_ready()) std::this_thread::yield();
    text.pop_back();
    try {
      pool.submit([&] { throw std::runtime_error(text); }).get();
    } catch (const std::runtime_error& error) {
      text = error.what();
    }
    pool.submit([copy = text] { throw std::runtime_error(copy); });
  }
  std::array<int, 2> parts{};
  pool.invoke_all(std::vector<std::function<void()>>{[&] { ++parts[0]; }, [&] { ++parts[1]; }});
  parts[0] += pool.invoke_any(std::array{[&] { return ++parts[1]; }});
}

void many_posts() {
  std::vector<int> counts(6000);
  Executor pool({.core_threads = 2, .queue_capacity = 900, .on_rejection = RejectionPolicy::caller_runs()});
  const auto post_half = [&](std::size_t first) {
    for (std::size_t i = first; i < counts.size(); i += 2) {
      counts[i] = 1;
      pool.post({.name = "count", .detail = "some order"},
                [&count = counts[i], one = std::make_unique<int>(1)] { count += *one; });
    }
  };
  std::thread other(post_half, 1);
  post_half(0);
  while (pool.ledger().completed != counts.size()) std::this_thread::yield();
  for (int& count : counts) ++count;
  other.join();
}

void timers_and_termination() {
  int ticks = 0;
  Flag enough;
  Executor pool({.core_threads = 2, .hooks = {.terminated = [&] { ++ticks; }}});
  pool.post_at_fixed_rate(100us, [&] {
    if (++ticks == 20) enough.set();
  });
  enough.wait();
  pool.shutdown();
  while (!pool.await_termination(0s)) std::this_thread::yield();
  ++ticks;
}

void stop_requests() {
  Executor pool({.core_threads = 1});
  for (int round = 0; round < 60; ++round) {
    int reason = 0;
    Flag started;
    Future<int> task = pool.submit([&](const StopToken& stop) {
      if (round % 3 == 0) {
        started.set();
        while (!stop.stop_requested()) std::this_thread::yield();
      } else if (round % 3 == 1) {
        const std::stop_token token = stop;
        const std::stop_callback callback(token, [&, own = round] { static_cast<void>(std::to_string(own + reason)); });
        started.set();
        while (!token.stop_requested()) std::this_thread::yield();
      } else {
        started.set();
        try {
          this_task::sleep_for(60s);
        } catch (const Cancelled&) {
          return reason;
        }
      }
      return reason;
    });
    started.wait();
    reason = 1;
    task.cancel();
    reason += task.get();
  }
}

void probes() {
  Mutex mutex("counter");
  SharedMutex shared("table");
  ConditionVariable changed("counter");
  HoldCounter holds("requests");
  int counter = 0;
  std::vector<int> table;
  const auto work = [&](const HoldCounter::Hold& /*hold*/) {
    for (int i = 0; i < 500; ++i) {
      {
        const Lock lock(shared);
        table.push_back(i);
      }
      const SharedLock reading(shared);
      const std::lock_guard lock(mutex);
      counter += table.back() >= 0 ? 1 : 0;
      changed.notify_all();
    }
  };
  const std::jthread one(work, holds.hold());
  const std::jthread two(work, holds.hold());
  {
    Lock lock(mutex);
    changed.wait(lock, [&] { return counter == 1000; });
  }
  holds.wait();
  table.clear();
}

// The thread that leads a shutdown reads what the threads of its phases wrote.
void failing_shutdown() {
  Lifecycle app({.handle_signals = false});
  Executor pool({.core_threads = 1});
  pool.post([] {});
  app.phase("drain", pool);
  app.phase("close", [] { throw std::runtime_error("a message that is too long for a small string"); });
  app.request_shutdown();
  static_cast<void>(app.run_until_signal());
  app.disarm();
}

const ContextKey<std::string> trace("trace");

Async<std::size_t> wander(Executor& away, std::string& text) {
  const ContextScope scope(trace, text);
  co_await resume_on(away);
  text += co_await away.submit([] { return *this_task::context(trace); });
  co_await resume_after(10us);
  text.resize(2);
  co_return text.size();
}

void asynchronous_work(QueueOrder order) {
  Executor pool({.core_threads = 2, .queue_order = order});
  Executor away({.core_threads = 2});
  std::string text = "a";
  for (int i = 0; i < 100; ++i) {
    Promise<std::string> promise;
    auto both = when_all(promise.future().then(pool, [](const std::string& given) { return given + 'b'; }),
                         pool.spawn(wander(away, text)));
    away.post([kept = std::move(promise)]() mutable { kept.set_value("a text that is too long for a short string"); });
    text += std::get<0>(both.get());

    std::array<std::size_t, 8> sizes{};
    pool.submit([&] { parallel_for(pool, 0, 8, [&](int at) { sizes[at] = text.size(); }); }).get();
    SerialQueue queue(pool);
    for (const std::size_t size : sizes) queue.post([&text, size] { text.resize(size % 7); });
  }
}

int race() {
  std::int64_t shared = 0;
  Flag written;
  Flag read;
  Executor pool({.core_threads = 1});
  pool.post([&] {
    shared = 1;
    written.set();
    read.wait();
  });
  written.wait();
  const auto seen = static_cast<int>(shared);
  read.set();
  return seen;
}

}  // namespace

int main(int count, char** /*words*/) {  // NOLINT(bugprone-exception-escape): a test may end so
  if (count > 1) return race();
  futures(QueueOrder::fifo);
  futures(QueueOrder::priority);
  futures(QueueOrder::any);
  asynchronous_work(QueueOrder::fifo);
  asynchronous_work(QueueOrder::any);
  many_posts();
  timers_and_termination();
  stop_requests();
  probes();
  failing_shutdown();
}
