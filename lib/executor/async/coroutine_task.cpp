#include <poolstat/detail/coroutine_task.hpp>

#include "executor/queue/registry.hpp"
#include "executor/task/stamp.hpp"

namespace poolstat::detail {

struct CoroutineTask::Carried {
  Attachment context;
  std::shared_ptr<StopState> stop_state;  // if tokens refer to it
  bool has_unwatched_token = false;
  int uninterrupted_scopes = 0;
  Registration stay;  // in another pool, or empty at home
  // Set from resume_on until the task has left its thread. It holds an empty Registration for the way home.
  std::optional<Registration> next_stay;
};

CoroutineTask::CoroutineTask(bool has_future) : RegisteredTask(has_future, Kind::coroutine) {}

CoroutineTask::~CoroutineTask() = default;

CoroutineTask::Carried& CoroutineTask::carried() {
  if (!carried_) carried_ = std::make_unique<Carried>();
  return *carried_;
}

Registration CoroutineTask::current_registration() const { return carried_ && carried_->stay ? carried_->stay : home_; }

bool CoroutineTask::is_ending_stay() const { return carried_ && carried_->stay && carried_->next_stay; }

// ---- On the task's thread ----

void CoroutineTask::note_start(const Cell& cell) {
  const std::lock_guard lock(lock_);
  kind_ = Kind::started_coroutine;
  label_ = &cell.group->label();
  if (extras() != nullptr) on_shutdown_ = extras()->on_shutdown;
}

void CoroutineTask::start(CoroutineFrame& root) {
  root.task = this;
  frame_ = &root;
  step();
}

void CoroutineTask::step() {
  frame_->suspension = nullptr;
  for (;;) {
    CoroutineFrame& frame = *frame_;
    if (!frame.handle.done()) frame.handle.resume();
    if (frame_ != &frame) continue;  // it has called another coroutine
    if (frame.suspension != nullptr) return;
    if (frame.caller == nullptr) return finish();
    frame_ = frame.caller;
  }
}

// A task ends on its own pool, whose hooks and ledger are to see the end.
void CoroutineTask::finish() {
  if (carried_ && carried_->stay) {
    carried_->next_stay.emplace();
    carried_->context.reset();
    carried_->uninterrupted_scopes = 0;
    return;
  }
  const auto destroy = [](CoroutineFrame* root) {
    const this_task::Uninterrupted uninterrupted;  // a wait that threw inside a destructor would end the process
    root->handle.destroy();
  };
  const std::unique_ptr<CoroutineFrame, decltype(destroy)> root(std::exchange(frame_, nullptr));
  store_result(*root);
}

void CoroutineTask::call(CoroutineFrame& callee, Site site) {
  CoroutineFrame& caller = *frame_;
  const record::Label* awaited_at =
      caller.depth < record::max_await_depth ? record::intern_await(caller.awaited_at, site) : nullptr;
  callee.awaited_at = awaited_at != nullptr ? awaited_at : caller.awaited_at;
  callee.depth = caller.depth + 1;
  callee.task = this;
  callee.caller = &caller;
  frame_ = &callee;
}

// Does everything that may fail, while an exception can still go to the coroutine.
void CoroutineTask::prepare_to_suspend(CoroutineFrame& frame, Suspension& suspension) {
  Runner& runner = *Runner::current();
  if (runner.pool()->is_inherited()) throw Rejected(RejectReason::forked, runner.pool()->options.name);
  if (!home_) {
    runner.pool()->queue.open_lanes();
    Lane& lane = choose_lane(*runner.pool(), id_);
    const std::lock_guard lock(lane.lock);
    home_ = lane.add(*this);
  }
  const Pool& home = home_.pool();
  if (carried_ || has_context_for(home) || !suspension.is_interruptible_ || runner.activation().has_tokens()) {
    carried().context = capture_context(home.callbacks);
    carried_->uninterrupted_scopes = runner.uninterrupted_scopes;
  }
  suspension.label_ = record::intern_await(frame.awaited_at, suspension.site_);
  frame.suspension = &suspension;
}

void CoroutineTask::prepare_to_move(Pool& target) {
  if (&target == &current_registration().pool()) return;
  Carried& kept = carried();
  if (&target == &home_.pool()) {
    kept.next_stay.emplace();
    return;
  }
  Cell stay{.id = id_, .group = &target.record->group(*label_)};
  const auto count = [&](Registration registration) {
    registration.lane().record->admit(true);
    kept.next_stay = registration;
  };
  if (const auto reason = register_if_open(target, *this, stay, count)) target.admission.refuse(stay, *reason);
}

int CoroutineTask::resume_in(Activation& activation) {
  std::unique_lock lock(lock_);
  holder_ = Holder::activation;
  activation_ = &activation;
  StopHistory history{.is_requested = is_asked_to_stop_, .is_seen = has_seen_stop_};
  if (carried_) {
    history.is_unwatched = carried_->has_unwatched_token;
    history.state = std::move(carried_->stop_state);
  }
  std::stop_source source = activation.continue_task(std::move(history));
  lock.unlock();
  if (source.stop_possible()) deliver_stop(source);
  return carried_ ? carried_->uninterrupted_scopes : 0;
}

void CoroutineTask::leave(Activation& activation) {
  const std::lock_guard lock(lock_);
  holder_ = Holder::nobody;
  StopHistory history = activation.suspend_task();
  is_asked_to_stop_ = is_asked_to_stop_ || history.is_requested;
  has_seen_stop_ = history.is_seen;
  if (carried_) {
    carried_->has_unwatched_token = history.is_unwatched;
    carried_->stop_state = std::move(history.state);
  }
}

// ---- Between two threads ----

void CoroutineTask::show_suspended(const record::AwaitNote& awaited, Registration where, Ticks now) {
  using Slot = record::SuspendedSlot;
  const record::Label* site = frame_->suspension->label_;
  record::show_suspended(
      where.slot(), {where.pool().record->id(), id_, label_id_}, now,
      {.awaited = awaited,
       .flags = Slot::is_coroutine | (on_shutdown_ == OnShutdown::protect ? Slot::is_protected : 0) |
                (is_asked_to_stop_ ? Slot::stop_requested : 0),
       .await_site = site != nullptr ? site->id : 0,
       .omitted_coroutines = frame_->depth - std::min<std::uint32_t>(frame_->depth, record::max_await_depth)});
}

void CoroutineTask::move_to_next_pool(Ticks now) noexcept {
  const Registration ended = std::exchange(carried_->stay, *std::exchange(carried_->next_stay, std::nullopt));
  if (ended) unregister_on_worker(ended);
  if (!carried_->stay) return record::hide_suspended(home_.slot());
  const record::Subject stay{carried_->stay.pool().record->id(), id_, label_id_};
  record::ThreadWriter::current().event(record::EventKind::submitted, now, stay);
  const std::lock_guard lock(lock_);
  show_suspended({record::AwaitKind::other_pool, stay}, home_, now);
}

void CoroutineTask::wait(Ticks now) noexcept {
  if (carried_ && carried_->next_stay) {
    move_to_next_pool(now);
    return requeue(now, false);
  }
  Suspension& suspension = *frame_->suspension;
  const record::AwaitNote awaited = suspension.awaited();
  const Registration where = current_registration();
  std::vector<StateRef> inputs;
  {
    const std::lock_guard lock(lock_);
    if (is_asked_to_stop_ && suspension.is_interruptible_) {
      interrupt(suspension, inputs);
    } else if (suspension.arm(where.pool())) {
      is_waiting_ = true;
      return show_suspended(awaited, where, now);
    }
  }
  cancel_all(inputs);
  requeue(now, true);
}

// Under `lock_`. Only a cancel() travels upstream, because each pool's own shutdown decides about its tasks.
void CoroutineTask::interrupt(Suspension& suspension, std::vector<StateRef>& inputs) {
  suspension.was_interrupted_ = true;
  if (StateRef input = cancelled_ ? suspension.input_to_cancel() : StateRef()) {
    had_memory_for([&] { inputs.push_back(std::move(input)); });
  }
}

void CoroutineTask::wake() noexcept {
  if (is_inherited()) return;
  {
    const std::lock_guard lock(lock_);
    is_waiting_ = false;
    record::hide_suspended(current_registration().slot());
  }
  requeue(record::now(), false);
}

[[gnu::flatten, gnu::noinline]] void CoroutineTask::requeue(Ticks now, bool goes_last) noexcept {
  struct Step {
    void operator()(TaskState* state) const { static_cast<CoroutineTask*>(state)->step(); }
  };
  Pool& pool = current_registration().pool();
  Cell cell{.state = StateRef(*this), .id = id_, .queued_at = now};
  cell.callable.emplace<Step>(Step{});
  if (carried_) cell.attachment = std::move(carried_->context);
  retry_until_memory_suffices([&] {
    enqueue_regardless(
        pool, choose_lane(pool, cell.id), *label_, nullptr, Arrival::woken, [&] { return &cell; }, goes_last);
  });
}

// ---- On any thread ----

bool CoroutineTask::request_stop(StopCause cause, std::vector<StateRef>& inputs) {
  std::stop_source source(std::nostopstate);
  bool is_interrupted = false;
  {
    const std::lock_guard lock(lock_);
    if (holder_ == Holder::ended || !is_asked_by(cause, on_shutdown_)) return false;
    if (cause == StopCause::cancel && std::exchange(cancelled_, true)) return false;
    is_asked_to_stop_ = true;
    if (holder_ == Holder::activation) {
      source = activation_->request_stop(StopCause::cancel);
    } else if (carried_ && carried_->stop_state) {
      source = carried_->stop_state->request();
    }
    if (is_waiting_) {
      Suspension& suspension = *frame_->suspension;
      is_interrupted = suspension.is_interruptible_ && suspension.disarm();
      if (is_interrupted) {
        is_waiting_ = false;
        interrupt(suspension, inputs);
      } else {
        record::show_stop_request(current_registration().slot());
      }
    }
  }
  deliver_stop(source);
  if (is_interrupted) wake();
  return true;
}

bool CoroutineTask::cancel_alone(std::vector<StateRef>& inputs) {
  std::unique_lock lock(lock_);
  if (kind_ != Kind::started_coroutine) return cancel_and_unlock(lock);
  lock.unlock();
  return request_stop(StopCause::cancel, inputs);
}

void CoroutineTask::on_shutdown(StopCause cause) {
  std::vector<StateRef> inputs;
  request_stop(cause, inputs);
  cancel_all(inputs);
}

std::optional<TaskInfo> CoroutineTask::describe_if_started() {
  const std::lock_guard lock(lock_);
  if (holder_ == Holder::ended) return std::nullopt;
  return describe(id_, *label_, extras(), is_waiting_ ? current_registration().slot().since.get() : record::now());
}

void CoroutineTask::on_end(Outcome /*outcome*/) noexcept {
  if (is_inherited()) return;
  if (carried_ && carried_->stay) unregister_on_worker(carried_->stay);  // only if the task has ended its thread
  if (home_) unregister_on_worker(home_);
}

}  // namespace poolstat::detail
