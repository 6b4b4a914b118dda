// The rows about memory and idleness.
#include <malloc.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <latch>
#include <poolstat/coroutine.hpp>
#include <span>
#include <thread>

#include "record/kernel_text.hpp"
#include "support/allocations.hpp"
#include "table.hpp"

namespace poolstat::bench {
namespace {

using namespace std::chrono_literals;

constexpr double kibibyte = 1024;

double field_of(const std::string& path, const std::string& name) {
  const std::string text = record::kernel_text(path);
  return std::stod(text.substr(text.find('\n' + name + ':') + name.size() + 2));
}

double resident_bytes() { return field_of("/proc/self/smaps_rollup", "Rss") * kibibyte; }

double resident_code_bytes() { return field_of("/proc/self/status", "RssFile") * kibibyte; }

double wake_ups_of_other_threads() {
  double sum = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (std::filesystem::equivalent(task, "/proc/thread-self")) continue;
    sum += field_of(task.path() / "status", "voluntary_ctxt_switches");
  }
  return sum;
}

void measure_idle_pool(const std::string& row) {
  static_cast<void>(wake_ups_of_other_threads() + resident_bytes());  // pages in the code that measures
  const double code_before = resident_code_bytes();
  const double before = resident_bytes();
  std::latch all_running(8);
  Executor pool({.core_threads = 8});
  for (int i = 0; i < 8; ++i) pool.post([&] { all_running.arrive_and_wait(); });
  all_running.wait();
  std::this_thread::sleep_for(100ms);
  const double settled = wake_ups_of_other_threads();
  std::this_thread::sleep_for(2s);
  const double wake_ups = wake_ups_of_other_threads() - settled;
  const double added = (resident_bytes() - before) / kibibyte;
  Table::print(row + ", wake-ups in 2 s", fixed(wake_ups, 0), "none", wake_ups == 0);
  Table::print(row + ", memory", fixed(added, 0) + " KiB", "under 1024 KiB", added < kibibyte);
  std::printf("    of which pages of code %8.0f KiB\n", (resident_code_bytes() - code_before) / kibibyte);
}

void measure_allocations(const std::string& row) {
  constexpr int bursts = 1000;
  constexpr int burst = 100;
  std::atomic<int> ran = 0;
  Executor pool({.core_threads = 2});
  const auto task = [&ran, padding = std::array<char, 40>()] { ran += 1 + padding[0]; };
  static_assert(sizeof task == 48);
  const auto post_all = [&] {
    for (int round = 0; round < bursts; ++round) {
      for (int i = 0; i < burst; ++i) pool.post(task);
      while (ran != burst) std::this_thread::yield();
      ran = 0;
    }
  };
  post_all();  // starts the threads, and records the call site
  const std::size_t count = test::count_allocations(post_all);
  Table::print(row, std::to_string(count) + " in " + std::to_string(bursts * burst), "none", count == 0);
}

void measure_backlog(const std::string& row) {
  constexpr int tasks = 10'000'000;
  std::latch go(1);
  Executor pool({.core_threads = 1});
  pool.post([&] { go.wait(); });
  const double before = resident_bytes();
  for (int i = 0; i < tasks; ++i) pool.post([] {});
  const double each = (resident_bytes() - before) / tasks;
  go.count_down();
  pool.submit([] {}).get();
  std::this_thread::sleep_for(200ms);
  const double kept = (resident_bytes() - before) / kibibyte;
  Table::print(row + ", each", fixed(each, 1) + " bytes", "under 100 bytes", each < 100);
  Table::print(row + ", kept after", fixed(kept, 0) + " KiB", "under 1024 KiB", kept < kibibyte);
}

Async<> sleep_for_an_hour() { co_await resume_after(1h); }

// Counts the flight record, the allocator's overhead and the timer, but not the frame that calling the coroutine makes.
void measure_suspended(const std::string& row) {
  constexpr std::size_t tasks = 500'000;
  Executor pool({.core_threads = 1, .on_destroy = OnDestroy::cancel});
  const auto suspend = [&](std::span<Async<>> coroutines) {
    for (Async<>& coroutine : coroutines) pool.spawn("sleeper", std::move(coroutine));
    pool.submit([] {}).get();
    std::this_thread::sleep_for(200ms);  // until the queue has given its memory back
  };
  std::vector<Async<>> coroutines;
  coroutines.reserve(tasks + 1);
  const std::size_t heap_before = mallinfo2().uordblks;
  while (coroutines.size() <= tasks) coroutines.push_back(sleep_for_an_hour());
  const std::size_t frame = (mallinfo2().uordblks - heap_before) / tasks;
  suspend(std::span(coroutines).first(1));
  const double before = resident_bytes();
  suspend(std::span(coroutines).subspan(1));
  const double each = (resident_bytes() - before) / tasks;
  Table::print(row + ", frame of " + std::to_string(frame), fixed(each, 1) + " bytes more", "under 200 bytes",
               each < 200);
}

}  // namespace

void measure_memory(const Table& table) {
  if (const std::string row = "idle pool of 8"; table.wants(row)) measure_idle_pool(row);
  if (const std::string row = "allocations, 48-byte callable"; table.wants(row)) measure_allocations(row);
  if (const std::string row = "10 million queued"; table.wants(row)) measure_backlog(row);
  if (const std::string row = "a suspended task"; table.wants(row)) measure_suspended(row);
}

}  // namespace poolstat::bench
