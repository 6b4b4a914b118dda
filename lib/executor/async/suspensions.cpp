#include <poolstat/detail/coroutine_task.hpp>

#include "executor/pool.hpp"
#include "executor/task/cancellable_wait.hpp"

namespace poolstat::detail {

void Suspension::suspend(CoroutineFrame& frame) {
  task_ = frame.task;
  is_interruptible_ = is_interruptible_ && interruptible_task() != nullptr;
  task_->prepare_to_suspend(frame, *this);
}

void Suspension::throw_if_interrupted() const {
  if (was_interrupted_) this_task::throw_if_stopped();
}

record::AwaitNote FutureSuspension::awaited() { return future_.as_awaited(); }

StateRef FutureSuspension::on_ready() noexcept {
  task_->wake();
  return {};
}

SleepSuspension::SleepSuspension(Duration duration, Site site) : Suspension(site), due_(deadline_in(duration)) {}

record::AwaitNote SleepSuspension::awaited() {
  return {record::AwaitKind::sleep, {.task = static_cast<std::uint64_t>(due_.count())}};
}

bool SleepSuspension::arm(Pool& pool) {
  if (due_ <= record::monotonic_now()) return false;
  pool_ = &pool;
  has_no_timer_ = !pool.timers.sleeping_coroutines().add(*this);
  return !has_no_timer_;
}

bool SleepSuspension::disarm() { return pool_->timers.sleeping_coroutines().remove(*this); }

void SleepSuspension::await_resume() const {
  throw_if_interrupted();
  if (has_no_timer_) throw Rejected(RejectReason::no_thread, pool_->options.name);
}

void MoveSuspension::move(CoroutineFrame& frame) {
  if (Activation* task = interruptible_task(); task != nullptr && task->check()) throw Cancelled();
  is_interruptible_ = false;
  suspend(frame);
  Suspension* const self = std::exchange(frame.suspension, nullptr);  // in case the pool refuses
  task_->prepare_to_move(pool_);
  frame.suspension = self;
}

record::AwaitNote MoveSuspension::awaited() { return {}; }

// A coroutine that does nothing but end. It wakes the task only once it is suspended for good, because the task then
// destroys it.
struct ForeignSuspension::Proxy {
  struct Wake : std::suspend_always {
    void await_suspend(std::coroutine_handle<> /*proxy*/) const noexcept {
      if (suspension.meet()) suspension.task_->wake();
    }
    ForeignSuspension& suspension;
  };
  struct promise_type {  // NOLINT(readability-identifier-naming): the language chooses the name
    explicit promise_type(ForeignSuspension& waiting) : suspension(waiting) {}
    Proxy get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    Wake final_suspend() noexcept { return {{}, suspension}; }
    void return_void() {}
    void unhandled_exception() {}
    ForeignSuspension& suspension;
  };
  static Proxy make(ForeignSuspension& /*suspension*/) { co_return; }

  std::coroutine_handle<> handle;
};

std::coroutine_handle<> ForeignSuspension::make_proxy() { return proxy_ = Proxy::make(*this).handle; }

bool ForeignSuspension::meet() {
  sanitizer_release(this);
  if (!has_first_come_.exchange(true)) return false;
  sanitizer_acquire(this);
  return true;
}

record::AwaitNote ForeignSuspension::awaited() { return {record::AwaitKind::foreign}; }

}  // namespace poolstat::detail
