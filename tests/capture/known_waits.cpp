#include "capture/known_waits.hpp"

#include "model/names.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

using namespace std::chrono_literals;
using model::DescriptorKind;

void check_kinds_and_owners(const Verdict& verdict) {
  const std::vector<std::array<std::string, 3>> expected = {{"mutex", "mutex", "main"},
                                                            {"timed-mutex", "mutex", "main"},
                                                            {"join", "join", "mutex"},
                                                            {"reader", "rwlock", "main"},
                                                            {"writer", "rwlock", "main"},
                                                            {"after-readers", "rwlock", ""},
                                                            {"stdio", "stdio-lock", "main"},
                                                            {"look-alike", "futex", ""},
                                                            {"condition", "condition", ""},
                                                            {"semaphore", "semaphore", ""},
                                                            {"barrier", "barrier", ""},
                                                            {"future", "future", ""},
                                                            {"sleep", "sleep", ""},
                                                            {"signal", "signal", ""},
                                                            {"pipe", "read", ""},
                                                            {"unix", "read", ""},
                                                            {"accept", "accept", ""},
                                                            {"poll", "poll", ""},
                                                            {"epoll", "poll", ""},
                                                            {"splice", "unknown", ""}};
  for (const auto& [thread, kind, owner] : expected) {
    INFO(thread);
    const model::Wait& wait = thread_in(verdict, thread).wait;
    CHECK(std::string(model::name_of(wait.kind)) == kind);
    const model::Pid owner_tid = owner.empty() ? 0 : owner == "main" ? verdict.pid : thread_in(verdict, owner).tid;
    CHECK(wait.owner.value_or(model::Owner{}).tid == owner_tid);
  }
  CHECK(thread_in(verdict, "mutex").wait.name == "plain_mutex");
  CHECK(thread_in(verdict, "after-readers").wait.readers == 1);
  CHECK(thread_in(verdict, "splice").wait.call == "splice");
}

void check_timeouts(const Verdict& verdict) {
  CHECK(thread_in(verdict, "mutex").wait.timed == false);
  CHECK(thread_in(verdict, "epoll").wait.timed == false);
  CHECK_FALSE(thread_in(verdict, "unix").wait.timed.has_value());
  CHECK(thread_in(verdict, "sleep").wait.timeout == 30min);
  CHECK(thread_in(verdict, "poll").wait.timeout == 15min);
  for (const char* thread : {"timed-mutex", "condition"}) {
    const model::Span left = thread_in(verdict, thread).wait.time_left.value();
    CHECK((left > 55min && left < 60min));
  }
}

void check_descriptors(const Verdict& verdict) {
  const auto only = [&](const char* thread) { return thread_in(verdict, thread).wait.descriptors.at(0); };
  for (const char* thread : {"pipe", "unix"}) {
    const model::Descriptor descriptor = only(thread);
    REQUIRE(descriptor.peers.size() == 1);
    CHECK(descriptor.peers[0].pid == verdict.pid);
    CHECK(descriptor.peers[0].descriptor == descriptor.number + 1);
  }
  CHECK(only("pipe").kind == DescriptorKind::pipe);
  CHECK(only("unix").kind == DescriptorKind::unix_socket);
  CHECK(only("unix").unsent > 0U);
  CHECK(only("accept").listening);
  CHECK(only("accept").name == "control.sock");
  CHECK(only("terminal").kind == DescriptorKind::terminal);
  CHECK(only("poll").kind == DescriptorKind::eventfd);
  CHECK(thread_in(verdict, "poll").wait.descriptor_count == 2);
  CHECK(thread_in(verdict, "epoll").wait.descriptor_count == 100);
  CHECK(thread_in(verdict, "epoll").wait.descriptors.size() == 64);
}

}  // namespace

void check_known_waits(const Launch& launch) {
  Child target(launch);
  target.settle();
  const Verdict verdict = ask_tool({"stacks", std::to_string(target.family().back())});
  INFO(verdict.text);
  check_kinds_and_owners(verdict);
  check_timeouts(verdict);
  check_descriptors(verdict);
}

}  // namespace poolstat::test
