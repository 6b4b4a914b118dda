#include "executor/async/outside_work.hpp"

#include <poolstat/detail/stored_options.hpp>

#include "executor/queue/registry.hpp"
#include "executor/task/stamp.hpp"

namespace poolstat::detail {

struct HandlerSource {
  // Whether asio's work may go on. Neither a thread's own task nor a hold can end unnoticed during the call that asks,
  // provided that the caller has the lock of a lane.
  [[nodiscard]] bool continues_admitted_work() const {
    const PoolState state = pool->shutdown.state();
    return (state == PoolState::running || (state == PoolState::shutdown && !skips_drain)) &&
           (Runner::is_in_task_of(*pool) || pool->outside_work.registered_holds != 0);
  }

  std::shared_ptr<Pool> pool;
  StoredOptions options;
  Site site;
  const record::Label& label;
  bool skips_drain;
};

namespace {

// A hold's entry in the registry. It is no task, and no ledger counts it.
class HoldEntry final : public RegisteredTask {
 public:
  explicit HoldEntry(const HandlerSource& source) : owner_(*source.pool), skips_drain_(source.skips_drain) {}

  // Returns false if the pool is closed to the hold.
  bool enter(const HandlerSource& source) {
    Pool& pool = owner_;
    const Cell cell{.id = record::ThreadWriter::current().next_task_id()};
    const auto show = [&](Registration registration) {
      registration_ = registration;
      ++pool.outside_work.registered_holds;
      const record::Subject subject{pool.record->id(), cell.id, source.label.id};
      record::show_suspended(registration.slot(), subject, record::now(), {{record::AwaitKind::outside_work, subject}});
    };
    pool.queue.open_lanes();
    Lane& lane = choose_lane(pool, cell.id);
    lane_ = &lane;
    if (const std::lock_guard lock(lane.lock); pool.shutdown.state() == PoolState::running) {
      show(lane.add(*this));
      return true;
    }
    const std::lock_guard control(pool.control);
    const bool is_open = !skips_drain_ && pool.admission.is_open_to(cell);
    const std::lock_guard lock(lane.lock);
    if (!is_open && !source.continues_admitted_work()) return false;
    show(lane.add(*this));
    pool.shutdown.note_admission();
    return true;
  }

  // The caller must have a reference to this.
  void leave() {
    {
      const std::lock_guard lock(lane_->lock);
      if (!registration_) return;
      if (owner_.shutdown.state() == PoolState::running) return remove();
    }
    const RemovalGuard guard(owner_);
    const std::lock_guard lock(lane_->lock);
    if (registration_) remove();
  }

  void on_shutdown(StopCause cause) override {
    if (cause != StopCause::shutdown_now && !skips_drain_) return;
    owner_.outside_work.has_unheld_work = true;
    leave();
  }

 private:
  void remove() {
    --owner_.outside_work.registered_holds;
    const StateRef self = lane_->remove(std::exchange(registration_, {}));
  }

  Pool& owner_;
  Lane* lane_ = nullptr;
  Registration registration_;  // under the lock of `lane_`
  const bool skips_drain_;
};

}  // namespace

class WorkHold {
 public:
  explicit WorkHold(const HandlerSource& source) : pool_(source.pool) {
    if (!pool_->is_inherited() && pool_->shutdown.state() < PoolState::stop) {
      if (has_context_for(*pool_)) context_ = capture_context(pool_->callbacks);
      auto* entry = new HoldEntry(source);
      entry_ = StateRef(entry);
      if (entry->enter(source)) return;
    }
    pool_->outside_work.has_unheld_work = true;
  }
  WorkHold(const WorkHold&) = delete;
  WorkHold& operator=(const WorkHold&) = delete;
  ~WorkHold() {
    if (entry_ && !pool_->is_inherited()) static_cast<HoldEntry&>(*entry_).leave();
  }

  [[nodiscard]] Attachment context() const { return share(context_.context()); }

 private:
  std::shared_ptr<Pool> pool_;
  Attachment context_;  // of whoever began the work
  StateRef entry_;
};

std::shared_ptr<const HandlerSource> make_handler_source(Executor& pool, const TaskOptions& options, Site site) {
  return std::make_shared<const HandlerSource>(HandlerSource{parts_of(pool), StoredOptions(options), site,
                                                             record::intern(options.name, site),
                                                             skips_drain(options.on_shutdown)});
}

std::shared_ptr<const WorkHold> hold_pool(const HandlerSource& source,
                                          const std::shared_ptr<const WorkHold>& outer) noexcept {
  if (outer && current_context == nullptr) return outer;
  std::shared_ptr<const WorkHold> hold;
  retry_until_memory_suffices([&] { hold = std::make_shared<const WorkHold>(source); });
  return hold;
}

static void refuse_handler(Pool& pool, Cell& cell) {
  const auto reason = pool.is_inherited() ? record::Rejection::forked : record::Rejection::shut_down;
  pool.record->reject(*cell.group, cell.id, reason);
  pool.settle(cell, Outcome::rejected);
}

// For a handler that nothing has announced. The poster may be a thread of asio's, so a refusal goes to on_error.
static void submit_new_handler(Pool& pool, Cell& cell) {
  const std::uint64_t id = cell.id;
  const record::Label& label = cell.group->label();
  try {
    submit_new(pool, cell, [&] { pool.admission.submit(cell); });
  } catch (const Rejected&) {
    if (pool.shutdown.state() >= PoolState::stop) return;
    pool.callbacks->report_error(describe(id, label, nullptr, record::now()), std::current_exception());
  }
}

void post_handler(const HandlerSource& source, const WorkHold* hold, Cell& cell) {
  // The handler may end, and destroy the executor that `source` belongs to, as soon as it is in the queue.
  const std::shared_ptr<Pool> pin = source.pool;
  Pool& pool = *pin;
  if (pool.is_inherited() || pool.shutdown.state() >= PoolState::tidying) {  // what its hooks use may be gone
    cell.group = &pool.record->group(source.label);
    cell.id = record::ThreadWriter::current().next_task_id();
    return refuse_handler(pool, cell);
  }

  cell.state = StateRef(new TaskState(false, TaskState::Kind::dependent));
  stamp_for_queue(pool, cell, source.options, source.site);
  // A completion is posted by an event loop, on behalf of whoever began the operation.
  if (hold != nullptr && current_context == nullptr && !Runner::is_in_task_of(pool)) cell.attachment = hold->context();

  const Submission submission(pool, cell);
  bool is_admitted = false;
  const auto take = [&] {
    is_admitted = source.continues_admitted_work();
    return is_admitted ? &cell : nullptr;
  };
  retry_until_memory_suffices([&] {
    pool.queue.open_lanes();
    enqueue_regardless(pool, choose_lane(pool, cell.id), source.label, extras_of(cell), Arrival::submitted, take, true);
  });
  if (is_admitted) return submission.record();
  const PoolState state = pool.shutdown.state();
  if (state >= PoolState::stop || (state == PoolState::shutdown && source.skips_drain))
    return refuse_handler(pool, cell);
  submit_new_handler(pool, cell);
}

EventLoop& event_loop_of(const HandlerSource& source, EventLoopFactory factory) {
  return source.pool->outside_work.event_loop(*source.pool, factory);
}

}  // namespace poolstat::detail
