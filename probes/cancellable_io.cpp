#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <poolstat/cancellable_io.hpp>
#include <system_error>

#include "executor/task/cancellable_wait.hpp"
#include "record/thread_id.hpp"
#include "record/unloading.hpp"

namespace poolstat::this_task {
namespace {

[[noreturn]] void throw_errno(int error, const std::string& what) {
  throw std::system_error(error, std::generic_category(), "poolstat: " + what);
}

// A descriptor that becomes readable when the task is asked to stop. With no task it is -1, which poll skips.
class StopDescriptor {
 public:
  explicit StopDescriptor(detail::Activation* task) {
    if (task == nullptr) return;
    std::stop_token token = task->wake_token();
    descriptor_ = eventfd(0, EFD_CLOEXEC);
    if (descriptor_ < 0) throw_errno(errno, "cannot make the eventfd of a cancellable wait");
    callback_.emplace(std::move(token), Waker{descriptor_});
  }
  StopDescriptor(const StopDescriptor&) = delete;
  StopDescriptor& operator=(const StopDescriptor&) = delete;
  ~StopDescriptor() {
    callback_.reset();
    if (descriptor_ >= 0) close(descriptor_);
  }
  [[nodiscard]] int get() const { return descriptor_; }

 private:
  struct Waker {
    int descriptor;
    void operator()() const { eventfd_write(descriptor, 1); }
  };
  int descriptor_ = -1;
  std::optional<std::stop_callback<Waker>> callback_;
};

// Returns whether descriptors[0] is ready. A signal makes the call return early.
bool poll_once(std::array<pollfd, 2> descriptors, detail::Time deadline) {
  const timespec left = detail::to_timespec(std::max(deadline - record::monotonic_now(), detail::Span(0)));
  const int ready = ppoll(descriptors.data(), descriptors.size(), deadline == detail::never ? nullptr : &left, nullptr);
  if (ready < 0 && errno != EINTR) throw_errno(errno, "cannot wait for a descriptor");
  if (descriptors[0].fd < 0 || (descriptors[0].revents & POLLNVAL) != 0) {
    throw_errno(EBADF, "cannot wait for descriptor " + std::to_string(descriptors[0].fd));
  }
  return descriptors[0].revents != 0;
}

[[gnu::noinline]] bool wait_for_descriptor(int descriptor, short events, Duration limit) {
  const detail::Time deadline = detail::deadline_in(limit);
  detail::Activation* task = detail::interruptible_task();
  // Check for a stop request even if the descriptor is ready, or a peer that never pauses would keep the task from
  // stopping.
  if (task != nullptr && task->check()) throw Cancelled();
  if (poll_once({{{descriptor, events, 0}, {-1, 0, 0}}}, detail::Time(0))) return true;

  const StopDescriptor stop(task);
  const record::ScopedWait note(
      {.kind = record::WaitKind::descriptor, .descriptor = descriptor, .deadline = detail::unless_never(deadline)});
  while (record::monotonic_now() < deadline) {
    if (poll_once({{{descriptor, events, 0}, {stop.get(), POLLIN, 0}}}, deadline)) return true;
    if (task != nullptr && task->check()) throw Cancelled();
  }
  return false;
}

constinit std::atomic<int> claimed_signal = 0;

// The handler is about to be unmapped, and a plug-in that is reloaded often would run out of signals.
[[gnu::destructor(101)]] void give_back_signal() {
  if (claimed_signal != 0 && record::is_being_unloaded()) std::signal(claimed_signal, SIG_DFL);
}

// Searches down from SIGRTMAX - 1, because programs seldom use the highest signals and Valgrind reserves SIGRTMAX.
int claim_signal() {
  for (int signal = SIGRTMAX - 1; signal >= SIGRTMIN; --signal) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action = {};
    action.sa_handler = [](int) {};  // no SA_RESTART, so that blocking calls fail with EINTR
    if (sigaction(signal, &action, nullptr) == 0) return claimed_signal = signal;
  }
  throw_errno(EBUSY, "InterruptibleIo needs a real-time signal, and every one has a handler");
}

}  // namespace

bool wait_readable(int descriptor, Duration limit) { return wait_for_descriptor(descriptor, POLLIN, limit); }
bool wait_writable(int descriptor, Duration limit) { return wait_for_descriptor(descriptor, POLLOUT, limit); }

// One signal could land just before the call that it is meant to break. So a stop request starts a kernel timer that
// signals the thread again and again, until the scope ends.
class InterruptibleIo::Signaller {
 public:
  explicit Signaller(std::stop_token token) {
    static const int signal = claim_signal();
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = signal;
    event._sigev_un._tid = record::own_thread_id();  // glibc 2.36 has no public name for this field
    if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0) throw_errno(errno, "cannot make InterruptibleIo's timer");
    sigset_t before;
    sigemptyset(&signal_);
    sigaddset(&signal_, signal);
    pthread_sigmask(SIG_UNBLOCK, &signal_, &before);
    was_blocked_ = sigismember(&before, signal) == 1;
    callback_.emplace(std::move(token), Start{timer_});
  }
  Signaller(const Signaller&) = delete;
  Signaller& operator=(const Signaller&) = delete;
  ~Signaller() {
    callback_.reset();
    timer_delete(timer_);  // a signal still pending is handled as this returns, so none outlasts the scope
    if (was_blocked_) pthread_sigmask(SIG_BLOCK, &signal_, nullptr);
  }

 private:
  struct Start {
    timer_t timer;
    void operator()() const {
      const itimerspec now_and_every_5_ms{{0, 5'000'000}, {0, 1}};
      timer_settime(timer, 0, &now_and_every_5_ms, nullptr);
    }
  };
  timer_t timer_{};
  sigset_t signal_{};
  bool was_blocked_ = false;
  std::optional<std::stop_callback<Start>> callback_;
};

InterruptibleIo::InterruptibleIo() {
  if (detail::Activation* task = detail::interruptible_task())
    signaller_ = std::make_unique<Signaller>(task->wake_token());
}

InterruptibleIo::~InterruptibleIo() {
  const int error = errno;
  signaller_.reset();
  errno = error;
}

}  // namespace poolstat::this_task
