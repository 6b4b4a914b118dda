// Whatever the system withholds, tasks run or are clearly refused, and the record stays within bounds.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <poolstat/probes.hpp>
#include <sstream>
#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;

// With more threads than the record's first piece has room for.
bool works_as_usual() {
  Executor pool({.name = "usual", .core_threads = 12});
  Mutex mutex("usual");
  int ran = 0;
  for (int i = 0; i < 100; ++i) {
    pool.post([&] {
      const Lock lock(mutex);
      ++ran;
    });
  }
  pool.post_after(1ms, nothing);
  return pool.submit([] { return 42; }).get() == 42 && pool.close().terminated && ran == 100 &&
         pool.ledger().succeeded == 102 && adds_up(pool.ledger());
}

bool forbid(unsigned int call) {
  std::array<sock_filter, 4> program{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{program.size(), program.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

std::uintmax_t record_bytes() { return fs::file_size(record_path(getpid())); }

TEST_CASE("with no threads a task is refused, or runs on its caller") {
  Executor pool({.core_threads = 2});
  {
    const NoThreads none;
    CHECK(rejection_of([&] { pool.post(nothing); }) == RejectReason::no_thread);
    CHECK(rejection_of([&] { pool.post_after(1ms, nothing); }) == RejectReason::no_thread);
    pool.set_rejection_policy(RejectionPolicy::caller_runs());
    CHECK(pool.submit(gettid).get() == gettid());
  }
  CHECK(pool.submit(gettid).get() != gettid());
  CHECK(pool.thread_start_failures() == 3);
}

TEST_CASE("tasks run with no descriptors") {
  const ScopedFolder folder;
  const bool has_folder = GENERATE(false, true);
  Fork child([&] {
    if (has_folder) setenv("POOLSTAT_DIR", folder.path().c_str(), 1);
    const rlimit none{0, 0};
    return setrlimit(RLIMIT_NOFILE, &none) == 0 && works_as_usual();
  });
  CHECK(child.wait() == 0);
  CHECK(fs::is_empty(folder.path()));
}

TEST_CASE("tasks run with no memfd") {
  Fork child([] { return forbid(SYS_memfd_create) && works_as_usual() && record_path(getpid()).empty(); });
  CHECK(child.wait() == 0);
}

TEST_CASE("tasks run in a program that closes every descriptor") {
  Fork child([] {
    Executor early({.core_threads = 1});
    early.submit(nothing).get();
    closefrom(0);
    return works_as_usual() && early.submit([] { return true; }).get();
  });
  CHECK(child.wait() == 0);
}

TEST_CASE("a record is private, and is not written through a symlink that waits under its name") {
  const ScopedFolder folder;
  write_file(folder / "precious", "intact");
  Fork child([&] {
    const std::string stat = read_file("/proc/self/stat");
    std::istringstream fields(stat.substr(stat.rfind(')') + 2));
    std::string start;
    for (int field = 3; field <= 22; ++field) fields >> start;
    const std::string stem = folder / (std::to_string(getpid()) + "-" + start);
    fs::create_symlink(folder / "precious", stem + "-1.poolstat");
    fs::create_symlink(folder / "absent", stem + "-2.poolstat");
    setenv("POOLSTAT_DIR", folder.path().c_str(), 1);
    return works_as_usual() &&
           fs::status(stem + "-3.poolstat").permissions() == (fs::perms::owner_read | fs::perms::owner_write);
  });
  CHECK(child.wait() == 0);
  CHECK(read_file(folder / "precious") == "intact");
  CHECK_FALSE(fs::exists(folder / "absent"));
}

TEST_CASE("100000 short-lived threads leave the record at its size") {
  Executor pool({.name = "fed", .core_threads = 1});
  Mutex mutex("passing");
  const auto come_and_go = [&](int count) {
    for (int started = 0; started < count; started += 50) {
      std::array<std::jthread, 50> threads;
      for (std::jthread& thread : threads) {
        thread = std::jthread([&] {
          const Lock lock(mutex);
          pool.post(nothing);
        });
      }
    }
  };
  come_and_go(100'000);
  drain(pool);
  CHECK(pool.ledger().succeeded == 100'000);
  CHECK(Onlooker().pool("fed").ledger.balanced);
  CHECK(record_bytes() <= 4U << 20U);  // 52 threads at once
}

TEST_CASE("1000 pools at once are all recorded, and the next 1000 take their place") {
  const auto use = [] {
    std::deque<Executor> pools;
    for (int i = 0; i < 1000; ++i)
      pools.emplace_back(ExecutorOptions{.name = "pool-" + std::to_string(i), .core_threads = 1}).submit(nothing).get();
    const record::Contents contents = Onlooker().read();
    CHECK(contents.unknowns.empty());
    CHECK(std::ranges::count_if(contents.pools, [](const record::Pool& pool) {
            return pool.ledger.balanced && pool.ledger.succeeded == 1;
          }) == 1000);
    return record_bytes();
  };
  const std::uintmax_t bytes = use();
  CHECK(bytes <= 64U << 20U);
  CHECK(use() == bytes);
}

}  // namespace
}  // namespace poolstat::test
