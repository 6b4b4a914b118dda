// The typed half of a coroutine. Only coroutine.hpp includes this, after it has defined Async.
#pragma once

#include <poolstat/coroutine.hpp>

namespace poolstat::detail {

struct AsyncAccess {
  template <class T>
  static AsyncPromise<T>& promise_of(const Async<T>& async) {
    if (!async.coroutine_) throw std::invalid_argument("poolstat: this Async is empty: it was moved from");
    return async.coroutine_.promise();
  }
  template <class T>
  static AsyncPromise<T>& release(Async<T>& async) {
    return std::exchange(async.coroutine_, nullptr).promise();
  }
};

template <class T>
struct AsyncAwaiter {
  [[nodiscard]] bool await_ready() const { return false; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> caller) {
    caller.promise().task->call(AsyncAccess::promise_of(callee), site);
  }
  T await_resume() { return AsyncAccess::promise_of(callee).take_result(); }

  Async<T> callee;
  Site site;
};

// `Held` is a Future, or a reference to one.
template <class Held>
class FutureAwaiter final : public FutureSuspension {
 public:
  FutureAwaiter(Held&& future, Site site)
      : FutureSuspension(*FutureAccess::state_of(future), !std::is_reference_v<Held>, site),
        held_(std::forward<Held>(future)) {}

  [[nodiscard]] bool await_ready() const { return future_.is_ready(); }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> coroutine) {
    future_.prepare_to_listen();
    suspend(coroutine.promise());
  }
  decltype(auto) await_resume() {
    throw_if_interrupted();
    return held_.get();
  }

 private:
  Held held_;
};

template <class Awaitable>
decltype(auto) awaiter_of(Awaitable&& awaitable) {
  if constexpr (requires { std::forward<Awaitable>(awaitable).operator co_await(); }) {
    return std::forward<Awaitable>(awaitable).operator co_await();
  } else if constexpr (requires { operator co_await(std::forward<Awaitable>(awaitable)); }) {
    return operator co_await(std::forward<Awaitable>(awaitable));
  } else {
    return static_cast<Awaitable&>(awaitable);  // a temporary lives until the end of the co_await
  }
}

template <class Awaitable>
class ForeignAwaiter final : public ForeignSuspension {
 public:
  ForeignAwaiter(Awaitable&& awaitable, Site site)
      : ForeignSuspension(site), awaiter_(detail::awaiter_of(std::forward<Awaitable>(awaitable))) {}

  [[nodiscard]] bool await_ready() { return awaiter_.await_ready(); }
  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> coroutine) {
    const std::coroutine_handle<> proxy = make_proxy();
    CoroutineFrame& frame = coroutine.promise();
    suspend(frame);
    Suspension* const self = std::exchange(frame.suspension, nullptr);  // in case the awaiter throws or declines
    using Answer = decltype(awaiter_.await_suspend(proxy));
    if constexpr (std::is_void_v<Answer>) {
      awaiter_.await_suspend(proxy);
    } else if constexpr (std::is_same_v<Answer, bool>) {
      if (!awaiter_.await_suspend(proxy)) return false;
    } else {
      awaiter_.await_suspend(proxy).resume();
    }
    frame.suspension = self;
    return true;
  }
  decltype(auto) await_resume() { return awaiter_.await_resume(); }

 private:
  decltype(detail::awaiter_of(std::declval<Awaitable>())) awaiter_;
};

template <class Awaitable>
concept ForeignAwaitable =
    requires(Awaitable&& awaitable) { detail::awaiter_of(std::forward<Awaitable>(awaitable)).await_ready(); };

template <class T>
class ReturnsValue {
 public:
  template <class Value = T>
    requires std::is_convertible_v<Value, T>
  void return_value(Value&& value) {
    result_.set([&]() -> T { return std::forward<Value>(value); }());
  }

 protected:
  Result<T> result_;
};
template <>
class ReturnsValue<void> {
 public:
  void return_void() {}

 protected:
  [[no_unique_address]] Result<void> result_;
};

template <class T>
class AsyncPromise : public CoroutineFrame, public ReturnsValue<T> {
 public:
  // Being user-provided, this keeps the compiler from initialising the promise with the coroutine's arguments.
  AsyncPromise() { handle = std::coroutine_handle<AsyncPromise>::from_promise(*this); }

  Async<T> get_return_object() { return Async<T>(std::coroutine_handle<AsyncPromise>::from_promise(*this)); }
  std::suspend_always initial_suspend() { return {}; }
  std::suspend_always final_suspend() noexcept { return {}; }
  void unhandled_exception() {
    error = std::current_exception();
    if (!error) throw;  // the unwinding of pthread_exit, which must go on
  }
  T take_result() {
    if (error) std::rethrow_exception(std::exchange(error, nullptr));
    return this->result_.take();
  }

  template <class U>
  AsyncAwaiter<U> await_transform(Async<U>&& callee, Site site = Site::current()) {
    return {std::move(callee), site};
  }
  template <class U>
  FutureAwaiter<Future<U>> await_transform(Future<U>&& future, Site site = Site::current()) {
    return {std::move(future), site};
  }
  template <class U>
  FutureAwaiter<Future<U>&> await_transform(Future<U>& future, Site site = Site::current()) {
    return {future, site};
  }
  MoveSuspension await_transform(ResumeOn request, Site site = Site::current()) { return {request.pool, site}; }
  SleepSuspension await_transform(ResumeAfter request, Site site = Site::current()) { return {request.duration, site}; }
  template <ForeignAwaitable Awaitable>
  ForeignAwaiter<Awaitable> await_transform(Awaitable&& awaitable, Site site = Site::current()) {
    return {std::forward<Awaitable>(awaitable), site};
  }
};

template <class T>
class CoroutineState final : public ResultState<T, CoroutineTask> {
 public:
  using ResultState<T, CoroutineTask>::ResultState;

 private:
  void store_result(CoroutineFrame& root) override {
    Result<T>::store(*this, [&]() -> T { return static_cast<AsyncPromise<T>&>(root).take_result(); });
  }
};

// The callable of a coroutine that has not started. Its task's state must be a CoroutineState<T>.
template <class T>
struct CoroutineStart {
  void operator()(TaskState* state) { static_cast<CoroutineTask*>(state)->start(AsyncAccess::release(root)); }
  Async<T> root;
};

#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"  // GCC 12 warns that the frame holds the caller's lambda
#endif
// The function is a parameter of this coroutine, so its captures live as long as the coroutine that it returns.
template <class F>
ResultOf<F> call_coroutine(F function) {
  if constexpr (std::is_invocable_v<F&>) {
    co_return co_await function();
  } else {
    co_return co_await function(this_task::stop_token());
  }
}
#pragma GCC diagnostic pop

template <class T>
Cell make_coroutine_cell(Async<T> coroutine) {
  static_cast<void>(AsyncAccess::promise_of(coroutine));  // refuses an empty one
  Cell cell{.state = StateRef(new CoroutineState<T>)};
  cell.callable.emplace<CoroutineStart<T>>(CoroutineStart<T>{std::move(coroutine)});
  return cell;
}

template <TaskFunction F>
Cell make_coroutine_cell(F&& function) {
  refuse_if_empty(function);
  return make_coroutine_cell(call_coroutine<std::decay_t<F>>(std::forward<F>(function)));
}

}  // namespace poolstat::detail
