#include "capture/unwind/thread_stop.hpp"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <future>
#include <thread>

#include "capture/procfs/system_call_filter.hpp"

namespace poolstat::capture {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A thread has to get a processor in order to stop, which takes a while on a busy machine.
constexpr auto stop_limit = 500ms;
// About 50 us of copying. Frames beyond it are old, and are read once the thread runs again.
constexpr std::size_t stack_copy_limit = std::size_t{256} << 10;

// PTRACE_SEIZE, never PTRACE_ATTACH: the SIGSTOP of an attach would outlive a tool that is killed.
class ScopedTrace {
 public:
  explicit ScopedTrace(Pid tid) : tid_(tid), seized_(ptrace(PTRACE_SEIZE, tid, nullptr, 0L) == 0) {}
  ScopedTrace(const ScopedTrace&) = delete;
  ScopedTrace& operator=(const ScopedTrace&) = delete;
  ~ScopedTrace() {
    if (seized_) ptrace(PTRACE_DETACH, tid_, nullptr, signal_);
  }

  [[nodiscard]] bool seized() const { return seized_; }

  bool stop() {
    if (ptrace(PTRACE_INTERRUPT, tid_, nullptr, 0L) != 0) return false;
    const auto deadline = Clock::now() + stop_limit;
    for (bool is_last_try = false; !is_last_try;) {
      is_last_try = Clock::now() >= deadline;  // poll once more: the tracer itself may have been delayed
      // WNOWAIT leaves a signal that stopped the thread with the kernel, which delivers it even if we die now. It also
      // leaves the status of a child of ours that has ended to whoever waits for that.
      siginfo_t event{};
      if (waitid(P_PID, static_cast<id_t>(tid_), &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return false;
      if (event.si_pid != 0) {
        const bool is_our_stop = event.si_status >> 8 == PTRACE_EVENT_STOP;
        if (event.si_code == CLD_TRAPPED && !is_our_stop) signal_ = event.si_status;
        return event.si_code == CLD_TRAPPED;
      }
      std::this_thread::sleep_for(20us);
    }
    return false;
  }

 private:
  Pid tid_;
  bool seized_;
  long signal_ = 0;  // a signal that arrived before our stop, and must be passed on
};

std::variant<ThreadCopy, StopFailure> trace(Pid tid, AddressSpace& space, const std::function<bool()>& still_safe) {
  prctl(PR_SET_TIMERSLACK, 1UL);
  ThreadCopy copy{.stack = std::vector<std::byte>(stack_copy_limit)};  // faults the pages in before the stop
  Clock::time_point stopped_at;
  if (!still_safe()) return StopFailure::not_safe;
  {
    ScopedTrace traced(tid);
    if (!traced.seized()) return StopFailure::refused;
    if (!traced.stop()) return StopFailure::did_not_stop;
    stopped_at = Clock::now();
    const auto registers = processor::take_registers(tid, space.memory());
    if (!registers) return StopFailure::did_not_stop;
    copy.registers = *registers;

    const Address sp = *copy.registers[processor::stack_pointer];
    const Mapping* mapping = space.mapping_at(sp);
    copy.stack_start = (sp - processor::red_zone) / CachedMemory::page_size * CachedMemory::page_size;
    if (mapping != nullptr) {
      copy.stack_start = std::max(copy.stack_start, mapping->start);
      copy.stack.resize(std::min<std::size_t>(stack_copy_limit, mapping->end - copy.stack_start));
    }
    copy.stack.resize(space.memory().copy(copy.stack_start, copy.stack));
    copy.pause = Clock::now() - stopped_at;
  }
  return copy;
}

}  // namespace

std::variant<ThreadCopy, StopFailure> stop_and_copy(Pid tid, AddressSpace& space,
                                                    const std::function<bool()>& still_safe) {
  static const bool is_allowed = filter_tolerates([] { ptrace(PTRACE_SEIZE, 0, nullptr, 0L); });
  if (!is_allowed) return StopFailure::refused;
  // A thread that does not stop, as in uninterruptible sleep, cannot be detached. It is released when its tracer ends,
  // so the tracer is a thread of its own.
  return std::async(std::launch::async, [&] { return trace(tid, space, still_safe); }).get();
}

}  // namespace poolstat::capture
