#pragma once

#include <semaphore.h>

#include "executor/os/deadline.hpp"
#include "executor/os/futex.hpp"

namespace poolstat::service {

using detail::never;
using record::Span;
using record::Time;

// Wakes one thread, which then checks what has changed. A notification is never lost, and a wait may end spuriously.
// notify() takes no lock, and is safe in a signal handler.
#if __GLIBC_PREREQ(2, 30)
class WakeEvent {
 public:
  WakeEvent() { sem_init(&semaphore_, 0, 0); }
  WakeEvent(const WakeEvent&) = delete;
  WakeEvent& operator=(const WakeEvent&) = delete;
  ~WakeEvent() { sem_destroy(&semaphore_); }

  void notify() { sem_post(&semaphore_); }
  void wait() { sem_wait(&semaphore_); }
  void wait_until(Time deadline) {
    const timespec until = detail::to_timespec(deadline);
    sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &until);
  }

 private:
  sem_t semaphore_{};
};
#else
// An older semaphore can wait only by the wall clock, which may be set back.
class WakeEvent {
 public:
  void notify() {
    is_notified_.exchange(1);
    detail::futex_wake(&is_notified_);
  }
  void wait() { wait_until(never); }
  void wait_until(Time deadline) {
    detail::futex_wait(is_notified_, 0, deadline);
    is_notified_.exchange(0);
  }

 private:
  detail::Futex is_notified_{0};
};
#endif

}  // namespace poolstat::service
