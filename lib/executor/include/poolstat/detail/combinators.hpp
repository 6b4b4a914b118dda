// The typed halves of then, when_all and when_any. Only future.hpp includes this, after it has defined Future.
#pragma once

#include <poolstat/future.hpp>

namespace poolstat::detail {

template <class T>
using ValueOf = std::conditional_t<std::is_void_v<T>, std::monostate, T>;
template <class T>
using StoredAs =
    std::conditional_t<std::is_reference_v<T>, std::reference_wrapper<std::remove_reference_t<T>>, std::remove_cv_t<T>>;
template <class T>
using VectorOf = std::conditional_t<std::is_void_v<T>, void, std::vector<StoredAs<ValueOf<T>>>>;

template <class T>
ValueOf<T> value_of(Future<T>& ready) {
  if constexpr (std::is_void_v<T>) {
    ready.get();
    return {};
  } else {
    return ready.get();
  }
}

template <class... Ts>
std::vector<StateRef> states_of(const std::tuple<Future<Ts>...>& futures) {
  return std::apply([](const auto&... each) { return std::vector<StateRef>{FutureAccess::state_of(each)...}; },
                    futures);
}
template <class T>
std::vector<StateRef> states_of(const std::vector<Future<T>>& futures) {
  std::vector<StateRef> states;
  states.reserve(futures.size());
  for (const Future<T>& future : futures) states.push_back(FutureAccess::state_of(future));
  return states;
}

// A Join that owns its input futures until it has collected their results.
template <class T, class Futures, Join::Needs Need>
class JoinOf : public ResultState<T, Join> {
 public:
  using Value = T;
  explicit JoinOf(Futures futures) : ResultState<T, Join>(Need), futures_(std::move(futures)) {}

 protected:
  Futures futures_;
};

template <class State, class Futures>
Future<typename State::Value> start_join(Futures futures) {
  std::vector<StateRef> inputs = states_of(futures);
  auto* join = new State(std::move(futures));
  Future<typename State::Value> future((StateRef(join)));
  join->start(std::move(inputs));
  return future;
}

template <class... Ts>
struct AllOfTuple final : JoinOf<std::tuple<ValueOf<Ts>...>, std::tuple<Future<Ts>...>, Join::Needs::all> {
  using Values = std::tuple<ValueOf<Ts>...>;
  using AllOfTuple::JoinOf::JoinOf;

  StateRef collect(std::size_t /*last*/) override {
    auto futures = std::move(this->futures_);
    if (this->take_first_error(states_of(futures))) return {};
    const auto gather = [](auto&... each) { return Values(value_of(each)...); };
    Result<Values>::store(*this, [&] { return std::apply(gather, futures); });
    return {};
  }
};

template <class T>
struct AllOfVector final : JoinOf<VectorOf<T>, std::vector<Future<T>>, Join::Needs::all> {
  using AllOfVector::JoinOf::JoinOf;

  StateRef collect(std::size_t /*last*/) override {
    std::vector<Future<T>> futures = std::move(this->futures_);
    if (this->take_first_error(states_of(futures))) return {};
    if constexpr (!std::is_void_v<T>) {
      VectorOf<T> values;
      values.reserve(futures.size());
      for (Future<T>& future : futures) values.push_back(future.get());
      Result<VectorOf<T>>::store(*this, [&] { return std::move(values); });
    }
    return {};
  }
};

template <class T>
struct AnyOfVector final : JoinOf<FirstResult<T>, std::vector<Future<T>>, Join::Needs::any> {
  using AnyOfVector::JoinOf::JoinOf;

  StateRef collect(std::size_t last) override {
    std::vector<Future<T>> futures = std::move(this->futures_);
    if (this->take_first_error({FutureAccess::state_of(futures[last])})) return {};
    Result<FirstResult<T>>::store(*this, [&] {
      if constexpr (std::is_void_v<T>) {
        return FirstResult<T>{last};
      } else {
        return FirstResult<T>{last, futures[last].get()};
      }
    });
    return {};
  }
};

// Waits for a future, and then for the future that is its value.
template <class T>
struct Unwrapping final : JoinOf<T, std::tuple<Future<Future<T>>>, Join::Needs::all> {
  using Unwrapping::JoinOf::JoinOf;

  StateRef collect(std::size_t /*last*/) override {
    if (Future<Future<T>> outer = std::move(std::get<0>(this->futures_)); outer.valid()) {
      if (this->take_first_error({FutureAccess::state_of(outer)})) return {};
      inner = outer.get();
      return FutureAccess::state_of(inner);
    }
    Future<T> ended = std::move(inner);
    if (!this->take_first_error({FutureAccess::state_of(ended)})) {
      Result<T>::store(*this, [&]() -> T { return ended.get(); });
    }
    return {};
  }

  Future<T> inner;
};

template <class T>
Future<T> unwrap(Future<Future<T>> nested) {
  return start_join<Unwrapping<T>>(std::tuple<Future<Future<T>>>(std::move(nested)));
}

template <class T, class Step, class Returned>
struct ContinuationBody {
  void operator()(TaskState* state) {
    Result<Returned>::store(*state, [&]() -> decltype(auto) { return step(input); });
  }
  Future<T> input;
  Step step;
};

template <bool Unwraps, class T, class Step>
auto continue_with(Future<T>& input, bool runs_after_error, Executor& pool, const TaskOptions& options, Step step,
                   Site site) {
  using Returned = std::invoke_result_t<Step&, Future<T>&>;
  using Body = ContinuationBody<T, Step, Returned>;

  auto* continuation = new ResultState<Returned, Continuation>(FutureAccess::state_of(input), runs_after_error);
  Cell cell{.state = StateRef(continuation)};
  cell.callable.emplace<Body>(Body{std::move(input), std::move(step)});
  Future<Returned> future(cell.state);
  continuation->attach(pool_of(pool), cell, options, site);
  if constexpr (Unwraps) {
    return unwrap(std::move(future));
  } else {
    return future;
  }
}

}  // namespace poolstat::detail
