#include <future>
#include <mutex>
#include <poolstat/detail/task_state.hpp>

#include "executor/pool.hpp"
#include "executor/task/cancellable_wait.hpp"

namespace poolstat::detail {

TaskState::TaskState(bool has_future, Kind kind) noexcept
    : generation_(static_cast<std::uint16_t>(record::fork_generation)), kind_(kind), has_future_(has_future) {}

TaskState::~TaskState() = default;

void StateRef::release() noexcept {
  sanitizer_release(&state_->references_);
  if (state_->references_ != 1 && state_->references_.fetch_sub(1) != 1) return;
  sanitizer_acquire(&state_->references_);
  delete state_;
}

bool TaskState::is_inherited() const { return generation_ != static_cast<std::uint16_t>(record::fork_generation); }

Extras& TaskState::make_extras() {
  if (!extras_) extras_ = std::make_unique<Extras>();
  return *extras_;
}

bool wait_for_task(const StateRef& state, Duration limit) {
  if (!state) throw std::future_error(std::future_errc::no_state);
  const bool is_ready = state->wait_for(limit);
  if (is_ready) sanitizer_acquire(state.get());
  return is_ready;
}

void TaskState::announce_waiter() {
  status_ |= waited_for;
  std::unique_lock lock(lock_);
  const bool is_stranded = holder_ == Holder::pool && pool_->shutdown.strands_kept_tasks();
  lock.unlock();
  if (is_stranded) cancel();
}

record::AwaitNote TaskState::as_awaited() {
  const std::lock_guard lock(lock_);
  const record::Subject subject{pool_id_, id_, label_id_};
  if (kind_ == Kind::promise) return {record::AwaitKind::promise, subject};
  return {kind_ == Kind::join ? record::AwaitKind::join : record::AwaitKind::task, subject};
}

void TaskState::prepare_to_listen() {
  if (is_ready()) return;
  if (is_inherited()) throw Rejected(RejectReason::forked, "of the parent process");
  if ((status_ & listened_to) != 0) throw std::future_error(std::future_errc::future_already_retrieved);

  // A task that skips the drain would otherwise be kept, while a drain waits for the work that depends on it.
  if (kind_ != Kind::plain && kind_ != Kind::coroutine) return;  // no other kind is kept
  status_ |= depended_on;
  std::unique_lock lock(lock_);
  const bool is_skipped =
      holder_ == Holder::pool && extras_ && extras_->skips_drain() && pool_->shutdown.state() != PoolState::running;
  lock.unlock();
  if (is_skipped) cancel();
}

bool TaskState::listen(Listener& listener) {
  if (!is_ready()) {
    listener_ = &listener;
    sanitizer_release(&listener);
    if ((status_.fetch_or(listened_to) & ready) == 0) return true;
  }
  sanitizer_acquire(this);
  return false;
}

bool TaskState::stop_listening() {
  for (std::uint32_t status = status_; (status & (ready | listened_to)) == listened_to;) {
    if (status_.compare_exchange_weak(status, status & ~listened_to)) return true;
  }
  return false;
}

[[gnu::noinline]] bool TaskState::wait_for(Duration limit, const std::stop_token& give_up) {
  if (limit.nanoseconds() <= Span(0)) return is_ready();
  if (is_inherited()) throw Rejected(RejectReason::forked, "of the parent process");
  const Time deadline = deadline_in(limit);
  announce_waiter();

  const record::AwaitNote awaited = as_awaited();
  record::WaitKind kind = record::WaitKind::future;
  if (awaited.kind == record::AwaitKind::promise) kind = record::WaitKind::promise;
  if (awaited.kind == record::AwaitKind::join) kind = record::WaitKind::join;
  const record::ScopedWait note({.kind = kind, .subject = awaited.subject, .deadline = unless_never(deadline)});
  CancellableWait wait(status_);
  const std::stop_callback wake(give_up, CancellableWait::Waker{&status_});
  for (std::uint32_t status = status_; (status & ready) == 0; status = status_) {
    if (give_up.stop_requested() || !wait.sleep(status, deadline)) break;
  }
  return is_ready();
}

void TaskState::claim_result() {
  if (std::exchange(claimed_, true)) throw std::future_error(std::future_errc::future_already_retrieved);
  if (!error_) return;
  if (extras_) extras_->unread.reset();
  status_ |= error_read;
  std::rethrow_exception(std::exchange(error_, nullptr));
}

bool TaskState::has_error_besides_cancelled() const {
  if (!error_) return false;
  try {
    std::rethrow_exception(error_);
  } catch (const Cancelled&) {
    return false;
  } catch (...) {
    return true;
  }
}

// Whichever of drop_future() and resolve() runs second knows that the error will never be read, and reports it.
void TaskState::drop_future() noexcept {
  if (!claimed_ && (status_.fetch_or(future_dropped) & ready) != 0) report_unread_error();
}

StateRef TaskState::resolve_alone() noexcept {
  sanitizer_release(&status_);  // for is_ready(), where the program's own instrumented code calls it
  sanitizer_release(this);      // for the library's waits
  const std::uint32_t before = status_.fetch_or(ready);
  if ((before & waited_for) != 0) futex_wake(&status_);
  if ((before & future_dropped) != 0) report_unread_error();
  if ((before & listened_to) == 0) return {};
  sanitizer_acquire(listener_);
  return listener_->on_ready();
}

void TaskState::report_unread_error() noexcept {
  sanitizer_acquire(this);
  if (!error_) return;
  const std::exception_ptr error = std::exchange(error_, nullptr);
  if (const std::unique_ptr<UnreadError> unread = extras_ ? std::move(extras_->unread) : nullptr) {
    unread->callbacks->report_error(unread->task, error);
  }
}

void TaskState::fail(std::exception_ptr error, std::shared_ptr<const Callbacks> unread, TaskInfo task) {
  if (error_) return;
  error_ = std::move(error);
  if (!unread) return;
  had_memory_for([&] {
    auto report = std::make_unique<UnreadError>(UnreadError{std::move(unread), std::move(task)});
    const std::lock_guard lock(lock_);  // a shutdown may be describing the task
    make_extras().unread = std::move(report);
  });
}

void TaskState::take_error_from(TaskState& input) noexcept {
  const std::unique_ptr<UnreadError> unread = input.extras_ ? std::move(input.extras_->unread) : nullptr;
  input.claimed_ = true;
  input.status_ |= error_read;
  if (!unread) return fail(std::exchange(input.error_, nullptr));
  fail(std::exchange(input.error_, nullptr), std::move(unread->callbacks), std::move(unread->task));
}

bool TaskState::cancel() {
  if (is_inherited()) return false;
  std::vector<StateRef> inputs;
  const bool was_cancelled = cancel_alone(inputs);
  cancel_all(inputs);
  return was_cancelled;
}

// A loop, so that no length of chain can overflow the stack.
void TaskState::cancel_all(std::vector<StateRef>& states) {
  while (!states.empty()) {
    const StateRef state = std::move(states.back());
    states.pop_back();
    if (!state->is_inherited()) state->cancel_alone(states);
  }
}

bool TaskState::cancel_alone(std::vector<StateRef>& /*inputs*/) {
  std::unique_lock lock(lock_);
  return cancel_and_unlock(lock);
}

void TaskState::stop_for(StopCause cause) {
  if (is_inherited()) return;
  std::unique_lock lock(lock_);
  if (holder_ != Holder::activation) return static_cast<void>(cancel_and_unlock(lock));
  std::stop_source running = activation_->request_stop(cause);
  lock.unlock();
  deliver_stop(running);
}

// The holder of a detached task checks `cancelled_` before running it.
bool TaskState::cancel_and_unlock(std::unique_lock<SpinLock>& lock) {
  if (holder_ == Holder::ended || std::exchange(cancelled_, true)) return false;
  std::stop_source running(std::nostopstate);
  std::shared_ptr<Pool> pool;
  if (holder_ == Holder::activation) running = activation_->request_stop(StopCause::cancel);
  if (holder_ == Holder::pool) pool = pool_->shared_from_this();
  lock.unlock();
  deliver_stop(running);
  if (pool) pool->admission.withdraw(*this);
  return true;
}

bool TaskState::move_to(Pool& pool, const Cell& cell) {
  const std::lock_guard lock(lock_);
  holder_ = Holder::pool;
  pool_ = &pool;
  pool_id_ = pool.record->id();
  id_ = cell.id;
  label_id_ = cell.group->label().id;
  return !cancelled_;
}

bool TaskState::move_to(Activation& activation) {
  const std::lock_guard lock(lock_);
  holder_ = cancelled_ ? Holder::nobody : Holder::activation;
  activation_ = &activation;
  return !cancelled_;
}

void TaskState::mark_detached() {
  const std::lock_guard lock(lock_);
  holder_ = Holder::nobody;
}

void TaskState::mark_ended() {
  const std::lock_guard lock(lock_);
  holder_ = Holder::ended;
}

bool TaskState::is_in(const Pool& pool) {
  const std::lock_guard lock(lock_);
  return holder_ == Holder::pool && pool_ == &pool;
}

bool TaskState::has_ended() {
  const std::lock_guard lock(lock_);
  return holder_ == Holder::ended;
}

bool TaskState::is_detached() {
  const std::lock_guard lock(lock_);
  return holder_ == Holder::nobody;
}

}  // namespace poolstat::detail
