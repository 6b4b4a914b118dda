#include <poolstat/executor.hpp>

#include "executor/ledger.hpp"
#include "executor/pool.hpp"
#include "executor/task/stamp.hpp"
#include "executor/task/task_impl.hpp"
#include "record/unchecked_access.hpp"

namespace poolstat {
namespace {

using detail::Cell;
using detail::Pool;

// A pool's state is read without a lock, so ThreadSanitizer cannot see that it orders the reader after the pool's tasks
// and hooks. It does see the control lock, under which the state changes.
void show_state_to_sanitizer(Pool& pool) {
  if (!detail::is_sanitizer_present()) return;
  const std::lock_guard lock(pool.control);
}

// Submits the cell of an existing Task. If `submit` does not take the cell, the Task is restored to its earlier state.
template <class Submit>
void submit_again(Pool& pool, std::unique_ptr<detail::TaskImpl>& impl, Submit submit) {
  Cell& cell = impl->cell;
  detail::Extras* extras = detail::extras_of(cell);
  record::Group* group = std::exchange(cell.group, &pool.record->group(cell.group->label()));
  const record::Ticks queued_at = std::exchange(cell.queued_at, record::now());
  const auto timing = extras != nullptr ? std::exchange(extras->timing, std::nullopt) : std::nullopt;
  const auto finish = [&] {
    if (!cell.callable) return impl.reset();
    pool.timers.unwatch(cell);
    cell.group = group;
    cell.queued_at = queued_at;
    if (extras != nullptr) extras->timing = timing;
  };
  try {
    pool.timers.watch(cell, TaskLimit::queue);
    submit(cell);
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

}  // namespace

Executor::Executor(ExecutorOptions options) : pool_(record::make_shared_unchecked<Pool>(std::move(options))) {}

Executor::~Executor() {
  const std::shared_ptr<Pool> pool = pool_;
  if (pool->is_inherited()) {
    // Leaked: in a forked child the pool's locks may be held, and its tasks belong to the parent.
    pool->kept_alive = pool;
  } else {
    pool->shutdown.destroy();
  }
}

// Flattened, like a worker's loop, because calls between the pool's parts took a fifth of the time of a post. Functions
// that are off the common path are marked noinline.
[[gnu::flatten]] void Executor::admit(Cell& cell, std::string_view name, Site site) {
  Pool& pool = *pool_;
  stamp(pool, cell, name, site);
  submit_new(pool, cell, [&] { pool.admission.submit(cell); });
}

[[gnu::flatten]] void Executor::admit(Cell& cell, const TaskOptions& options, Site site) {
  Pool& pool = *pool_;
  stamp_for_queue(pool, cell, options, site);
  submit_new(pool, cell, [&] { pool.admission.submit(cell); });
}

bool Executor::try_admit(Cell& cell, const TaskOptions& options, Site site) {
  Pool& pool = *pool_;
  stamp_for_queue(pool, cell, options, site);
  if (pool.admission.try_submit(cell)) return true;
  Cell rest{.state = std::move(cell.state)};  // the callable goes back to the caller
  pool.settle(rest, Outcome::rejected);
  return false;
}

void Executor::post(Task&& task) {
  if (!task) detail::refuse_empty_callable();
  submit_again(*pool_, task.parcel_, [this](Cell& cell) { pool_->admission.submit(cell); });
}

bool Executor::try_post(Task&& task) {
  if (!task) detail::refuse_empty_callable();
  submit_again(*pool_, task.parcel_, [this](Cell& cell) { static_cast<void>(pool_->admission.try_submit(cell)); });
  return !task;
}

Timer Executor::schedule(Cell cell, detail::Cadence cadence, Duration time, const TaskOptions& options, Site site) {
  Pool& pool = *pool_;
  if (cadence != detail::Cadence::once && time.nanoseconds().count() <= 0) {
    throw std::invalid_argument("pool \"" + name() + "\": the period of a repeating task must be above zero");
  }
  detail::apply_options(cell, options);
  detail::make_extras(cell).timing = detail::Timing{cadence, time.nanoseconds(), detail::deadline_in(time)};
  stamp(pool, cell, options.name, site);
  Timer timer(cell.state);
  submit_new(pool, cell, [&] { pool.admission.submit_delayed(cell); });
  return timer;
}

void Executor::prestart() {
  Pool& pool = *pool_;
  if (pool.is_inherited()) return;
  const std::lock_guard lock(pool.control);
  if (pool.shutdown.state() != PoolState::running) return;
  while (pool.workers.count() < pool.sizes.core_threads && pool.workers.start(nullptr)) {
  }
}

bool Executor::reconfigure(const PoolSettings& settings) {
  Pool& pool = *pool_;
  if (pool.is_inherited()) return false;
  const std::lock_guard lock(pool.control);
  const detail::Sizes sizes = detail::with_changes(pool.sizes, settings);
  if (pool.shutdown.state() != PoolState::running || detail::reconfiguration_freezes > 0) {
    pool.record->reconfigured(sizes, false);
    return false;
  }
  detail::check(sizes, pool.options);
  const bool affects_sleepers = sizes.core_threads < pool.sizes.core_threads ||
                                sizes.max_threads < pool.sizes.max_threads || sizes.keep_alive != pool.sizes.keep_alive;
  pool.resize(sizes);
  pool.workers.ensure_workers();
  if (affects_sleepers) pool.workers.wake_all();  // waking restarts each idle worker's keep-alive time
  pool.admission.wake_blocked();
  return true;
}

void Executor::set_rejection_policy(RejectionPolicy policy) { pool_->admission.set_policy(std::move(policy)); }

void Executor::reprioritize(const std::function<int(const TaskInfo&, int)>& choose) {
  Pool& pool = *pool_;
  if (pool.queue.order() != QueueOrder::priority) {
    throw std::logic_error("pool \"" + name() + "\": reprioritize needs queue_order = QueueOrder::priority");
  }
  if (pool.is_inherited()) return;
  std::vector<std::pair<TaskInfo, int>> queued;
  {
    const detail::AllLocks locks(pool);
    pool.queue.for_each(detail::Place::ready, [&](const Cell& cell) {
      queued.emplace_back(detail::describe(cell), detail::TaskQueue::priority_in_queue(cell));
    });
  }
  std::map<std::uint64_t, int> changes;
  for (const auto& [task, priority] : queued) changes[task.id] = choose(task, priority);
  const detail::AllLocks locks(pool);
  pool.queue.set_priorities(changes);
}

// Each call that may block holds its own reference to the pool. The reference prevents a tail call, so the caller's
// frame stays on the stack for a report to show. It also keeps the pool alive if a task destroys the Executor
// meanwhile.

void Executor::shutdown() {
  const std::shared_ptr<Pool> pool = pool_;
  if (pool->is_inherited()) return;
  pool->shutdown.begin();
  pool->shutdown.wait_if_empty();
  show_state_to_sanitizer(*pool);
}

Unfinished Executor::shutdown_now() {
  const std::shared_ptr<Pool> pool = pool_;
  if (pool->is_inherited()) return {};
  Unfinished unfinished = pool->shutdown.stop();
  if (unfinished.running.empty()) pool->shutdown.wait_if_empty();
  show_state_to_sanitizer(*pool);
  return unfinished;
}

bool Executor::await_termination(Duration limit) {
  const std::shared_ptr<Pool> pool = pool_;
  if (pool->is_inherited()) return true;
  const bool terminated = pool->shutdown.await(limit);
  show_state_to_sanitizer(*pool);
  return terminated;
}

CloseResult Executor::close(CloseOptions options) {
  const std::shared_ptr<Pool> pool = pool_;
  return pool->is_inherited() ? CloseResult{.terminated = true} : pool->shutdown.close(options);
}

std::size_t Executor::add_drain_threads(std::size_t count) {
  Pool& pool = *pool_;
  if (pool.is_inherited()) return 0;
  const std::lock_guard lock(pool.control);
  if (pool.shutdown.state() == PoolState::running) {
    throw std::logic_error("pool \"" + name() +
                           "\": add_drain_threads comes after shutdown; before it, use reconfigure");
  }
  if (pool.shutdown.state() != PoolState::shutdown) return 0;
  pool.allow_more_threads(count);
  return pool.workers.ensure_workers();
}

std::optional<std::chrono::nanoseconds> Executor::estimate_drain_time() const {
  const Ledger counts = ledger();
  const std::uint64_t tasks = counts.active + counts.queued - counts.delayed - counts.suspended;
  if (tasks == 0) return std::chrono::nanoseconds(0);
  const std::optional<record::Span> mean = pool_->record->mean_run_time();
  if (!mean) return std::nullopt;
  const std::uint64_t threads = std::max<std::uint64_t>(thread_count(), 1);
  const std::uint64_t rounds = (tasks + threads - 1) / threads;
  return Duration(std::chrono::duration<double, std::nano>(*mean) * static_cast<double>(rounds)).nanoseconds();
}

const std::string& Executor::name() const { return pool_->options.name; }

std::uint64_t detail::id_in_record(const Executor& pool) { return pool.pool_->record->id(); }

Pool& detail::pool_of(const Executor& pool) { return *pool.pool_; }

PoolState Executor::state() const {
  if (pool_->is_inherited()) return PoolState::terminated;
  const PoolState state = pool_->shutdown.state();
  if (state == PoolState::terminated) show_state_to_sanitizer(*pool_);
  return state;
}

Ledger Executor::ledger() const {
  const Ledger counts = detail::ledger_of(*pool_->record);
  detail::sanitizer_acquire(pool_.get());  // pairs with Runner::conclude
  return counts;
}

PoolSettings Executor::settings() const {
  std::unique_lock lock(pool_->control, std::defer_lock);
  if (!pool_->is_inherited()) lock.lock();
  const detail::Sizes& sizes = pool_->sizes;
  return {sizes.core_threads, sizes.max_threads, sizes.queue_capacity, sizes.keep_alive};
}

std::size_t Executor::thread_count() const { return pool_->is_inherited() ? 0 : pool_->workers.count(); }

std::uint64_t Executor::thread_start_failures() const { return pool_->record->thread_start_failures(); }

}  // namespace poolstat
