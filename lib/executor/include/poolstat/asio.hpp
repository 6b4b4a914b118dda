// A pool as an executor of asio, standalone (1.19 or later) or Boost's (1.74 or later).
//
//   auto executor = poolstat::asio_executor(cpu, "http");
//   asio::co_spawn(executor, serve(std::move(socket)), asio::detached);
//   Price price = co_await poolstat::async_get(cpu.submit(quote), asio::use_awaitable);
//
// Each handler is a task. Outstanding work is a hold: a drain waits for it, and admits handlers until none is left,
// whatever the queue's capacity. shutdown_now and close cancel the handlers and give up the holds.
//
// This header uses the asio that was included before it. If none was, it uses each one that is installed. Define
// POOLSTAT_ASIO_STANDALONE or POOLSTAT_ASIO_BOOST to choose instead.
#pragma once

#include <concepts>
#include <poolstat/detail/outside_work.hpp>
#include <poolstat/executor.hpp>
#include <utility>

#if !defined(POOLSTAT_ASIO_STANDALONE) && !defined(POOLSTAT_ASIO_BOOST)
#if defined(ASIO_DETAIL_CONFIG_HPP) || \
    (!defined(BOOST_ASIO_DETAIL_CONFIG_HPP) && __has_include(<asio/cancellation_signal.hpp>))
#define POOLSTAT_ASIO_STANDALONE
#endif
// A Boost that is too old to have cancellation cannot share a file with standalone asio.
#if defined(BOOST_ASIO_DETAIL_CONFIG_HPP) || \
    (!defined(ASIO_DETAIL_CONFIG_HPP) && __has_include(<boost/asio/cancellation_signal.hpp>)) || \
    (!defined(POOLSTAT_ASIO_STANDALONE) && __has_include(<boost/asio/any_io_executor.hpp>))
#define POOLSTAT_ASIO_BOOST
#endif
#endif
#if !defined(POOLSTAT_ASIO_STANDALONE) && !defined(POOLSTAT_ASIO_BOOST)
#error "poolstat/asio.hpp needs asio 1.19 or Boost 1.74, or a later version"
#endif

#ifdef POOLSTAT_ASIO_STANDALONE
#include <asio/associated_cancellation_slot.hpp>
#include <asio/dispatch.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/system_executor.hpp>
#endif
#ifdef POOLSTAT_ASIO_BOOST
#if __has_include(<boost/asio/associated_cancellation_slot.hpp>)
#include <boost/asio/associated_cancellation_slot.hpp>
#endif
#include <boost/asio/dispatch.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>
#endif

namespace poolstat {
namespace detail {
struct AsioAccess;
}

// Fits any_io_executor, make_strand, bind_executor and co_spawn, and sockets and timers may be constructed on it. Any
// thread may use it. It may outlive its pool, and then destroys the handlers that it is given.
class AsioExecutor {
 public:
  AsioExecutor(Executor& pool, const TaskOptions& options, Site site = Site::current())
      : source_(detail::make_handler_source(pool, options, site)) {}
  // A move leaves the source usable, as with asio's own executors, and takes only its hold.
  AsioExecutor(AsioExecutor&& other) noexcept
      : source_(other.source_),  // NOLINT(performance-move-constructor-init)
        hold_(std::move(other.hold_)),
        never_blocks_(other.never_blocks_) {}
  AsioExecutor(const AsioExecutor&) noexcept = default;
  AsioExecutor& operator=(AsioExecutor other) noexcept {
    source_.swap(other.source_);
    hold_.swap(other.hold_);
    never_blocks_ = other.never_blocks_;
    return *this;
  }

  // Queues `function` as a task, also for asio::dispatch. It does not throw Rejected.
  template <class F>
  void execute(F&& function) const {
    using Stored = Handler<std::decay_t<F>>;
    const std::shared_ptr<const detail::HandlerSource> source = source_;  // `function` may own this executor
    const std::shared_ptr<const detail::WorkHold> hold = hold_;
    detail::Cell cell;
    cell.callable.emplace<Stored>(Stored{source, std::forward<F>(function)});
    detail::post_handler(*source, hold.get(), cell);
  }

  friend bool operator==(const AsioExecutor& left, const AsioExecutor& right) noexcept {
    return left.source_ == right.source_ && !left.hold_ == !right.hold_ && left.never_blocks_ == right.never_blocks_;
  }

 private:
  friend struct detail::AsioAccess;

  template <class F>
  struct Handler {
    void operator()(detail::TaskState* /*state*/) { static_cast<void>(function()); }

    std::shared_ptr<const detail::HandlerSource> source;  // keeps asio's services until `function` is destroyed
    F function;
  };

  std::shared_ptr<const detail::HandlerSource> source_;
  std::shared_ptr<const detail::WorkHold> hold_;  // set for outstanding_work.tracked
  bool never_blocks_ = false;                     // a strand asks, to tell post from dispatch
};

// Each handler is a task of `pool` with this name, or these options, and this call's site.
[[nodiscard]] inline AsioExecutor asio_executor(Executor& pool, std::string_view name = {},
                                                Site site = Site::current()) {
  return {pool, TaskOptions{.name = name}, site};
}
[[nodiscard]] inline AsioExecutor asio_executor(Executor& pool, const TaskOptions& options,
                                                Site site = Site::current()) {
  return {pool, options, site};
}

namespace detail {

struct AsioAccess {
  static EventLoop& event_loop(const AsioExecutor& executor, EventLoopFactory factory) {
    return event_loop_of(*executor.source_, factory);
  }
  static bool never_blocks(const AsioExecutor& executor) { return executor.never_blocks_; }
  static bool is_tracked(const AsioExecutor& executor) { return executor.hold_ != nullptr; }
  static AsioExecutor with_never_blocking(AsioExecutor executor, bool never_blocks) {
    executor.never_blocks_ = never_blocks;
    return executor;
  }
  static AsioExecutor with_tracking(AsioExecutor executor, bool is_tracked) {
    executor.hold_ = is_tracked ? hold_pool(*executor.source_, executor.hold_) : nullptr;
    return executor;
  }
};

template <class T>
struct GetSignature {
  static_assert(std::is_default_constructible_v<T>, "asio passes a T along with an error: use a std::optional<T>");
  using Type = void(std::exception_ptr, T);
};
template <>
struct GetSignature<void> {
  using Type = void(std::exception_ptr);
};

template <class T, class Handler>
void call_with_result(Future<T>& ready, Handler&& handler) {
  std::exception_ptr error;
  Result<T> result;
  try {
    if constexpr (std::is_void_v<T>) {
      ready.get();
    } else {
      result.set(ready.get());
    }
  } catch (...) {
    error = std::current_exception();
  }
  if constexpr (std::is_void_v<T>) {
    std::forward<Handler>(handler)(std::move(error));
  } else {
    T value = error ? T() : result.take();
    std::forward<Handler>(handler)(std::move(error), std::move(value));
  }
}

#ifdef POOLSTAT_ASIO_STANDALONE
namespace standalone_asio {
namespace net = ::asio;
#define POOLSTAT_ASIO_HAS_SLOTS
#include <poolstat/detail/asio_binding.hpp>
}  // namespace standalone_asio
#endif
#ifdef POOLSTAT_ASIO_BOOST
namespace boost_asio {
namespace net = ::boost::asio;
#if __has_include(<boost/asio/associated_cancellation_slot.hpp>)
#define POOLSTAT_ASIO_HAS_SLOTS
#endif
#include <poolstat/detail/asio_binding.hpp>  // NOLINT(readability-duplicate-include)
}  // namespace boost_asio
#endif

}  // namespace detail

// asio finds an executor's properties by argument-dependent lookup.
#ifdef POOLSTAT_ASIO_STANDALONE
using detail::standalone_asio::query;    // NOLINT(misc-unused-using-decls)
using detail::standalone_asio::require;  // NOLINT(misc-unused-using-decls)
#endif
#ifdef POOLSTAT_ASIO_BOOST
using detail::boost_asio::query;    // NOLINT(misc-unused-using-decls)
using detail::boost_asio::require;  // NOLINT(misc-unused-using-decls)
#endif

// Waits for `future` without holding a thread. The signature is void(std::exception_ptr, T), or
// void(std::exception_ptr) for a Future<void>. Terminal or partial cancellation cancels the future. A handler that has
// no executor of its own runs on the thread that resolves the future, and must not throw.
template <class T, class Token>
auto async_get(Future<T> future, Token&& token) {
#if defined(POOLSTAT_ASIO_STANDALONE) && defined(POOLSTAT_ASIO_BOOST)
  if constexpr (detail::boost_asio::OwnToken<std::remove_cvref_t<Token>>) {
    return detail::boost_asio::initiate_get(std::move(future), std::forward<Token>(token));
  } else {
    return detail::standalone_asio::initiate_get(std::move(future), std::forward<Token>(token));
  }
#elif defined(POOLSTAT_ASIO_BOOST)
  return detail::boost_asio::initiate_get(std::move(future), std::forward<Token>(token));
#else
  return detail::standalone_asio::initiate_get(std::move(future), std::forward<Token>(token));
#endif
}

}  // namespace poolstat
