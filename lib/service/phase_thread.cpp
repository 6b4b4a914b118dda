#include "service/phase_thread.hpp"

#include <exception>

#include "executor/os/thread.hpp"
#include "record/had_memory_for.hpp"
#include "record/thread_id.hpp"

namespace poolstat::service {

PhaseThread::PhaseThread(std::function<void()> body, record::LifecycleWriter& record, WakeEvent& wake_event)
    : body_(std::move(body)), record_(record), wake_event_(wake_event) {
  thread_ = detail::start_thread("shutdown-phase", detail::current_signal_mask(), [this] { run(); });
  if (!thread_) run();
}

PhaseThread::~PhaseThread() {
  if (thread_) pthread_join(*thread_, nullptr);
}

void PhaseThread::run() {
  const auto finish = [this] {
    record_.remove_thread(record::own_thread_id());
    detail::sanitizer_release(&is_done_);
    is_done_ = true;
    wake_event_.notify();
  };
  const auto fail = [this](const char* why) {
    error_.emplace("no memory");  // fits the small-string buffer, so it needs no allocation
    record::had_memory_for([&] { *error_ = why; });
  };
  record_.add_thread(record::own_thread_id());
  try {
    body_();
  } catch (const std::exception& error) {
    fail(error.what());
  } catch (...) {
    if (!std::current_exception()) {  // the unwinding of pthread_exit, which must go on
      fail("its thread was ended");
      finish();
      throw;
    }
    fail("an exception that is not a std::exception");
  }
  finish();
}

}  // namespace poolstat::service
