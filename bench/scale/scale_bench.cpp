// The tool's time and memory at a usual size and at ten times that. A ratio of at most 10 is linear.
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>
#include <poolstat/executor.hpp>

#include "support/child.hpp"
#include "support/made_up.hpp"

namespace {

using namespace poolstat::test;

struct Cost {
  double seconds = 1e9, mebibytes = 0;
};

// The best of five. It starts through time(1), or its peak memory would begin at this program's.
Cost cost_of(const Words& arguments) {
  Cost cost;
  for (int round = 0; round < 5; ++round) {
    Words command{"time", "--format=\npeak %M", TOOL};
    command.insert(command.end(), arguments.begin(), arguments.end());
    const auto start = std::chrono::steady_clock::now();
    const Result result = run({command});
    const std::chrono::duration<double> span = std::chrono::steady_clock::now() - start;
    if (result.output.empty()) throw std::runtime_error(result.errors);
    cost = {std::min(cost.seconds, span.count()),
            std::stod(result.errors.substr(result.errors.rfind("peak ") + 5)) / 1024};
  }
  return cost;
}

Cost cost_of_file(const std::string& contents) {
  const ScopedFolder folder;
  write_file(folder / "file", contents);
  return cost_of({"report", folder / "file", "--all"});
}

Cost cost_of_process(const std::string& command, std::size_t pools, std::size_t threads, std::size_t frames) {
  Child target({{std::filesystem::read_symlink("/proc/self/exe"), std::to_string(pools), std::to_string(threads),
                 std::to_string(frames)}});
  target.settle();
  return cost_of(command.empty() ? Words{target.id(), "--exiting", "--window", "1ms"} : Words{command, target.id()});
}

void compare(const char* what, std::size_t size, const std::function<Cost(std::size_t)>& measure) {
  const Cost usual = measure(size);
  const Cost large = measure(10 * size);
  std::printf("%-42s %6zu  %6.3f s %5.0f MiB   x10: %6.3f s %5.0f MiB   %5.1fx time %5.1fx memory\n", what, size,
              usual.seconds, usual.mebibytes, large.seconds, large.mebibytes, large.seconds / usual.seconds,
              large.mebibytes / usual.mebibytes);
}

[[gnu::noinline]] void descend(std::size_t frames) {
  if (frames > 0) descend(frames - 1);
  if (frames == 0) poolstat::this_task::sleep_for(std::chrono::minutes(10));
  asm volatile("");  // keeps the call from becoming a jump
}

[[noreturn]] void be_target(std::size_t pools, std::size_t threads, std::size_t frames) {
  alarm(600);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  std::deque<poolstat::Executor> all;
  for (std::size_t index = 0; index < pools; ++index) {
    poolstat::Executor& pool =
        all.emplace_back(poolstat::ExecutorOptions{.name = std::to_string(index), .core_threads = threads});
    for (std::size_t thread = 0; thread < threads; ++thread) pool.post([frames] { descend(frames); });
  }
  std::puts("ready");
  std::fflush(stdout);
  all.clear();
  _exit(0);
}

}  // namespace

int main(int count, char** words) try {
  if (count == 4) be_target(std::stoul(words[1]), std::stoul(words[2]), std::stoul(words[3]));
  compare("Verdict, threads in one pool", 500, [](std::size_t size) { return cost_of_process("", 1, size, 20); });
  compare("Verdict, pools", 100, [](std::size_t size) { return cost_of_process("", size, 1, 20); });
  compare("Stacks, frames on each of 100 threads", 100,
          [](std::size_t size) { return cost_of_process("stacks", 1, 100, size); });
  compare("Ledger, threads in the record", 500, [](std::size_t size) { return cost_of_process("check", 1, size, 0); });
  compare("Core, threads", 10'000, [](std::size_t size) { return cost_of_file(made_up_core(size)); });
  compare("Report, threads with 20 frames each", 1000,
          [](std::size_t size) { return cost_of_file(made_up_report(size, 20)); });
  compare("Report, bytes in each of 100 names", 10'000, [](std::size_t size) {
    return cost_of_file(made_up_report(5, 20, std::string(size / 2, '<') + std::string(size / 2, '>')));
  });
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
