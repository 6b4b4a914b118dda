#include "executor/task/activation.hpp"

#include <cstring>
#include <mutex>

#include "record/unchecked_access.hpp"

namespace poolstat::detail {

using record::EventKind;
using record::ThreadWriter;

// A program's own checks and callbacks of a std::stop_token are instrumented for ThreadSanitizer, but this request is
// not. So the request announces itself at the address that those checks load, and the callbacks run unchecked.
void deliver_stop(std::stop_source& source) {
#ifdef __GLIBCXX__
  if (is_sanitizer_present() && source.stop_possible()) {
    // In libstdc++ a source is one pointer, to a count of owners that is followed by the word with the stop flag.
    const std::uint32_t* words = nullptr;
    static_assert(sizeof source == sizeof words);
    std::memcpy(static_cast<void*>(&words), static_cast<const void*>(&source), sizeof source);
    sanitizer_release(words + 1);
  }
#endif
  const record::UncheckedAccess unchecked;
  std::exchange(source, std::stop_source(std::nostopstate)).request_stop();
}

bool StopState::check() {
  if (!requested_) return false;
  if (!seen_) {
    const std::lock_guard lock(lock_);
    if (owner_ != nullptr) owner_->mark_seen();
    seen_ = true;
  }
  sanitizer_acquire(&requested_);
  return true;
}

std::stop_token StopState::unwatched_token() {
  const std::lock_guard lock(lock_);
  if (owner_ != nullptr) owner_->stop_watching();
  return source_.get_token();
}

std::stop_source StopState::request() {
  sanitizer_release(&requested_);
  requested_ = true;
  return source_;
}

void Activation::attach(record::TaskRecorder* task_recorder) {
  const std::lock_guard lock(lock_);
  task_recorder_ = task_recorder;
  if (task_recorder_ != nullptr && requested_) task_recorder_->record_stop_request(id_, requested_at_);
}

const std::shared_ptr<StopState>& Activation::stop_state() {
  if (!stop_state_) {
    auto fresh = record::make_shared_unchecked<StopState>(*this);
    const std::lock_guard lock(lock_);
    fresh->requested_ = requested_.load();
    if (requested_) {
      sanitizer_release(&fresh->requested_);
      std::stop_source source = fresh->source_;
      deliver_stop(source);  // safe under the lock: no callback can be registered yet
    }
    stop_state_ = std::move(fresh);
  }
  return stop_state_;
}

std::optional<TaskInfo> Activation::describe_task() {
  const std::lock_guard lock(lock_);
  if (!busy_) return std::nullopt;
  return describe(id_, *label_, extras_, started_at_, detail_);
}

void Activation::for_each_nested(const std::function<void(Activation&)>& visit) {
  visit(*this);
  const std::lock_guard lock(lock_);  // keeps the nested one alive
  if (nested_ != nullptr) nested_->for_each_nested(visit);
}

std::stop_source Activation::request_stop(StopCause cause) {
  std::stop_source source(std::nostopstate);
  const std::lock_guard lock(lock_);
  if (!busy_ || requested_) return source;
  if (!is_asked_by(cause, extras_ != nullptr ? extras_->on_shutdown : OnShutdown::drain)) return source;

  requested_at_ = record::now();
  ThreadWriter::current().rare_event(EventKind::stop_requested, requested_at_, subject());
  if (task_recorder_ != nullptr) task_recorder_->record_stop_request(id_, requested_at_);
  if (stop_state_) source = stop_state_->request();
  requested_ = true;
  return source;
}

StopHistory Activation::suspend_task() {
  {
    const std::lock_guard lock(lock_);
    busy_ = false;
  }
  StopHistory history{requested_, seen_, unwatched_, has_tokens() ? stop_state_ : nullptr};
  if (!history.is_requested && !history.state) return history;
  release_stop_state();
  requested_ = seen_ = unwatched_ = false;
  return history;
}

std::stop_source Activation::continue_task(StopHistory history) {
  std::stop_source source(std::nostopstate);
  if (const std::shared_ptr<StopState> state = std::move(history.state)) {
    std::shared_ptr<StopState> unused = state;
    {
      const std::lock_guard state_lock(state->lock_);
      state->owner_ = this;
      history.is_seen = history.is_seen || state->seen_;
      const std::lock_guard lock(lock_);
      unused.swap(stop_state_);
      if (requested_) source = state->request();  // a shutdown has found this Activation since assign()
    }
    if (history.is_unwatched) stop_watching();
  }
  if (history.is_requested && !source.stop_possible()) source = request_stop(StopCause::cancel);
  if (history.is_seen) mark_seen();
  return source;
}

void Activation::mark_seen() {
  const std::lock_guard lock(lock_);
  if (!busy_ || seen_) return;
  seen_ = true;
  const Ticks at = std::max(record::now(), requested_at_);
  task_recorder_->record_stop_seen(at);
  ThreadWriter::current().rare_event(EventKind::stop_seen, at, subject());
}

void Activation::stop_watching() {
  const std::lock_guard lock(lock_);
  if (!busy_) return;
  unwatched_ = true;
  task_recorder_->record_unwatched(id_);
}

[[gnu::noinline]] void Activation::reset_stop_state(Outcome outcome) {
  if (requested_) {
    const Ticks at = record::now();
    ThreadWriter::current().rare_event(EventKind::stop_answered, at, subject(), outcome);
    if (task_recorder_ != nullptr && outcome != Outcome::cancelled)
      task_recorder_->count_stop_time(at - std::min(requested_at_, at));
  }
  // A stop state that is untouched and that nobody else holds can serve the next task, which saves two allocations.
  if (!requested_ && !unwatched_ && stop_state_.use_count() == 1) return;
  release_stop_state();
  requested_ = seen_ = unwatched_ = false;
}

void Activation::release_stop_state() {
  const std::shared_ptr<StopState> state = std::move(stop_state_);
  if (!state) return;
  const std::lock_guard lock(state->lock_);
  state->owner_ = nullptr;
}

}  // namespace poolstat::detail
