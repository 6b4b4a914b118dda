// Loops that wake and sleep alike, and do no I/O. Only their own variables show which of them will end.
// The variant "long_steps" needs a longer window than the default, which the tool then takes by itself.
//
// expect queue --exiting --window 600ms: draining note backlog | root worker | in Spool::deliver | says letters_ has
//   | says to go
// expect steps --exiting --window 600ms: draining note backlog | root worker | in count_steps | says rounds left
// expect tree --exiting --window 600ms: draining note backlog | root worker | in close_accounts | says rounds left
// expect count --exiting --window 600ms: draining note backlog | root main | in Spool::wait_until_sent
//   | says unsent_ is
// expect list --exiting --window 600ms: draining note backlog | root main | in Printer::flush | says pages_ has
// expect nested --exiting --window 600ms: draining note backlog | root worker | in mix_tracks | says to go | running 1
// expect retries --exiting --window 600ms: stuck sleep-loop | root worker | in retry | says run out of rounds in
//   | says longer than
// expect endless --exiting --window 600ms: stuck sleep-loop | root worker | in retry_for_ever
//   | never says might end by itself
// expect naps --exiting --window 600ms: stuck sleep-loop | root worker | says has not been asked to stop
//   | says until stop_requested
// expect short_sleep --exiting: draining warning sleep-loop | root worker | says It will go on by itself in about
// expect long_sleep --exiting: stuck sleep-loop | root worker | says longer than the 25.0 s
//   | never says might end by itself

#include <atomic>
#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <mutex>

#include "sample.hpp"

constexpr int work_items = 250;
constexpr auto step = 50ms;

class Spool {
 public:
  void deliver() {
    for (;; std::this_thread::sleep_for(step)) {
      const std::lock_guard lock(mutex_);
      if (letters_.empty()) return;
      letters_.pop_front();
      if (--unsent_ == 0) all_sent_.notify_all();
    }
  }
  void wait_until_sent() {
    std::unique_lock lock(mutex_);
    all_sent_.wait(lock, [this] { return unsent_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable all_sent_;
  std::deque<int> letters_ = std::deque<int>(work_items);
  int unsent_ = work_items;
};

class Printer {
 public:
  void print() {
    for (;; std::this_thread::sleep_for(step)) {
      const std::lock_guard lock(mutex_);
      pages_.pop_front();
      if (pages_.empty()) return emptied_.notify_all();
    }
  }
  void flush() {
    std::unique_lock lock(mutex_);
    emptied_.wait(lock, [this] { return pages_.empty(); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable emptied_;
  std::list<int> pages_ = std::list<int>(work_items);
};

void flush_printer() {
  Printer printer;
  const std::jthread worker(&Printer::print, &printer);
  sample::ready();
  printer.flush();
}

void count_steps() {
  for (int done = 0; done < work_items; ++done) std::this_thread::sleep_for(step);
}

void take_long_steps() {
  for (int done = 0; done < 12; ++done) std::this_thread::sleep_for(1800ms);
}

void close_accounts() {
  std::map<int, bool> is_open;
  for (int account = 0; account < work_items; ++account) is_open[account] = true;
  for (auto& [account, open] : is_open) {
    std::this_thread::sleep_for(step);
    open = false;
  }
}

std::atomic<unsigned> mixed{0};

// Each round is far too long to emulate.
void mix_tracks() {
  for (int track = 0; track < work_items; ++track) {
    const auto due = std::chrono::steady_clock::now() + step;
    while (std::chrono::steady_clock::now() < due) {
      for (unsigned frame = 0; frame < 10'000; ++frame) mixed += frame;
    }
  }
}

bool try_to_connect() { return access("/no/such/socket", F_OK) == 0; }

void retry() {
  for (int attempt = 0; attempt < 1'000'000 && !try_to_connect(); ++attempt) std::this_thread::sleep_for(step);
}

std::atomic<long> attempts{0};

void retry_for_ever() {
  for (; !try_to_connect(); ++attempts) std::this_thread::sleep_for(step);
}

std::atomic<bool> stop_requested{false};

// Each pause is a loop that ends, inside a loop that does not.
void pause_in_naps() {
  while (!stop_requested) {
    for (int nap = 0; nap < work_items; ++nap) std::this_thread::sleep_for(step);
  }
}

int main(int count, char** words) {
  const std::string_view variant = sample::begin(count, words);
  if (variant == "list") {
    flush_printer();
    return 0;
  }
  Spool spool;
  const std::map<std::string_view, void (*)()> loops{{"steps", count_steps},
                                                     {"long_steps", take_long_steps},
                                                     {"tree", close_accounts},
                                                     {"nested", mix_tracks},
                                                     {"retries", retry},
                                                     {"endless", retry_for_ever},
                                                     {"naps", pause_in_naps},
                                                     {"short_sleep", [] { std::this_thread::sleep_for(20s); }},
                                                     {"long_sleep", [] { std::this_thread::sleep_for(9min); }}};
  std::jthread worker =
      loops.contains(variant) ? std::jthread(loops.at(variant)) : std::jthread(&Spool::deliver, &spool);
  sample::must(pthread_setname_np(worker.native_handle(), "worker") == 0);
  sample::ready();
  if (variant == "count") spool.wait_until_sent();
}
