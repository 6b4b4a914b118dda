// Coroutines as tasks.
//
//   poolstat::Async<Receipt> checkout(Order order) {
//     const Price price = co_await cpu.submit("price", quote);
//     co_await poolstat::resume_on(io);
//     co_return charge(order, price);
//   }
//   poolstat::Future<Receipt> receipt = cpu.spawn("checkout", checkout(order));
//
// A spawned coroutine is one task, with one stop state, until it ends. It holds no thread while it is suspended, a
// drain waits for it, and a report shows where it is suspended and what it awaits. A stop request resumes it with
// Cancelled, so its destructors run. Do not hold a mutex across a co_await, which may resume on another thread.
#pragma once

#include <poolstat/detail/coroutine_task.hpp>
#include <poolstat/executor.hpp>

namespace poolstat {
namespace detail {

struct ResumeOn {
  Pool& pool;
};
struct ResumeAfter {
  Duration duration;
};

template <class T>
class AsyncPromise;
struct AsyncAccess;

}  // namespace detail

// The return type of a coroutine. It does nothing until it is spawned or awaited, either of which takes it as an
// rvalue. So pass its arguments by value, unless they outlive it. Destroying one that has not started runs none of it.
//
// It may await another Async, a Future, resume_on, resume_after, or an awaitable of another library. Each resumes on
// the pool that the task was on, except resume_on. Awaiting a Future as an rvalue takes it over, so that cancelling the
// task cancels that future too.
template <class T>
class [[nodiscard]] Async {
 public:
  using promise_type = detail::AsyncPromise<T>;

  Async(Async&& other) noexcept : coroutine_(std::exchange(other.coroutine_, nullptr)) {}
  Async& operator=(Async&& other) noexcept {
    Async old(std::move(other));
    std::swap(old.coroutine_, coroutine_);
    return *this;
  }
  ~Async() {
    if (coroutine_) coroutine_.destroy();
  }

 private:
  template <class>
  friend class detail::AsyncPromise;
  friend struct detail::AsyncAccess;
  explicit Async(std::coroutine_handle<promise_type> coroutine) : coroutine_(coroutine) {}

  std::coroutine_handle<promise_type> coroutine_;
};

// Continues on a worker of `pool`, and stays on that pool. Naming the present pool lets its other tasks run first.
// Throws Cancelled after a stop request, and Rejected if `pool` is not the task's own and has been shut down.
[[nodiscard]] inline detail::ResumeOn resume_on(Executor& pool) { return {detail::pool_of(pool)}; }

// Continues after `duration`. Throws Cancelled on a stop request.
[[nodiscard]] inline detail::ResumeAfter resume_after(Duration duration) { return {duration}; }

}  // namespace poolstat

#include <poolstat/detail/async_promise.hpp>
