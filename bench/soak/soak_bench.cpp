// Ten minutes of pools, threads and tasks coming and going, with the tool attaching throughout.
#include <sys/prctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <poolstat/probes.hpp>
#include <thread>

#include "support/child.hpp"

namespace {

using namespace poolstat;
using namespace poolstat::test;
using namespace std::chrono_literals;

[[noreturn]] void be_target() {
  alarm(900);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  const Hooks quiet{.on_error = [](const TaskInfo&, const std::exception_ptr&) {}};
  Executor lasting({.name = "lasting", .core_threads = 2, .hooks = quiet});
  Mutex mutex("shared");
  HoldCounter requests("requests");
  lasting.post_at_fixed_rate(5ms, "tick", [] {});
  std::puts("ready");
  std::fflush(stdout);
  for (std::uint64_t round = 0;; ++round) {
    Executor passing({.name = "passing-" + std::to_string(round), .core_threads = 3});
    for (int index = 0; index < 200; ++index) {
      passing.post("request-" + std::to_string(round), [&, hold = requests.hold("/path")] { const Lock lock(mutex); });
    }
    const std::jthread visitor([&] { lasting.post([] { throw std::runtime_error("expected"); }); });
    lasting.post_after(1h, "never", [] {}).cancel();
    lasting.submit({.name = "stopped", .run_limit = 1h}, [] { this_task::sleep_for(1h); }).cancel();
    lasting.submit([] { std::this_thread::sleep_for(2ms); }).get();
    if (round % 2 == 0) passing.shutdown_now().dismiss();
  }
}

std::uintmax_t record_bytes(const ScopedFolder& folder) {
  return std::filesystem::directory_iterator(folder.path())->file_size();
}

long status_of(const Child& target, const std::string& key) {
  const std::string status = read_file("/proc/" + target.id() + "/status");
  return std::stol(status.substr(status.find(key) + key.size()));
}

}  // namespace

int main(int count, char** /*words*/) try {
  if (count > 1) be_target();
  const ScopedFolder folder;
  Child target(
      {{std::filesystem::read_symlink("/proc/self/exe"), "target"}, {"POOLSTAT_DIR=" + folder.path().string()}});
  target.wait_for_output("ready");
  const std::vector<Words> commands{
      {TOOL, target.id()}, {TOOL, "stacks", target.id()}, {TOOL, "check", target.id()}, {TOOL, "events", target.id()}};
  int looks = 0, alarms = 0, undecided = 0;
  for (int minute = 1; minute <= 10; ++minute) {
    for (const auto end = std::chrono::steady_clock::now() + 1min; std::chrono::steady_clock::now() < end; ++looks) {
      const Result result = run({commands[looks % commands.size()]});
      if (result.status == 3) ++undecided;
      if (result.status != 0 && result.status != 3 && ++alarms <= 3)
        std::printf("%s%s", result.output.c_str(), result.errors.c_str());
    }
    std::printf("minute %2d: %6ld KiB of heap and stacks, record %5ju KiB; %d looks, %d alarms, %d undecided\n", minute,
                status_of(target, "RssAnon:"), record_bytes(folder) / 1024, looks, alarms, undecided);
    std::fflush(stdout);
  }
  std::printf("%s", run({{TOOL, "check", target.id()}}).output.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
