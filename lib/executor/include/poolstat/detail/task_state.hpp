// The shared state of a task that has a future, a timer or options. A plain task has only a callable, and no TaskState.
// A Promise, when_all and when_any have one too, although they are no tasks.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <poolstat/detail/spin_lock.hpp>
#include <poolstat/task.hpp>
#include <stop_token>
#include <utility>
#include <vector>

namespace poolstat {
class TaskGroup;
namespace record {
struct AwaitNote;
}
}  // namespace poolstat

namespace poolstat::detail {

class Activation;
class Callbacks;
struct Cell;
struct Extras;
struct Pool;
class TaskState;

// A counted reference, one pointer wide.
class StateRef {
 public:
  StateRef() = default;
  explicit StateRef(TaskState* fresh) noexcept : state_(fresh) {}
  explicit StateRef(TaskState& shared) noexcept;
  StateRef(const StateRef& other) noexcept;
  StateRef(StateRef&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  StateRef& operator=(StateRef other) noexcept {
    swap(other);
    return *this;
  }
  ~StateRef() {
    if (state_ != nullptr) release();
  }

  void swap(StateRef& other) noexcept { std::swap(state_, other.state_); }
  [[nodiscard]] TaskState* get() const { return state_; }
  TaskState* operator->() const { return state_; }
  TaskState& operator*() const { return *state_; }
  explicit operator bool() const { return state_ != nullptr; }
  void leak() noexcept { state_ = nullptr; }  // whoever relies on the reference adopts it later, as a fresh one

 private:
  void release() noexcept;

  TaskState* state_ = nullptr;
};

// Waits for a future without holding a thread.
class Listener {
 public:
  // Called once, with no lock held, on the thread that resolves the future. Returns another future that the caller is
  // now to resolve, or nothing. So a long chain resolves in a loop, and not by recursion.
  virtual StateRef on_ready() noexcept = 0;

 protected:
  ~Listener() = default;
};

// Where a pool's queue keeps a task.
enum class Place : std::uint8_t { none, ready, delayed, kept };

enum class StopCause { cancel, shutdown, shutdown_now };

struct AnyResult {};

class TaskState {
 public:
  enum class Kind : std::uint8_t {
    plain,
    serial,             // of a SerialQueue
    dependent,          // a continuation, a child of a group or a handler: a shutdown cancels it, and never returns it
    coroutine,          // that has not started
    started_coroutine,  // only running it can end it
    promise,
    join,
  };

  explicit TaskState(bool has_future = false, Kind kind = Kind::plain) noexcept;
  TaskState(const TaskState&) = delete;
  TaskState& operator=(const TaskState&) = delete;
  virtual ~TaskState();

  // ---- For the handles ----

  [[nodiscard]] bool is_ready() const { return (status_ & ready) != 0; }
  bool wait_for(Duration limit, const std::stop_token& give_up = {});
  void claim_result();  // call once is_ready(); rethrows the task's exception
  [[nodiscard]] bool is_claimed() const { return claimed_; }
  [[nodiscard]] bool was_error_read() const { return (status_ & error_read) != 0; }  // any thread may ask
  [[nodiscard]] bool has_error() const { return error_ != nullptr; }                 // call once it has ended
  [[nodiscard]] bool has_error_besides_cancelled() const;                            // the same
  void drop_future() noexcept;
  bool cancel();  // also cancels what it waits for, and so on upstream
  // Cancels a task that has not started. Asks a running one to stop, unless its options spare it from `cause`.
  void stop_for(StopCause cause);
  [[nodiscard]] virtual AnyResult* result() { return nullptr; }

  // Call this first, with no lock held. Throws if the future has a listener, or was inherited through fork.
  void prepare_to_listen();
  [[nodiscard]] bool listen(Listener& listener);  // false if it is ready, so that the listener will not be called
  [[nodiscard]] bool stop_listening();            // false if the listener has been called, or is about to be
  [[nodiscard]] record::AwaitNote as_awaited();

  // ---- For whoever holds the task ----

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool has_future() const { return has_future_; }
  [[nodiscard]] bool has_waiter() const { return (status_ & waited_for) != 0; }
  [[nodiscard]] bool has_dependent() const { return (status_ & depended_on) != 0; }  // which holds no thread
  [[nodiscard]] Extras* extras() const { return extras_.get(); }
  Extras& make_extras();

  // These record where the task now is, so that cancel() can find it. move_to() returns false if the task has been
  // cancelled.
  bool move_to(Pool& pool, const Cell& cell);
  bool move_to(Activation& activation);
  void mark_detached();
  void mark_ended();
  [[nodiscard]] bool is_in(const Pool& pool);
  [[nodiscard]] bool has_ended();
  [[nodiscard]] bool is_detached();  // in no pool and on no thread, and not ended
  [[nodiscard]] virtual const TaskGroup* parent() const { return nullptr; }  // of a group's child

  // Stores the exception that Future::get() will throw, unless there is one. If nobody ever reads it, it is reported to
  // `unread`, if given.
  void fail(std::exception_ptr error, std::shared_ptr<const Callbacks> unread = nullptr, TaskInfo task = {});
  void take_error_from(TaskState& input) noexcept;  // which must be ready, and counts as read
  // Called when the ledger has the task's outcome, just before resolve().
  virtual void on_end(Outcome /*outcome*/) noexcept {}
  virtual void on_handed_back() noexcept {}
  void resolve() noexcept { resolve_chain(resolve_alone()); }
  static void resolve_chain(StateRef first) noexcept {
    while (first) first = first->resolve_alone();
  }

  Cell* queued_cell = nullptr;  // guarded by the queue's locks, as `place` is

 protected:
  enum class Holder : std::uint8_t { nobody, pool, activation, ended };

  // Cancels this state, and adds the futures that it waits for to `inputs`.
  virtual bool cancel_alone(std::vector<StateRef>& inputs);
  bool cancel_and_unlock(std::unique_lock<SpinLock>& lock);
  static void cancel_all(std::vector<StateRef>& states);
  [[nodiscard]] bool is_inherited() const;

 private:
  friend class StateRef;
  friend class Batch;
  static constexpr std::uint32_t ready = 1, waited_for = 2, future_dropped = 4, error_read = 8, listened_to = 16,
                                 depended_on = 32;
  // A shutdown cancels a kept (skipped) task only if someone waits for it, so each waiter calls this first.
  void announce_waiter();
  void report_unread_error() noexcept;
  [[nodiscard]] StateRef resolve_alone() noexcept;

  // The order of the members leaves no padding, which keeps a suspended task small.
  std::atomic<std::uint32_t> references_ = 1;
  std::atomic<std::uint32_t> status_ = 0;  // a futex
  std::unique_ptr<Extras> extras_;
  std::exception_ptr error_;
  Listener* listener_ = nullptr;  // valid while the status has `listened_to`

 protected:
  // These, `holder_` and `cancelled_` are guarded by `lock_`.
  union {
    Pool* pool_ = nullptr;
    Activation* activation_;
  };
  std::uint64_t id_ = 0;
  std::uint32_t pool_id_ = 0, label_id_ = 0;

  const std::uint16_t generation_;
  std::atomic<Kind> kind_;  // changes under `lock_`, as a coroutine starts
  const bool has_future_;
  bool claimed_ = false;
  SpinLock lock_;
  Holder holder_ = Holder::nobody;
  bool cancelled_ = false;

 public:
  Place place = Place::none;
};

inline StateRef::StateRef(TaskState& shared) noexcept : state_(&shared) { ++state_->references_; }
inline StateRef::StateRef(const StateRef& other) noexcept : state_(other.state_) {
  if (state_ != nullptr) ++state_->references_;
}

// Room for a value of type T, which may be a reference or void.
template <class T>
class Result : public AnyResult {
 public:
  void set(T&& value) {
    if constexpr (std::is_reference_v<T>) {
      value_.emplace(value);
    } else {
      value_.emplace(std::move(value));
    }
  }
  T take() {
    if constexpr (std::is_reference_v<T>) {
      return static_cast<T>(value_->get());
    } else {
      return std::move(*value_);
    }
  }
  // Stores what `compute` returns.
  template <class Compute>
  static void store(TaskState& state, Compute&& compute) {
    static_cast<Result*>(state.result())->set(T(std::forward<Compute>(compute)()));
  }
  static T take_from(TaskState& state) { return static_cast<Result*>(state.result())->take(); }

 private:
  std::optional<std::conditional_t<std::is_reference_v<T>, std::reference_wrapper<std::remove_reference_t<T>>, T>>
      value_;
};

template <>
class Result<void> : public AnyResult {
 public:
  void take() {}
  template <class Compute>
  static void store(TaskState& /*state*/, Compute&& compute) {
    static_cast<void>(std::forward<Compute>(compute)());
  }
  static void take_from(TaskState& /*state*/) {}
};

// A state of any kind, with room for a result.
template <class T, class Base = TaskState>
class ResultState : public Base {
 public:
  using Base::Base;
  AnyResult* result() override { return &result_; }

 private:
  [[no_unique_address]] Result<T> result_;
};

// Returns false if `limit` passed first. Throws std::future_error if `state` is empty.
bool wait_for_task(const StateRef& state, Duration limit);

}  // namespace poolstat::detail
