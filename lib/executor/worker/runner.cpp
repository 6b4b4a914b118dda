#include "executor/worker/runner.hpp"

#include <poolstat/detail/coroutine_task.hpp>

#include "executor/pool.hpp"

namespace poolstat::detail {

static_assert(static_cast<int>(Outcome::rejected) == static_cast<int>(record::Outcome::rejected));

// Copies of the library share their Runners only if they agree on this number. Raise the revision with any change to
// the layout or the meaning of Runner, Activation or StopState; the sizes only guard against forgetting to.
constexpr std::uint32_t shared_revision = 2;
constexpr std::uint32_t shared_layout = shared_revision << 24U | sizeof(Activation) << 12U | sizeof(Runner);

[[gnu::constructor(101)]] static void join_other_copies() { shared_slot::open(shared_layout); }
[[gnu::destructor(101)]] static void leave_other_copies() { shared_slot::close(); }

Runner::Runner(Pool& pool, Activation& activation, record::TaskRecorder::Role role, Lane* lane)
    : pool_(&pool),
      lane_(lane),
      is_worker_(role == record::TaskRecorder::Role::worker),
      callbacks_(pool.callbacks),
      has_task_hooks_(callbacks_->hooks().before_task || callbacks_->hooks().after_task),
      activation_(activation),
      outer_(innermost),
      task_recorder_(pool.record.get(), role) {
  enter();
}

Runner::Runner(Runner& waiting, Activation& activation)
    : pool_(waiting.pool_),
      lane_(waiting.lane_),
      callbacks_(waiting.callbacks_),
      has_task_hooks_(waiting.has_task_hooks_),
      activation_(activation),
      outer_(innermost),
      waiting_(&waiting),
      task_recorder_(&waiting.task_recorder_) {
  waiting.activation_.set_nested(&activation_);
  enter();
}

Runner::Runner(const std::shared_ptr<const Callbacks>& callbacks, Activation& activation)
    : pool_(nullptr),
      callbacks_(callbacks),
      has_task_hooks_(false),
      activation_(activation),
      outer_(innermost),
      task_recorder_(nullptr, record::TaskRecorder::Role::caller) {
  enter();
}

void Runner::enter() {
  innermost = this;
  shared_slot::set(this);
  activation_.attach(&task_recorder_);
}

Runner::~Runner() {
  if (waiting_ != nullptr) waiting_->activation_.set_nested(nullptr);
  activation_.attach(nullptr);
  shared_slot::set(outer_in_any_copy_);
  innermost = outer_;
  current_context = outer_context_;
}

Runner* Runner::running_task_of(const Pool& pool) {
  for (Runner* runner = current(); runner != nullptr; runner = runner->outer_) {
    if (runner->pool_ == &pool && runner->activation_.is_busy()) return runner;
  }
  return nullptr;
}

bool Runner::is_in_stay_away_from(const Pool& pool) {
  for (const Runner* runner = current(); runner != nullptr; runner = runner->outer_) {
    if (runner->home_of_task_ == &pool && runner->pool_ != &pool) return true;
  }
  return false;
}

Ticks Runner::run(Cell& cell) { return cell.attachment ? run_with_attachment(cell) : run_task(cell, nullptr); }

// Kept apart, so that a task with neither a detail nor a context pays for one check only.
[[gnu::flatten, gnu::noinline]] Ticks Runner::run_with_attachment(Cell& cell) {
  const DetailEntry* detail = cell.attachment.detail();
  std::optional<ScopedContext> context;
  if (detail == nullptr) {
    const bool runs_again = extras_of(cell) != nullptr && extras_of(cell)->is_periodic();
    context.emplace(runs_again ? share(cell.attachment.context()) : std::move(cell.attachment));
  }
  const record::TaskAttributes attributes{.detail = detail != nullptr ? detail->text() : std::string_view()};
  const Ticks ended_at = run_task(cell, detail != nullptr ? &attributes : nullptr);
  cell.attachment.reset();  // only now, because other threads read the detail through a busy activation
  return ended_at;
}

// `if_plain` is for a task that needs neither begin() nor conclude().
inline Ticks Runner::run_task(Cell& cell, const record::TaskAttributes* if_plain) {
  const bool is_plain = !cell.state && allows_plain_tasks_;
  if (is_plain) {
    task_recorder_.start(cell.id, activation_.label_id(), activation_.started_at(), if_plain);
  } else if (!begin(cell)) {
    return conclude(cell, Outcome::cancelled, std::make_exception_ptr(Cancelled()));
  }

  std::exception_ptr error;
  bool threw_cancelled = false;
  try {
    cell.callable(cell.state.get());
  } catch (const Cancelled&) {
    error = std::current_exception();
    threw_cancelled = true;
  } catch (...) {
    error = std::current_exception();
    if (!error) {  // the unwinding of pthread_exit or pthread_cancel, which must go on
      error = std::make_exception_ptr(std::runtime_error("the task ended its thread"));
      conclude(cell, Outcome::failed, std::move(error));
      throw;
    }
  }

  if (!is_plain && !error && kind_of(cell) == TaskState::Kind::started_coroutine &&
      !static_cast<CoroutineTask&>(*cell.state).has_returned()) {
    return suspend(cell);
  }
  Outcome outcome = error ? Outcome::failed : Outcome::succeeded;
  if (activation_.has_seen_request() && (!error || threw_cancelled)) outcome = Outcome::interrupted;
  if (!is_plain || outcome != Outcome::succeeded) return conclude(cell, outcome, std::move(error));

  ++uninterrupted_scopes;  // a wait that threw inside a capture's destructor would end the process
  cell.callable.reset();
  --uninterrupted_scopes;
  return count(cell, outcome);
}

// Returns false if the task was cancelled before it could start.
[[gnu::noinline]] bool Runner::begin(Cell& cell) {
  if (kind_of(cell) == TaskState::Kind::started_coroutine) {
    record_start(cell);
    home_of_task_ = &static_cast<CoroutineTask&>(*cell.state).home();
    uninterrupted_scopes = static_cast<CoroutineTask&>(*cell.state).resume_in(activation_);
    return true;
  }
  Extras* extras = extras_of(cell);
  if (extras != nullptr && pool_ != nullptr) pool_->timers.unwatch(cell);
  if (cell.state && !cell.state->move_to(activation_)) return false;
  if (kind_of(cell) == TaskState::Kind::dependent) group_of_task_ = cell.state->parent();
  if (kind_of(cell) == TaskState::Kind::coroutine) static_cast<CoroutineTask&>(*cell.state).note_start(cell);

  if (extras != nullptr && extras->timing) extras->timing->last_run = record::monotonic_now();
  if (extras != nullptr && pool_ != nullptr) had_memory_for([&] { pool_->timers.watch(cell, TaskLimit::run); });
  record_start(cell);
  if (has_task_hooks_) callbacks_->call("before_task hook", callbacks_->hooks().before_task, describe_running(cell));
  return true;
}

inline void Runner::record_start(const Cell& cell) {
  const Extras* extras = extras_of(cell);
  const DetailEntry* detail = cell.attachment.detail();
  if (extras == nullptr && detail == nullptr) {
    return task_recorder_.start(cell.id, activation_.label_id(), activation_.started_at());
  }
  record::TaskAttributes attributes;
  if (extras != nullptr) {
    attributes = {
        .name = extras->name, .detail = extras->detail, .is_protected = extras->on_shutdown == OnShutdown::protect};
    if (extras->run_limit) attributes.run_limit = extras->run_limit->nanoseconds();
  }
  if (detail != nullptr) attributes.detail = detail->text();
  task_recorder_.start(cell.id, activation_.label_id(), activation_.started_at(), &attributes);
}

// The coroutine is counted as queued again before its wait begins, because that may end at once.
[[gnu::noinline]] Ticks Runner::suspend(Cell& cell) {
  const StateRef state = std::move(cell.state);
  cell.callable.reset();
  const Attachment context(std::exchange(current_context, nullptr));  // the task has taken a reference of its own
  uninterrupted_scopes = 0;
  home_of_task_ = nullptr;
  auto& task = static_cast<CoroutineTask&>(*state);
  const record::LabelId label = activation_.label_id();
  const Ticks started_at = activation_.started_at();
  const Ticks at = task.is_ending_stay()
                       ? task_recorder_.finish(cell.id, label, record::Outcome::succeeded, cell.queued_at, started_at)
                       : task_recorder_.suspend(cell.id, label, cell.queued_at, started_at);
  has_suspended_a_task = true;
  task.leave(activation_);
  task.wait(at);
  return at;
}

// All user code at the end of a task runs while the task still shows as running, so that a report can name the task.
// The future resolves last, so that a thread that it wakes finds the ledger up to date.
[[gnu::noinline]] Ticks Runner::conclude(Cell& cell, Outcome outcome, std::exception_ptr error) {
  const this_task::Uninterrupted uninterrupted;
  const Extras* extras = extras_of(cell);
  const bool in_pool = pool_ != nullptr && !pool_->record->is_inherited();
  const bool may_repeat = in_pool && extras != nullptr && extras->is_periodic() &&
                          (outcome == Outcome::succeeded || (outcome == Outcome::failed && extras->repeat_after_error));
  if (extras != nullptr && in_pool) pool_->timers.unwatch(cell);
  if (!may_repeat) {
    if (cell.state) cell.state->mark_ended();
    cell.callable.reset();
  }
  if (in_pool && (outcome == Outcome::failed || outcome == Outcome::interrupted)) {
    pool_->shutdown.notify_closers(describe_running(cell), outcome, cell.state);
  }
  report_result(cell, outcome, std::move(error));

  if (may_repeat) {
    cell.state->mark_detached();
    sanitizer_release(pool_);  // pairs with Executor::ledger
    const Ticks ended_at = count(cell, outcome);
    repeat(cell, outcome);
    return ended_at;
  }
  if (cell.state) callbacks_->report_outcome(*cell.state, outcome);
  sanitizer_release(pool_);  // pairs with Executor::ledger
  const Ticks ended_at = count(cell, outcome);
  if (const StateRef state = std::move(cell.state)) {
    home_of_task_ = nullptr;
    group_of_task_ = nullptr;
    state->on_end(outcome);
    state->resolve();
  }
  return ended_at;
}

void Runner::repeat(Cell& cell, Outcome outcome) {
  try {
    if (pool_->timers.repeat(cell)) return;
  } catch (const std::bad_alloc&) {
    cell.state->mark_detached();
    callbacks_->report_error(describe_running(cell), std::current_exception());
    outcome = Outcome::failed;
  }
  callbacks_->settle(cell, outcome);
}

void Runner::report_result(Cell& cell, Outcome outcome, std::exception_ptr error) {
  const bool failed = outcome == Outcome::failed;
  if (error && cell.state && cell.state->has_future()) {
    cell.state->fail(std::move(error), failed ? callbacks_ : nullptr, failed ? describe_running(cell) : TaskInfo());
  } else if (failed && pool_ == nullptr) {
    unclaimed_error = std::move(error);
  } else if (failed) {
    callbacks_->report_error(describe_running(cell), error);
  }
  if (has_task_hooks_ && outcome != Outcome::cancelled) {
    callbacks_->call("after_task hook", callbacks_->hooks().after_task, describe_running(cell), outcome);
  }
}

inline Ticks Runner::count(const Cell& cell, Outcome outcome) {
  const Ticks ended_at = task_recorder_.finish(cell.id, activation_.label_id(), static_cast<record::Outcome>(outcome),
                                               cell.queued_at, activation_.started_at());
  activation_.end(outcome);
  return ended_at;
}

TaskInfo Runner::describe_running(const Cell& cell) const {
  return describe(cell.id, cell.group->label(), extras_of(cell), activation_.started_at(), cell.attachment.detail());
}

}  // namespace poolstat::detail
