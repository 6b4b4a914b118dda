// What a job's handler may be, and what it may return.
#pragma once

#include <functional>
#include <memory>
#include <poolstat/detail/lazy_coroutine.hpp>
#include <poolstat/executor.hpp>
#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>

#ifdef __cpp_impl_coroutine
#include <poolstat/coroutine.hpp>
#endif

namespace poolstat {

// A handler may return one of these to say what becomes of its job. If the handler has seen a stop request the job is
// refunded instead, whatever it returns. The reason is stored as the job's last error.
class [[nodiscard]] JobResult {
 public:
  enum class Kind { done, retry, dead };

  static JobResult done() { return {Kind::done, std::chrono::seconds(0), {}}; }
  // Uses up the attempt as an exception does, but waits for `delay` in place of the back-off.
  static JobResult retry_after(Duration delay, std::string reason = "its handler asked for a retry") {
    return {Kind::retry, delay, std::move(reason)};
  }
  // Gives up, however many attempts are left. A periodic job gives up this run only.
  static JobResult dead(std::string reason = "its handler gave up") {
    return {Kind::dead, std::chrono::seconds(0), std::move(reason)};
  }

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] Duration delay() const { return delay_; }
  [[nodiscard]] const std::string& reason() const { return reason_; }

 private:
  JobResult(Kind kind, Duration delay, std::string reason) : kind_(kind), delay_(delay), reason_(std::move(reason)) {}

  Kind kind_;
  Duration delay_;
  std::string reason_;
};

namespace durable {

template <class F>
concept JobFunction =
    std::is_invocable_v<std::decay_t<F>&, const Job&> || std::is_invocable_v<std::decay_t<F>&, const Job&, StopToken>;

class CoroutineHandler {
 public:
  virtual ~CoroutineHandler() = default;
  virtual Async<JobResult> call(const Job& job) = 0;  // this and `job` must outlive the coroutine
};

// Has either `call` or `coroutine`, unless it was made from an empty function.
struct Handler {
  std::function<JobResult(const Job&)> call;
  Site site;
  std::shared_ptr<CoroutineHandler> coroutine{};
};

// std::error_code, and types such as Boost's that stand in for it.
template <class R>
concept ErrorCode = requires(const R& code) { code.category(); } && std::is_convertible_v<const R&, std::error_code>;

template <class F>
decltype(auto) call_handler(F& function, const Job& job) {
  if constexpr (std::is_invocable_v<F&, const Job&>) {
    return function(job);
  } else {
    return function(job, this_task::stop_token());
  }
}

template <class R>
inline constexpr bool is_async = false;

template <class Function, class Returned>
class CoroutineHandlerFor;

#ifdef __cpp_impl_coroutine

template <class T>
inline constexpr bool is_async<Async<T>> = true;

// The braces keep a generic parameter from matching, and its body from being instantiated with the wrong token.
template <class Function>
concept TakesStandardToken = requires(Function& function, const Job& job) { function(job, {std::stop_token()}); };

template <class Function, class T>
class CoroutineHandlerFor<Function, Async<T>> final : public CoroutineHandler {
 public:
  explicit CoroutineHandlerFor(Function function) : function_(std::move(function)) {}

  Async<JobResult> call(const Job& job) override {
    // The handler may take either kind of token by reference, so both live in this frame.
    StopToken token;
    std::stop_token standard_token;
    const auto start = [&]() -> Async<T> {
      if constexpr (std::is_invocable_v<Function&, const Job&>) {
        return function_(job);
      } else if constexpr (TakesStandardToken<Function>) {
        standard_token = this_task::stop_token();
        return function_(job, std::move(standard_token));
      } else {
        token = this_task::stop_token();
        return function_(job, std::move(token));
      }
    };
    if constexpr (std::is_same_v<T, JobResult>) {
      co_return co_await start();
    } else if constexpr (ErrorCode<T>) {
      const std::error_code code = co_await start();
      if (code) throw std::system_error(code);
      co_return JobResult::done();
    } else {
      static_cast<void>(co_await start());
      co_return JobResult::done();
    }
  }

 private:
  Function function_;
};

#endif

template <class F>
Handler make_handler(F&& function, Site site) {
  using Function = std::decay_t<F>;
  using Returned =
      std::remove_cvref_t<decltype(durable::call_handler(std::declval<Function&>(), std::declval<const Job&>()))>;
  if constexpr (requires { function == nullptr; } && !std::is_function_v<std::remove_reference_t<F>> &&
                !std::is_empty_v<Function>) {
    if (function == nullptr) return {};
  }
  if constexpr (is_async<Returned>) {
    return {{}, site, std::make_shared<CoroutineHandlerFor<Function, Returned>>(std::forward<F>(function))};
  } else {
    if (detail::LazyCoroutineResult<Returned>) {
      throw std::invalid_argument(
          "poolstat: a job's handler cannot be a lazy coroutine, because nothing would start it; return a "
          "poolstat::Async, or pass a function that runs the coroutine and waits for its end");
    }
    // Held by shared_ptr, because std::function must be copyable and a handler may be move-only.
    return {[shared = std::make_shared<Function>(std::forward<F>(function))](const Job& job) -> JobResult {
              if constexpr (std::is_same_v<Returned, JobResult>) {
                return durable::call_handler(*shared, job);
              } else if constexpr (ErrorCode<Returned>) {
                if (const std::error_code code = durable::call_handler(*shared, job)) throw std::system_error(code);
                return JobResult::done();
              } else {
                static_cast<void>(durable::call_handler(*shared, job));
                return JobResult::done();
              }
            },
            site};
  }
}

}  // namespace durable
}  // namespace poolstat
