#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <random>
#include <set>

#include "capture/known_stacks.hpp"

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;

// The frames as a stripped program can give them.
std::vector<std::uint64_t> offsets_of(const Verdict& verdict, const std::string& thread) {
  std::vector<std::uint64_t> offsets;
  for (const model::Frame& frame : stack_of(verdict, thread_in(verdict, thread)).frames) {
    if (!frame.inlined) offsets.push_back(frame.offset);
  }
  return offsets;
}

Verdict stacks_of(const Launch& launch, const Words& options = {}) {
  Child target(launch);
  target.settle();
  Words arguments{"stacks", target.id()};
  arguments.insert(arguments.end(), options.begin(), options.end());
  return ask_tool(arguments);
}

TEST_CASE("stacks are right however the program was built") {
  const std::string build = GENERATE("", "_unoptimised", "_frame_pointers", "_hardened", "_split_dwarf", "_static");
  INFO(build);
  const Verdict verdict = stacks_of({{target_path("deep_stacks" + build)}});
  check_known_stacks(verdict);
#ifdef __x86_64__  // On arm64 the C library's own frames have saved the frame pointer.
  CHECK(stack_of(verdict, thread_in(verdict, "alloca")).recovered);
#endif
  if (build.empty()) CHECK_FALSE(stack_of(verdict, thread_in(verdict, "deep")).recovered);
}

TEST_CASE("stacks are right without libc's debug package") {
  const NamelessLibc libc;
  const Verdict verdict = stacks_of(libc.launch({target_path("deep_stacks_frame_pointers")}));
  check_known_stacks(verdict);
  CHECK(stack_of(verdict, thread_in(verdict, "deep")).frames.front().file.empty());
}

TEST_CASE("a stripped program gives offsets and a build id, and --debug-dir gives names") {
  const Verdict whole = stacks_of({{target_path("deep_stacks")}});
  const Verdict stripped = stacks_of({{target_path("deep_stacks_stripped")}});
  CHECK(offsets_of(stripped, "deep") == offsets_of(whole, "deep"));
  const auto& frames = stack_of(stripped, thread_in(stripped, "deep")).frames;
  const auto own = std::ranges::find_if(frames, &model::Frame::application);
  REQUIRE(own != frames.end());
  CHECK(own->function.empty());
  CHECK(own->build_id.size() == 40);

  check_known_stacks(stacks_of({{target_path("deep_stacks_stripped")}}, {"--debug-dir", target_path("debug")}));
  check_known_stacks(stacks_of({{target_path("deep_stacks_no_id_stripped")}}, {"--debug-dir", target_path("debug")}));

  const ScopedFolder by_id;
  const fs::path file = by_id / (".build-id/" + own->build_id.substr(0, 2) + "/" + own->build_id.substr(2) + ".debug");
  fs::create_directories(file.parent_path());
  fs::copy(target_path("debug/deep_stacks.debug"), file);
  check_known_stacks(stacks_of({{target_path("deep_stacks_stripped")}}, {"--debug-dir", by_id.path()}));
}

TEST_CASE("the debug file of another build is not used, nor is a FIFO in its place") {
  const std::string name = GENERATE("deep_stacks", "deep_stacks_no_id");
  const ScopedFolder wrong;
  fs::copy(target_path("deep_stacks_unoptimised"), wrong / (name + ".debug"));
  REQUIRE(run({{"mkfifo", wrong / (name + "_stripped.debug")}}).status == 0);
  const Verdict verdict = stacks_of({{target_path(name + "_stripped")}}, {"--debug-dir", wrong.path()});
  CHECK(functions_of(verdict, "deep") == Words(22, ""));
}

TEST_CASE("a program that was replaced or deleted on disk keeps its own names") {
  const bool replaced = GENERATE(true, false);
  const bool unprivileged = GENERATE(true, false);
  const ScopedFolder deploy;
  fs::copy(target_path("deep_stacks"), deploy / "service");
  Child target({.command = {deploy / "service"}, .unprivileged = unprivileged});
  target.settle();
  fs::remove(deploy / "service");
  if (replaced) fs::copy(target_path("deep_stacks_unoptimised"), deploy / "service");
  check_known_stacks(ask_tool({"stacks", target.id()}, unprivileged));
}

TEST_CASE("a library that is gone from disk gives its exported names, and the report says so") {
  std::optional<NamelessLibc> libc(std::in_place);
  Launch launch = libc->launch({target_path("deep_stacks")});
  launch.unprivileged = true;
  Child target(launch);
  target.settle();
  libc.reset();
  const Verdict verdict = ask_tool({"stacks", target.id()}, true);
  check_known_stacks(verdict);
  CHECK(thread_in(verdict, "deep").wait.owner == model::Owner{target.pid(), target.pid()});
  CHECK(contains(verdict.text, "pthread_mutex_lock"));
  CHECK(contains(verdict.text, "libc.so.6 is gone"));
}

TEST_CASE("template noise is folded in text and kept in JSON") {
  const Verdict verdict = stacks_of({{target_path("deep_stacks")}});
  const auto& frames = stack_of(verdict, thread_in(verdict, "template")).frames;
  CHECK(std::ranges::any_of(
      frames, [](const model::Frame& frame) { return contains(frame.function, "look_up<std::map<std::"); }));
  CHECK(contains(verdict.text, "look_up<> "));
  CHECK_FALSE(contains(verdict.text, "basic_string"));
}

TEST_CASE("a stack past the limit is cut, and the report says so") {
  const Verdict verdict = stacks_of({{target_path("deep_stacks_unoptimised")}});
  CHECK(offsets_of(verdict, "endless").size() == 1024);
  CHECK(contains(verdict.text, "was cut at 1024 frames"));
}

TEST_CASE("identical stacks are grouped") {
  const Verdict verdict = stacks_of({{target_path("deep_stacks"), "200"}});
  CHECK(verdict.threads.size() == 201);
  CHECK(verdict.stacks.size() == 2);
  CHECK(contains(verdict.text, "200 threads: deep ("));
  CHECK(verdict.threads.front().tid == verdict.pid);  // it holds the lock that they all want
}

TEST_CASE("a thread's id does for its process's") {
  Child target({{target_path("deep_stacks")}});
  target.settle();
  const Verdict verdict = ask_tool({"stacks", std::to_string(target.thread_named("alloca"))});
  CHECK(verdict.pid == target.pid());
  check_known_stacks(verdict);
}

TEST_CASE("a process whose main thread has ended gives its other stacks") {
  Child target({{sample_path("main_thread_ended")}});
  target.settle();
  const Verdict verdict = ask_tool({"stacks", target.id()});
  CHECK(thread_in(verdict, target.pid()).state == model::ThreadState::ended);
  CHECK(functions_of(verdict, "metrics") == Words{"report_metrics"});
}

TEST_CASE("a running thread is stopped for its stack, unless that is forbidden") {
  Child target({{sample_path("spin_on_flag")}});
  target.settle(1);
  const Verdict stopped = ask_tool({"stacks", target.id()});
  CHECK(stopped.threads_stopped == 1);
  CHECK(functions_of(stopped, "matcher") == Words{"match_orders"});

  const Verdict untouched = ask_tool({"stacks", target.id(), "--no-stop"});
  CHECK(untouched.threads_stopped == 0);
  CHECK_FALSE(thread_in(untouched, "matcher").stack);
  CHECK(contains(untouched.text, "no thread may be stopped"));
}

TEST_CASE("a process that is already traced gives the stacks of its blocked threads") {
  Child target({{sample_path("spin_on_flag")}});
  target.settle(1);
  const pid_t spinner = target.thread_named("matcher");
  for (const pid_t tid : {target.pid(), spinner}) REQUIRE(ptrace(PTRACE_SEIZE, tid, nullptr, 0L) == 0);

  const Verdict running = ask_tool({"stacks", target.id()});
  CHECK(own_functions(stack_of(running, thread_in(running, target.pid()))) == Words{"main"});
  CHECK(contains(running.text, "another tracer has it"));

  ptrace(PTRACE_INTERRUPT, spinner, nullptr, 0L);
  waitpid(spinner, nullptr, __WALL);
  const Verdict held = ask_tool({target.id(), "--exiting", "--window", "100ms"});
  CHECK(functions_of(held, "matcher") == Words{"match_orders"});
  CHECK(held.findings.at(0).id == model::FindingId::process_stopped);
  CHECK(contains(held.summary, "tracer, process " + std::to_string(getpid())));
  ptrace(PTRACE_DETACH, spinner, nullptr, 0L);
}

TEST_CASE("threads may come and go during the look") {
  const NamelessLibc libc;
  Child target(libc.launch({target_path("awkward"), "churn"}));
  target.wait_for_output("ready");
  std::set<model::Pid> seen;
  for (int look = 0; look < 40; ++look) {
    const Verdict verdict = ask_tool({target.id(), "--window", "1ms"});
    INFO(verdict.text);
    CHECK(verdict.exit_status == 0);
    CHECK(verdict.findings.empty());
    for (const model::Thread& thread : verdict.threads) seen.insert(thread.tid);
  }
  CHECK(seen.contains(target.pid()));
  CHECK_FALSE(target.has_ended());
}

TEST_CASE("a process may exit during the look") {
  const NamelessLibc libc;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (int look = 0; look < 60; ++look) {
    Child target(libc.launch({target_path("awkward"), "brief", std::to_string(random() % 30'000)}));
    target.wait_for_output("ready");
    const Result result =
        run_tool(look % 2 == 0 ? Words{"stacks", target.id()} : Words{target.id(), "--window", "10ms"});
    INFO(result.output << result.errors);
    CHECK((result.status == 0 || (result.status == 3 && contains(result.output + result.errors, "ended"))));
    CHECK(target.wait() == 0);
  }

  Child leaving({{sample_path("healthy_service")}});
  leaving.settle();
  Child tool({{tool_path(), leaving.id(), "--window", "10m"}});
  wait_until([&] { return threads_of(tool.pid()).size() > 1; }, "the look to begin");
  kill(leaving.pid(), SIGTERM);
  CHECK(tool.wait() == 0);
  CHECK(contains(tool.output(), "OK  The process ended while it was being watched."));
}

TEST_CASE("a thread in uninterruptible sleep gives its stack") {
  Child target({{sample_path("spawn_stuck")}});
  target.settle();
  const Verdict verdict = ask_tool({"stacks", target.id()});
  CHECK(thread_in(verdict, "spawner").state == model::ThreadState::uninterruptible);
  CHECK(functions_of(verdict, "spawner") == Words{"run_exit_script"});
}

TEST_CASE("a look that meets its deadline gives what it has") {
  Child target({{target_path("deep_stacks"), "2000"}});
  target.settle();
  const Verdict verdict = ask_tool({"stacks", target.id(), "--deadline", "1ms"});
  CHECK(verdict.status == model::Status::unknown);
  CHECK(verdict.exit_status == 3);
  CHECK(contains(verdict.summary, "did not end within 1 ms"));
}

}  // namespace
}  // namespace poolstat::test
