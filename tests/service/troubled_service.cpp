// A service whose shutdown goes wrong in the way that its first argument names. The second is the budget in
// milliseconds. It says "ready", and waits for a signal.
#include <linux/capability.h>
#include <malloc.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <latch>
#include <map>
#include <poolstat/probes.hpp>
#include <poolstat/service.hpp>
#include <thread>

using namespace std::chrono_literals;

namespace {

using poolstat::Executor;
using poolstat::Lifecycle;

// Not through stdio, which some of the troubles lock.
void say(std::string_view line) { [[maybe_unused]] const ssize_t count = write(1, line.data(), line.size()); }

[[noreturn]] void hang() {
  for (;;) pause();
}

struct NoisyLocal {
  ~NoisyLocal() { say("main's locals destroyed\n"); }
};

struct StuckCache {
  ~StuckCache() { pause(); }
};

int serve(Lifecycle& app) {
  say("ready\n");
  return app.run_until_signal();
}

void post_and_await_start(Executor& pool, std::string_view name, void (*body)()) {
  const auto started = std::make_shared<std::latch>(1);
  pool.post(name, [started, body] {
    started->count_down();
    body();
  });
  started->wait();
}

int static_destructor(Lifecycle& app) {
  static const StuckCache cache;
  app.phase("nothing", [] {});
  return serve(app);
}

int deaf_task(Lifecycle& app) {
  const NoisyLocal local;
  Executor pool({.name = "orders", .core_threads = 1});
  post_and_await_start(pool, "deaf", hang);
  pool.post("behind", [] {});
  app.phase("drain", pool, {.drain = 50ms, .cancel = 50ms});
  app.phase("close database", [] { say("database closed\n"); });
  app.phase("flush log", [] { std::puts("log flushed"); }, {.always = true});
  return serve(app);
}

int slow_task(Lifecycle& app) {
  Executor pool({.name = "orders", .core_threads = 1});
  post_and_await_start(pool, "slow", [] { poolstat::this_task::sleep_for(1h); });
  app.phase("drain", pool, {.drain = 50ms, .cancel = 60s});
  app.phase("close database", [] { say("database closed\n"); });
  return serve(app);
}

int stuck_callback(Lifecycle& app) {
  app.phase("stop intake", hang, {.drain = 50ms});
  app.phase("close database", [] { say("database closed\n"); });
  return serve(app);
}

int leaked_hold(Lifecycle& app) {
  poolstat::HoldCounter requests("requests");
  const auto hold = requests.hold("GET /slow");
  app.phase("requests", requests, {.drain = 50ms, .cancel = 50ms});
  return serve(app);
}

int stuck_start(Lifecycle& /*app*/) {
  say("ready\n");
  hang();
}

// malloc_stats prints while it holds the arena's lock, and this stream never takes what it is given.
void hang_inside_malloc_and_stdio() {
  static std::latch inside(1);
  const auto never_write = [](void*, const char*, std::size_t) -> ssize_t {
    inside.count_down();
    hang();
  };
  FILE* stream = fopencookie(nullptr, "w", {.write = never_write});
  setvbuf(stream, nullptr, _IONBF, 0);
  flockfile(stdout);
  flockfile(stderr);
  stderr = stream;
  std::thread([] {
    inside.wait();
    say("locked\n");
    void* volatile block = std::malloc(100);
    std::free(block);
    say("malloc works\n");
  }).detach();
  malloc_stats();
}

int locked_libc(Lifecycle& app) {
  Executor pool({.name = "orders", .core_threads = 1});
  app.phase("drain", pool);
  static std::latch posted(1);
  pool.post("allocate", [] {
    posted.wait();
    hang_inside_malloc_and_stdio();
  });
  posted.count_down();
  return serve(app);
}

int size_limit(Lifecycle& app) {
  const rlimit limit{2000, 2000};
  setrlimit(RLIMIT_FSIZE, &limit);
  return slow_task(app);
}

int broken_stderr(Lifecycle& app) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return 99;
  dup2(ends[1], STDERR_FILENO);
  close(ends[0]);
  std::signal(SIGPIPE, SIG_DFL);
  return slow_task(app);
}

// A tiny file system that only this process and its children see.
bool mount_full_disk() {
  const std::string user = "0 " + std::to_string(getuid()) + " 1";
  const std::string group = "0 " + std::to_string(getgid()) + " 1";
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/uid_map") << user;
  std::ofstream("/proc/self/gid_map") << group;
  if (mkdir("reports", 0700) != 0 || mount("none", "reports", "tmpfs", 0, "size=4k") != 0) return false;
  std::ofstream("reports/filler") << std::string(65'536, 'x');
  return true;
}

// Root may write to any folder until it has given up its capabilities.
bool drop_capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> none{};
  return syscall(SYS_capset, &header, none.data()) == 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, int (*)(Lifecycle&)> troubles{{"static-destructor", static_destructor},
                                                                 {"deaf-task", deaf_task},
                                                                 {"slow-task", slow_task},
                                                                 {"stuck-callback", stuck_callback},
                                                                 {"leaked-hold", leaked_hold},
                                                                 {"stuck-start", stuck_start},
                                                                 {"locked-libc", locked_libc},
                                                                 {"size-limit", size_limit},
                                                                 {"full-disk", slow_task},
                                                                 {"broken-stderr", broken_stderr},
                                                                 {"no-capabilities", slow_task}};
  if (argc < 3 || !troubles.contains(argv[1])) return 2;
  if (argv[1] == std::string_view("full-disk") && !mount_full_disk()) {
    say("ready, but cannot mount\n");
    return 2;
  }
  if (argv[1] == std::string_view("no-capabilities") && !drop_capabilities()) return 2;
  std::ofstream("termination-log").flush();
  Lifecycle app({.budget = std::chrono::milliseconds(std::stoi(argv[2])),
                 .report_dir = argc > 3 ? argv[3] : "reports",
                 .report_time = 20s,
                 .termination_log = "termination-log"});
  return troubles.at(argv[1])(app);
}
