// Waits whose system call does not show what they are for. The argument picks one.
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <future>
#include <latch>
#include <mutex>
#include <shared_mutex>

#include "sample.hpp"

std::array<pthread_mutex_t, 3> inheriting;

void take_two(std::size_t first, std::size_t second, std::latch& all_hold_one) {
  sample::name_thread("taker");
  pthread_mutex_lock(&inheriting.at(first));
  all_hold_one.arrive_and_wait();
  pthread_mutex_lock(&inheriting.at(second));
  _exit(3);
}

// The kernel refuses the wait that would close this cycle, and the C library then parks that thread.
void make_cycle_of_inheriting_mutexes(std::size_t size) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  sample::must(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT) == 0);
  for (pthread_mutex_t& mutex : inheriting) sample::must(pthread_mutex_init(&mutex, &attributes) == 0);
  static std::latch all_hold_one(static_cast<std::ptrdiff_t>(size));
  for (std::size_t i = 0; i < size; ++i) std::thread(take_two, i, (i + 1) % size, std::ref(all_hold_one)).detach();
  all_hold_one.wait();
}

std::mutex queue_lock;
std::condition_variable has_work;

// Two threads have been notified, and cannot take their mutex back.
void notify_and_keep_the_lock() {
  static int waiting = 0;
  for (int i = 0; i < 2; ++i) {
    std::thread([] {
      sample::name_thread("notified");
      std::unique_lock lock(queue_lock);
      ++waiting;
      while (true) has_work.wait(lock);
    }).detach();
  }
  // NOLINTNEXTLINE(bugprone-infinite-loop): other threads change it
  for (queue_lock.lock(); waiting < 2; queue_lock.lock()) queue_lock.unlock();
  // The lock is released just before the wait begins.
  std::this_thread::sleep_for(50ms);
  has_work.notify_all();
}

// Older kernel headers have neither of the next two calls.
void wait_for_any_futex(bool is_timed) {
  constexpr long futex_waitv = 449;
  static std::uint32_t word = 0;
  const std::array<std::uint64_t, 3> waiter{0, reinterpret_cast<std::uint64_t>(&word), 2 | FUTEX_PRIVATE_FLAG};
  timespec deadline{};
  clock_gettime(CLOCK_MONOTONIC, &deadline);
  deadline.tv_sec += 3600;
  syscall(futex_waitv, &waiter, 1, 0, is_timed ? &deadline : nullptr, CLOCK_MONOTONIC);
}

void wait_for_completion() {
  constexpr long io_uring_setup = 425, io_uring_enter = 426, get_events = 1, extended_argument = 8;
  std::array<std::uint64_t, 15> parameters{};
  const long ring = syscall(io_uring_setup, 1, &parameters);
  const timespec limit{.tv_sec = 3600};
  const std::array<std::uint64_t, 3> argument{0, 0, reinterpret_cast<std::uint64_t>(&limit)};
  syscall(io_uring_enter, ring, 0, 1, get_events | extended_argument, &argument, sizeof argument);
}

void lock_mutex_in_file(const char* path, bool is_first) {
  const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  sample::must(ftruncate(file, sizeof(pthread_mutex_t)) == 0);
  auto* mutex = static_cast<pthread_mutex_t*>(
      mmap(nullptr, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  if (is_first) pthread_mutex_init(mutex, &attributes);
  if (!is_first) sample::ready();
  pthread_mutex_lock(mutex);
}

// libc++ builds all of these on condition variables.
std::shared_mutex shared_table;
std::timed_mutex timed_table;
std::once_flag loaded;
std::latch holding(1);

int hold_on() {
  holding.count_down();
  std::this_thread::sleep_for(1h);
  return 0;
}

[[gnu::noinline]] void use(std::string_view what) {
  if (what == "once") {
    std::call_once(loaded, hold_on);
  } else if (what == "static") {
    [[maybe_unused]] static const int value = hold_on();
  } else if (what == "shared") {
    const std::lock_guard guard(shared_table);
    hold_on();
  } else {
    const std::lock_guard guard(timed_table);
    hold_on();
  }
}

void want_what_is_held(std::string_view what) {
  std::thread([=] {
    sample::name_thread("holder");
    use(what);
  }).detach();
  holding.wait();
  sample::ready();
  use(what);
}

void make_cycle_of_tables() {
  const std::lock_guard first(shared_table);
  std::thread([] {
    const std::lock_guard held(timed_table);
    holding.count_down();
    const std::lock_guard wanted(shared_table);
  }).detach();
  holding.wait();
  sample::ready();
  const std::lock_guard second(timed_table);
}

int main(int count, char** words) {
  const std::string_view variant = sample::begin(count, words);
  if (variant.starts_with("inherit")) make_cycle_of_inheriting_mutexes(variant.back() - '0');
  if (variant == "notified") notify_and_keep_the_lock();
  if (variant.ends_with("-file") && count > 2) lock_mutex_in_file(words[2], variant == "hold-file");
  if (variant == "once" || variant == "static" || variant == "shared" || variant == "timed") want_what_is_held(variant);
  if (variant == "cycle") make_cycle_of_tables();
  sample::ready();
  if (variant == "future") std::promise<void>().get_future().wait();
  if (variant == "atomic") std::atomic<int>(0).wait(0);
  if (variant.ends_with("waitv")) {
    wait_for_any_futex(variant == "timed-waitv");
  } else if (variant == "ring") {
    wait_for_completion();
  } else {
    pause();
  }
  return 3;
}
