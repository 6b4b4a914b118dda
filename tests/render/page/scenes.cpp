// Processes whose reports fill the page. Usage: page_scenes overrun | crowd
#include <array>
#include <latch>
#include <mutex>
#include <poolstat/probes.hpp>
#include <poolstat/service.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "sample.hpp"

namespace {

std::mutex books_lock;

void visit_entry(int depth);

void visit_folder(int depth) {
  if (depth == 0) std::this_thread::sleep_for(1h);
  visit_entry(depth);
}

void visit_entry(int depth) { visit_folder(depth - 1); }

void post_to_books() { const std::lock_guard guard(books_lock); }

// A shutdown in which one phase overruns, tasks end in every way, and the last phase waits for a lock.
int overrun() {
  poolstat::Lifecycle app({.budget = 10min, .tool = "/bin/true"});
  poolstat::Executor mail({.name = "mail", .core_threads = 2});
  poolstat::Executor surveys({.name = "surveys", .core_threads = 1});
  poolstat::Executor books({.name = "books", .core_threads = 1});
  poolstat::Executor cache({.name = "cache", .core_threads = 1});
  poolstat::Executor prices({.name = "prices", .core_threads = 1});
  poolstat::Executor timers({.name = "timers", .core_threads = 1});
  poolstat::HoldCounter requests("requests in flight");
  const auto hold = requests.hold("/checkout");
  poolstat::Mutex index_lock("index");
  std::latch begun(5), locked(1), stop_seen(1);

  std::thread([&] {
    sample::name_thread("indexer");
    const std::lock_guard guard(books_lock);
    const std::lock_guard named(index_lock);
    locked.count_down();
    visit_folder(40);
  }).detach();
  locked.wait();
  std::thread([] {
    sample::name_thread("auditor");
    post_to_books();
  }).detach();

  cache.submit("warm-cache", [] {}).get();
  prices.post("poll-prices", [&] {
    for (begun.count_down();;) std::this_thread::sleep_for(5ms);
  });
  timers.post_after(1h, "send-reminder", [] {});
  mail.post("send-digest", [&] {
    begun.count_down();
    poolstat::this_task::sleep_for(1h);
  });
  mail.post("send-invoice", [&] {
    for (begun.count_down(); !poolstat::this_task::stop_requested();) std::this_thread::sleep_for(1ms);
    std::this_thread::sleep_for(500ms);  // So that the phase ends well after its limit.
    throw std::runtime_error("the mail server has gone");
  });
  surveys.post("send-survey", [&] {
    for (begun.count_down(); !poolstat::this_task::stop_requested();) std::this_thread::sleep_for(1ms);
    stop_seen.count_down();
    std::this_thread::sleep_for(1h);
  });
  books.post("close-books", [&] {
    begun.count_down();
    post_to_books();
  });
  begun.wait();
  for (int i = 0; i < 3; ++i) mail.post("send-receipt", [] {});

  app.phase("stop intake", [&] {
    surveys.shutdown_now().dismiss();
    stop_seen.wait();
  });
  app.phase("drain mail", mail, {.drain = 200ms, .cancel = 1min});
  app.phase("announce", sample::ready, {.drain = 1min});
  app.phase("drain books", books, {.drain = 5min});
  app.phase("close database", [] {});
  app.request_shutdown();
  return app.run_until_signal();
}

// Thread 417 of the crowd is in store_7, called by route_1, called by parse_4.
using Stage = void(int number, std::latch& arrived);

// clang-format off
#define TEN(MACRO, name) \
  MACRO(name##_0) MACRO(name##_1) MACRO(name##_2) MACRO(name##_3) MACRO(name##_4) \
  MACRO(name##_5) MACRO(name##_6) MACRO(name##_7) MACRO(name##_8) MACRO(name##_9)
// clang-format on
#define LIST(name) name,
#define STORE(name)                                \
  void name(int /*number*/, std::latch& arrived) { \
    arrived.count_down();                          \
    pause();                                       \
  }
#define ROUTE(name) \
  void name(int number, std::latch& arrived) { stores.at(number % 10)(number, arrived); }
#define PARSE(name) \
  void name(int number, std::latch& arrived) { routes.at(number / 10 % 10)(number, arrived); }

TEN(STORE, store)
constexpr std::array<Stage*, 10> stores{TEN(LIST, store)};
TEN(ROUTE, route)
constexpr std::array<Stage*, 10> routes{TEN(LIST, route)};
TEN(PARSE, parse)
constexpr std::array<Stage*, 10> parsers{TEN(LIST, parse)};

// A thousand threads, each with a name and a stack of its own.
int crowd() {
  constexpr int count = 1000;
  std::latch arrived(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([number, &arrived] {
      sample::name_thread(("client-" + std::to_string(count + number).substr(1)).c_str());
      parsers.at(number / 100)(number, arrived);
    });
  }
  arrived.wait();
  sample::ready();
  return 0;
}

}  // namespace

int main(int count, char** words) { return sample::begin(count, words) == "crowd" ? crowd() : overrun(); }
