// Targets on other libraries and in other surroundings than the tool's own, and some that it can read only in part.
#include <unistd.h>

#include <sstream>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

using model::FindingId;
using model::WaitKind;

TEST_CASE("each kind of wait is decoded in musl, with the owners that it records") {
  const std::string build = GENERATE("musl", "musl_static", "musl_stripped");
  Child target({{target_path(build)}});
  target.settle();
  const Verdict verdict = ask_tool({"stacks", target.id()});
  INFO(verdict.text);
  const std::vector<std::tuple<std::string, WaitKind, model::Pid>> expected{
      {"mutex", WaitKind::mutex, 0},
      {"recursive", WaitKind::mutex, target.pid()},
      {"join", WaitKind::join, target.thread_named("mutex")},
      {"reader", WaitKind::rwlock, 0},
      {"writer", WaitKind::rwlock, 0},
      {"stdio", WaitKind::stdio_lock, target.pid()},
      {"semaphore", WaitKind::semaphore, 0},
      {"condition", WaitKind::condition, 0},
      {"handler", WaitKind::semaphore, 0}};
  for (const auto& [name, kind, owner] : expected) {
    INFO(name);
    const model::Thread& thread = thread_in(verdict, name);
    CHECK(thread.wait.kind == kind);
    CHECK(thread.wait.owner.value_or(model::Owner{}).tid == owner);
    const model::Stack& stack = stack_of(verdict, thread);
    CHECK((stack.complete && stack.recovered));
    Words own = name == "handler" ? Words{"on_signal", "wait_as_named"} : Words{"wait_as_named"};
    if (build == "musl_stripped") own.assign(own.size(), "");
    CHECK(own_functions(stack) == own);
  }
  CHECK(thread_in(verdict, "writer").wait.readers == 1);
  if (build != "musl_stripped") CHECK(thread_in(verdict, "condition").wait.name == "never_signalled");
}

TEST_CASE("on musl, a join leads to the thread that reads the process's own pipe") {
  const std::string build = GENERATE("musl", "musl_static", "musl_stripped");
  Child target({{target_path(build), "pipe"}});
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "100ms"});
  INFO(verdict.text);
  REQUIRE(verdict.findings.size() == 1);
  CHECK(verdict.findings[0].id == FindingId::blocked_in_io);
  CHECK(verdict.findings[0].root_tid == thread_in(verdict, target.pid()).wait.owner.value().tid);
  CHECK(contains(verdict.summary, "read_jobs") == (build != "musl_stripped"));
}

TEST_CASE("on musl, a deadlock in an exit handler is seen through a mutex that records its owner") {
  const std::string build = GENERATE("musl", "musl_static", "musl_stripped");
  Child target({{target_path(build), "recursive"}});
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--window", "100ms"});
  INFO(verdict.text);
  CHECK(verdict.findings.at(0).id == FindingId::deadlock);
  CHECK(stack_of(verdict, thread_in(verdict, target.pid())).complete);
  if (build != "musl_stripped") CHECK(verdict.findings[0].contexts == std::vector{model::Context::exit_handlers});
}

TEST_CASE("a wait for musl's plain mutex, which records no owner, is never ok") {
  Child target({{target_path(GENERATE("musl", "musl_stripped"))}});
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--window", "100ms"});
  INFO(verdict.text);
  CHECK(verdict.status == model::Status::unknown);
  CHECK(contains(verdict.summary, "A deadlock cannot be ruled out"));
}

Launch built_with_libcxx(const std::string& variant) { return {{target_path("other_waits_libcxx"), variant}}; }

TEST_CASE("what libc++ builds on a condition variable is known for what it is") {
  const auto [variant, kind] = GENERATE(table<std::string, WaitKind>({{"future", WaitKind::future},
                                                                      {"once", WaitKind::call_once},
                                                                      {"static", WaitKind::static_initialiser},
                                                                      {"shared", WaitKind::rwlock},
                                                                      {"timed", WaitKind::mutex}}));
  Child target(built_with_libcxx(variant));
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "100ms"});
  INFO(verdict.text);
  CHECK(thread_in(verdict, target.pid()).wait.kind == kind);
  const model::Finding& finding = verdict.findings.at(0);
  CHECK(finding.id == (kind == WaitKind::future ? FindingId::never_woken : FindingId::lock_blocks_exit));
  CHECK_FALSE(contains(finding.advice, "notify"));
  if (kind != WaitKind::future) CHECK(finding.root_tid == target.thread_named("holder"));
}

TEST_CASE("a cycle of libc++'s shared and timed mutexes is not ok") {
  Child target(built_with_libcxx("cycle"));
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--window", "100ms"});
  INFO(verdict.text);
  CHECK(verdict.status != model::Status::ok);
  CHECK(contains(verdict.summary, "eadlock"));
}

TEST_CASE("libc++'s wait on an atomic has no time limit, though it wakes in rounds") {
  Child target(built_with_libcxx("atomic"));
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "100ms"});
  INFO(verdict.text);
  CHECK(verdict.findings.at(0).id == FindingId::never_woken);
  CHECK_FALSE(contains(verdict.text, "for at most 2"));
}

// A new cgroup that holds one process, frozen. It is made below the given one, which needs root.
class FrozenCgroup {
 public:
  FrozenCgroup(const std::filesystem::path& parent, const Child& target)
      : folder_(parent / ("poolstat-test-" + target.id())), pid_(target.id()) {
    std::filesystem::create_directory(folder_);
    write_file(folder_ / "cgroup.procs", pid_);
    set_frozen(true);
  }
  FrozenCgroup(const FrozenCgroup&) = delete;
  FrozenCgroup& operator=(const FrozenCgroup&) = delete;
  ~FrozenCgroup() {
    set_frozen(false);
    write_file(folder_.parent_path() / "cgroup.procs", pid_);
    rmdir(folder_.c_str());
  }

  [[nodiscard]] bool has_frozen() const {
    return is_old() ? contains(read_file(folder_ / "freezer.state"), "FROZEN")
                    : contains(read_file(folder_ / "cgroup.events"), "frozen 1");
  }

 private:
  [[nodiscard]] bool is_old() const { return std::filesystem::exists(folder_ / "freezer.state"); }
  void set_frozen(bool frozen) const {
    if (is_old()) return write_file(folder_ / "freezer.state", frozen ? "FROZEN" : "THAWED");
    write_file(folder_ / "cgroup.freeze", frozen ? "1" : "0");
  }

  std::filesystem::path folder_;
  std::string pid_;
};

TEST_CASE("a process in a frozen cgroup is said to be frozen, with each freezer that the system has") {
  // The test's own cgroups, so that the target stays within whatever limits those have.
  constexpr const char* list_own_cgroups = R"sh(
    for mount in $(findmnt -n -o TARGET -t cgroup2); do echo "$mount$(sed -n 's/^0:://p' /proc/self/cgroup)"; done
    for mount in $(findmnt -n -o TARGET -O freezer); do echo "$mount$(sed -n 's/.*:freezer://p' /proc/self/cgroup)"; done)sh";
  std::istringstream mounts(run({{"sh", "-c", list_own_cgroups}}).output);
  int freezers = 0;
  for (std::string mount; mounts >> mount; ++freezers) {
    Child target({{target_path("musl"), "pipe"}});
    target.settle();
    const FrozenCgroup cgroup(mount, target);
    wait_until([&] { return cgroup.has_frozen(); }, "the freezer");
    const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "100ms"});
    INFO(mount << "\n" << verdict.text);
    CHECK(verdict.findings.at(0).id == FindingId::process_stopped);
    CHECK(contains(verdict.summary, "frozen"));
    CHECK(contains(ask_tool({target.id(), "--window", "100ms"}).findings.at(0).summary, "frozen"));
  }
  CHECK(freezers > 0);
}

// Runs the shell's script with mounts of its own. $0 is the tool.
Result run_with_own_mounts(const std::string& script) {
  return run({{"unshare", "--mount", "sh", "-ec", script, tool_path()}});
}

TEST_CASE("a kernel that does not show system calls gives unknown, and the reason") {
  Child target({{target_path("other_waits")}});
  target.settle();
  const std::string thread = "/proc/" + target.id() + "/task/" + target.id();
  const Result result = run_with_own_mounts("mkdir copy; for file in stat status; do cat " + thread +
                                            "/$file >copy/$file; done; mount --bind copy " + thread + "; \"$0\" " +
                                            target.id() + " --exiting --window 100ms");
  INFO(result.output << result.errors);
  CHECK(result.status == 3);
  CHECK(contains(result.output + result.errors, "gVisor"));
}

TEST_CASE("a shared mutex that is held in another container has no dead owner, and is not its waiter's own") {
  const ScopedFolder shared;
  const std::string program = target_path("other_waits"), file = shared / "mutex";
  const Words container{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"};
  const auto in_container = [&](const Words& command) {
    Launch launch{container};
    launch.command.insert(launch.command.end(), command.begin(), command.end());
    return launch;
  };
  // The holder's id is either the waiter's own, 1, or one that the waiter's container does not have.
  const std::string before = GENERATE("exec", "for i in $(seq 99); do /bin/true; done;");
  Child holder(in_container({"sh", "-c", before + R"( "$0" hold-file "$1"; exit)", program, file}));
  holder.settle();
  Child waiter(in_container({program, "want-file", file}));
  waiter.settle();
  const std::string pid = std::to_string(waiter.family().back());

  const Result inside = run({{"nsenter", "--target", pid, "--pid", "--mount", tool_path(), "1", "--window", "100ms"}});
  INFO(inside.output << inside.errors);
  CHECK(inside.status == 3);
  CHECK(contains(inside.output, "A deadlock cannot be ruled out"));

  const Verdict outside = ask_tool({"stacks", pid});
  const auto owner = outside.threads.at(0).wait.owner;
  CHECK(owner.value_or(model::Owner{}).tid == (before == "exec" ? 0 : holder.family().back()));
}

TEST_CASE("debug information that is compressed with zstd gives lines, or a word on why not") {
  const ScopedFolder folder;
  REQUIRE(run({{"objcopy", "--compress-debug-sections=zstd", target_path("other_waits"), folder / "program"}}).status ==
          0);
  Child target({{folder / "program"}});
  target.settle();
  const Verdict verdict = ask_tool({"stacks", target.id(), "--all"});
  INFO(verdict.text);
  CHECK(contains(verdict.text, "other_waits.cpp:") != contains(lines_of(verdict.unknowns), "zstd"));
}

TEST_CASE("Rust's names are demangled without debug information, in both schemes") {
  const ScopedFolder folder;
  Words command{"rustc", "--edition",        "2021",
                "-o",    folder / "program", source_path("tests/runtimes/rust/condvar_not_notified.rs")};
  if (GENERATE(false, true)) command.emplace_back("-Csymbol-mangling-version=v0");
  REQUIRE(run({command}).status == 0);
  Child target({{folder / "program"}});
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "100ms"});
  INFO(verdict.text);
  CHECK(contains(verdict.summary, "condvar_not_notified::main"));
  for (const model::Stack& stack : verdict.stacks) {
    for (const model::Frame& frame : stack.frames)
      CHECK_FALSE((frame.function.starts_with("_R") || contains(frame.function, "$LT$")));
  }
}

TEST_CASE("a 32-bit program gets the states of its threads, and a word on the rest") {
  Child target({{target_path("i386")}});
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "50ms"});
  CHECK(verdict.exit_status == 3);
  CHECK(contains(verdict.summary, "32-bit"));
  CHECK(verdict.threads.at(0).state == model::ThreadState::sleeping);
  CHECK(contains(run_tool({"report", target_path("i386")}).errors, "not a core"));
}

TEST_CASE("a full POOLSTAT_DIR costs only the file") {
  const ScopedFolder folder;
  Child target({{"unshare", "--map-root-user", "--mount", "sh", "-c",
                 R"(mount -t tmpfs -o size=64k none "$POOLSTAT_DIR" && exec "$0")", sample_path("shutdown_order")},
                {"POOLSTAT_DIR=" + folder.path().string()}});
  target.settle();
  const Verdict verdict = ask_tool({"check", target.id()});
  CHECK(verdict.pools.size() == 2);
  CHECK(contains(verdict.unknowns.at(0), "No space left on device"));
  CHECK(std::filesystem::is_empty("/proc/" + target.id() + "/root" + folder.path().string()));
}

}  // namespace
}  // namespace poolstat::test
