// Processes that are hard to look at.
//   churn       starts and joins threads as fast as it can
//   brief       does so for as many microseconds as the second argument says, and exits
//   names       has thread names that are meant to break parsers and terminals
//   private     is not dumpable
//   smashed     has threads whose stacks are overwritten
//   wordy       has 64 deep stacks, no two alike, of a function whose name takes 4 KiB
//   dead-page   has memory that blocks whoever reads it
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <fstream>
#include <latch>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "sample.hpp"

void churn(std::chrono::microseconds span) {
  sample::ready();
  for (const auto end = std::chrono::steady_clock::now() + span; std::chrono::steady_clock::now() < end;) {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (int i = 0; i < 8; ++i) threads.emplace_back([i] { std::this_thread::sleep_for(i * 100us); });
  }
  _exit(0);
}

void take_odd_names() {
  static std::latch named(4);
  for (const char* name : {"a) R 1 (b", "\x1b[31mred\a", "caf\xc3\xa9 \xff\xfe", "two\nlines"}) {
    std::thread([=] {
      sample::name_thread(name);
      named.count_down();
      pause();
    }).detach();
  }
  named.wait();
}

// The page that holds a poll set is taken away under the call, and whoever touches it waits for a server that never
// answers, as with a file server that is down.
void kill_a_page() {
  const auto size = static_cast<std::size_t>(getpagesize());
  auto* set = static_cast<pollfd*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  *set = {.fd = -1};
  std::atomic<pid_t> poller = 0;
  std::thread([&, set] {
    poller = gettid();
    ppoll(set, 1, nullptr, nullptr);
  }).detach();
  for (long call = 0; call != SYS_ppoll; std::this_thread::sleep_for(1ms)) {
    std::ifstream("/proc/self/task/" + std::to_string(poller) + "/syscall") >> call;
  }
  const int server = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC));
  uffdio_api version{.api = UFFD_API};
  uffdio_register range{.range = {reinterpret_cast<std::uintptr_t>(set), size}, .mode = UFFDIO_REGISTER_MODE_MISSING};
  sample::must(ioctl(server, UFFDIO_API, &version) == 0 && ioctl(server, UFFDIO_REGISTER, &range) == 0);
  sample::must(madvise(set, size, MADV_DONTNEED) == 0);
}

// Above the frame that waits there is noise, this function's own return address, or pointers that go round.
[[gnu::noinline]] void smash(unsigned int seed, std::span<std::uintptr_t> above) {
  std::mt19937_64 random(seed);
  const auto own_code = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
  for (std::uintptr_t& word : above) {
    const std::array<std::uintptr_t, 4> choices{own_code, random(), reinterpret_cast<std::uintptr_t>(&word),
                                                own_code + random() % 4096};
    word = choices.at(seed < choices.size() ? seed : random() % choices.size());
  }
  asm volatile("" : : "r"(above.data()) : "memory");
  static std::latch smashed(32);
  smashed.count_down();
  if (seed == 0) {
    smashed.wait();
    sample::ready();
  }
  while (true) pause();
}

[[gnu::noinline]] void smash_from_here(unsigned int seed, std::uintptr_t* top) {
  std::uintptr_t here = 0;
  std::uintptr_t* volatile start = &here;
  smash(seed, {start, top});
  asm volatile("");
}

[[noreturn]] void smash_stacks() {
  for (unsigned int seed = 0; seed < 32; ++seed) {
    std::thread([seed] {
      std::array<std::uintptr_t, 16384> room{};
      smash_from_here(seed, room.data() + room.size());
    }).detach();
  }
  while (true) pause();
}

template <class Part>
using Twice = std::pair<Part, Part>;

template <class Name>
[[gnu::noinline]] void sink(int levels, std::latch& arrived) {
  if (levels > 0) {
    sink<Name>(levels - 1, arrived);
  } else {
    arrived.count_down();
    pause();
  }
  asm volatile("");
}

void fill_stacks() {
  static std::latch arrived(64);
  using Name = Twice<Twice<Twice<Twice<Twice<Twice<Twice<Twice<int>>>>>>>>;
  for (int levels = 900; levels < 964; ++levels) std::thread([levels] { sink<Name>(levels, arrived); }).detach();
  arrived.wait();
}

int main(int count, char** words) {
  const std::string_view mode = sample::begin(count, words);
  if (mode == "churn") churn(10min);
  if (mode == "brief") churn(std::chrono::microseconds(std::strtol(words[2], nullptr, 10)));
  if (mode == "names") take_odd_names();
  if (mode == "smashed") smash_stacks();
  if (mode == "wordy") fill_stacks();
  if (mode == "private") prctl(PR_SET_DUMPABLE, 0);
  if (mode == "dead-page") kill_a_page();
  sample::ready();
  pause();
}
