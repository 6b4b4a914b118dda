// Handles to a submitted task, and the ways to use its result without blocking a thread. The handles may outlive the
// pool, and destroying one neither waits nor cancels.
//
//   Future<Price> price = io.submit("fetch", fetch).then(cpu, "parse", [](Reply reply) { return parse(reply); });
//   Future<std::tuple<User, Cart>> both = when_all(std::move(user), std::move(cart));
#pragma once

#include <future>
#include <poolstat/detail/cell.hpp>
#include <poolstat/detail/join.hpp>
#include <poolstat/detail/suspended_task.hpp>
#include <tuple>
#include <variant>

namespace poolstat {

class Executor;
template <class T>
class Future;

namespace detail {

[[nodiscard]] Pool& pool_of(const Executor& pool);

struct FutureAccess {
  template <class T>
  static const StateRef& state_of(const Future<T>& future) {
    if (!future.valid()) throw std::future_error(std::future_errc::no_state);
    return future.state_;
  }
};

template <class T>
inline constexpr bool is_future = false;
template <class T>
inline constexpr bool is_future<Future<T>> = true;

// `step` is called with `input` once that is ready. With `Unwraps` it returns a Future, whose result is passed on.
template <bool Unwraps, class T, class Step>
auto continue_with(Future<T>& input, bool runs_after_error, Executor& pool, const TaskOptions& options, Step step,
                   Site site);

template <class F, class T>
concept ThenFunction =
    (std::is_void_v<T> && std::is_invocable_v<std::decay_t<F>&>) || std::is_invocable_v<std::decay_t<F>&, T>;
// A reference that the function returns might refer to its argument, which is gone by then unless it is a reference
// too.
template <class F, class T,
          class Raw = typename std::conditional_t<std::is_void_v<T>, std::invoke_result<std::decay_t<F>&>,
                                                  std::invoke_result<std::decay_t<F>&, T>>::type>
using ThenResult =
    std::conditional_t<std::is_lvalue_reference_v<Raw> && !std::is_object_v<T>, Raw, std::remove_cvref_t<Raw>>;
template <class F>
concept RecoverFunction = std::is_invocable_v<std::decay_t<F>&, std::exception_ptr>;

}  // namespace detail

// A task's result. Every future resolves: with the value, the task's exception, Cancelled or Rejected.
//
// Move-only. Any number of threads may wait on it and cancel it at once; one may call get, once. Inside a task its
// waits are cancellable, and the future is still good after one that threw Cancelled for that reason. An exception
// that is never read goes to the pool's on_error hook. An empty future's waits throw std::future_error.
template <class T>
class Future {
 public:
  Future() = default;
  explicit Future(detail::StateRef state) noexcept : state_(std::move(state)) {}
  Future(Future&&) noexcept = default;
  Future& operator=(Future&& other) noexcept {
    Future(std::move(other)).state_.swap(state_);
    return *this;
  }
  ~Future() {
    if (state_) state_->drop_future();
  }

  T get() {
    wait();
    state_->claim_result();
    return detail::Result<T>::take_from(*state_);
  }
  void wait() const {
    if (!is_ready()) detail::wait_for_task(state_, Duration::forever());
  }
  [[nodiscard]] std::future_status wait_for(Duration limit) const {
    return is_ready() || detail::wait_for_task(state_, limit) ? std::future_status::ready : std::future_status::timeout;
  }
  [[nodiscard]] bool is_ready() const { return state_ && state_->is_ready(); }
  [[nodiscard]] bool valid() const { return state_ && !state_->is_claimed(); }  // as in std::future: until get

  // Cancels the task, and the futures that it was given to wait for. A task that has not started never will. A running
  // task is asked to stop, and the future resolves when the task has ended. Returns false if the task had already ended
  // or been cancelled.
  bool cancel() { return state_ && state_->cancel(); }

  // Runs `function` on `pool` with this future's value, and returns the future of its result. If the function returns
  // a Future, the result is that future's. An error skips the function, and passes to the returned future.
  //
  // The continuation is admitted now, whatever the queue's capacity, so a drain waits for it. If the pool has been shut
  // down, the call throws Rejected. Either way this future is left empty.
  template <detail::ThenFunction<T> F>
  auto then(Executor& pool, F&& function, Site site = Site::current()) && {
    return std::move(*this).then(pool, TaskOptions{}, std::forward<F>(function), site);
  }
  template <detail::ThenFunction<T> F>
  auto then(Executor& pool, std::string_view name, F&& function, Site site = Site::current()) && {
    return std::move(*this).then(pool, TaskOptions{.name = name}, std::forward<F>(function), site);
  }
  template <detail::ThenFunction<T> F>
  auto then(Executor& pool, const TaskOptions& options, F&& function, Site site = Site::current()) && {
    detail::refuse_if_empty(function);
    using Returned = detail::ThenResult<F, T>;
    static_assert(!detail::LazyCoroutineResult<Returned>, "nothing would start this coroutine: return pool.spawn(...)");
    auto step = [function = std::forward<F>(function)](Future& input) mutable -> Returned {
      if constexpr (std::is_void_v<T>) {
        input.get();
        return std::invoke(function);
      } else {
        return std::invoke(function, input.get());
      }
    };
    return detail::continue_with<detail::is_future<Returned>>(*this, false, pool, options, std::move(step), site);
  }

  // As then(), but the function is called with this future's exception, if it has one, and returns a T or a Future<T>
  // to stand in for the value. A value passes through unchanged.
  template <detail::RecoverFunction F>
  Future recover(Executor& pool, F&& function, Site site = Site::current()) && {
    return std::move(*this).recover(pool, TaskOptions{}, std::forward<F>(function), site);
  }
  template <detail::RecoverFunction F>
  Future recover(Executor& pool, std::string_view name, F&& function, Site site = Site::current()) && {
    return std::move(*this).recover(pool, TaskOptions{.name = name}, std::forward<F>(function), site);
  }
  template <detail::RecoverFunction F>
  Future recover(Executor& pool, const TaskOptions& options, F&& function, Site site = Site::current()) && {
    detail::refuse_if_empty(function);
    constexpr bool gives_future = std::is_same_v<std::invoke_result_t<std::decay_t<F>&, std::exception_ptr>, Future>;
    using Returned = std::conditional_t<gives_future, Future, T>;
    auto step = [function = std::forward<F>(function)](Future& input) mutable -> Returned {
      if (input.state_->has_error()) return std::invoke(function, input.take_error());
      if constexpr (gives_future) {
        return std::move(input);
      } else {
        return input.get();
      }
    };
    return detail::continue_with<gives_future>(*this, true, pool, options, std::move(step), site);
  }

 private:
  friend class Executor;
  friend struct detail::FutureAccess;

  std::exception_ptr take_error() {
    try {
      state_->claim_result();
    } catch (...) {
      return std::current_exception();
    }
    return nullptr;
  }

  detail::StateRef state_;
};

// Gives a Future to a result that comes from a callback. It is no task, so no ledger counts it, but a report names it
// when something waits for it.
//
// Move-only. Any thread may keep the promise, once; a second time throws std::future_error. If it is destroyed first,
// its future throws Cancelled. Cancelling the future resolves it at once, and keeping the promise then does nothing.
template <class T>
class Promise {
 public:
  explicit Promise(std::string_view name = {}, Site site = Site::current())
      : state_(new detail::ResultState<T, detail::PromiseState>(name, site)) {}
  explicit Promise(const TaskOptions& options, Site site = Site::current()) : Promise(options.name, site) {}
  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise&& other) noexcept {
    Promise old(std::move(other));
    old.state_.swap(state_);
    std::swap(old.has_given_future_, has_given_future_);
    return *this;
  }
  ~Promise() {
    if (state_) static_cast<detail::PromiseState&>(*state_).abandon();
  }

  // A second call throws std::future_error.
  [[nodiscard]] Future<T> future() {
    detail::PromiseState& shared = state();
    if (std::exchange(has_given_future_, true)) throw std::future_error(std::future_errc::future_already_retrieved);
    return Future<T>(detail::StateRef(shared));
  }

  template <class Value = T>
    requires std::is_convertible_v<Value, T>
  void set_value(Value&& value) {
    keep([&]() -> T { return std::forward<Value>(value); });
  }
  void set_value()
    requires std::is_void_v<T>
  {
    keep([] {});
  }
  void set_exception(std::exception_ptr error) {
    if (!error) throw std::invalid_argument("poolstat: set_exception needs an exception");
    keep([&]() -> T { std::rethrow_exception(std::move(error)); });
  }

  [[nodiscard]] bool is_cancelled() const { return state().is_cancelled(); }

 private:
  [[nodiscard]] detail::PromiseState& state() const {
    if (!state_) throw std::future_error(std::future_errc::no_state);
    return static_cast<detail::PromiseState&>(*state_);
  }
  template <class Compute>
  void keep(Compute compute) {
    if (!state().begin_to_keep()) return;
    const detail::StateRef shared = state_;  // whoever the future wakes may destroy this Promise
    try {
      detail::Result<T>::store(*shared, compute);
    } catch (...) {
      shared->fail(std::current_exception());
    }
    shared->resolve();
  }

  detail::StateRef state_;
  bool has_given_future_ = false;
};

// The result of when_any: which of the futures ended first, and its value.
template <class T>
struct FirstResult {
  std::size_t index;
  T value;
};
template <>
struct FirstResult<void> {
  std::size_t index;
};

// A delayed or periodic task. Copies stand for the same task.
class Timer {
 public:
  Timer() = default;
  explicit Timer(detail::StateRef state) noexcept : state_(std::move(state)) {}

  // Prevents further runs, and asks a run in progress to stop. Returns false if there was nothing left to cancel.
  bool cancel() { return state_ && state_->cancel(); }

 private:
  detail::StateRef state_;
};

}  // namespace poolstat

#include <poolstat/detail/combinators.hpp>

namespace poolstat {

// Resolves when all the futures have ended, with their values in order. A Future<void> gives a std::monostate in a
// tuple. If some fail, the result is the first of their errors that is not Cancelled, or else Cancelled. Cancelling the
// result cancels them all.
template <class... Ts>
[[nodiscard]] Future<std::tuple<detail::ValueOf<Ts>...>> when_all(Future<Ts>... futures) {
  return detail::start_join<detail::AllOfTuple<Ts...>>(std::tuple(std::move(futures)...));
}
// The same for a vector, which gives a vector, or void if its futures do.
template <class T>
[[nodiscard]] Future<detail::VectorOf<T>> when_all(std::vector<Future<T>> futures) {
  return detail::start_join<detail::AllOfVector<T>>(std::move(futures));
}

// Resolves as the first of the futures ends, with its value or its error. Cancels the others, and does not wait for
// them. Throws std::invalid_argument if there are none.
template <class T>
[[nodiscard]] Future<FirstResult<T>> when_any(std::vector<Future<T>> futures) {
  return detail::start_join<detail::AnyOfVector<T>>(std::move(futures));
}
template <class T, std::same_as<Future<T>>... Others>
[[nodiscard]] Future<FirstResult<T>> when_any(Future<T> first, Others... others) {
  std::vector<Future<T>> futures;
  futures.reserve(1 + sizeof...(others));
  futures.push_back(std::move(first));
  (futures.push_back(std::move(others)), ...);
  return when_any(std::move(futures));
}

}  // namespace poolstat
