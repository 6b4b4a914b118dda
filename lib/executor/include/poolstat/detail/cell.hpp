// A task as the queue holds it, and how a user's callable becomes one.
#pragma once

#include <cstdint>
#include <poolstat/detail/attachment.hpp>
#include <poolstat/detail/callable.hpp>
#include <poolstat/detail/lazy_coroutine.hpp>
#include <poolstat/detail/task_state.hpp>
#include <poolstat/stop_token.hpp>
#include <type_traits>

namespace poolstat::record {
class Group;
}

namespace poolstat::detail {

struct Cell {
  Callable callable;
  StateRef state;
  std::uint64_t id = 0;
  std::uint64_t queued_at = 0;  // in the record's ticks
  record::Group* group = nullptr;
  Attachment attachment{};
};

template <class F>
concept TaskFunction = std::is_invocable_v<std::decay_t<F>&> || std::is_invocable_v<std::decay_t<F>&, StopToken>;

template <class F>
using ResultOf = std::remove_cv_t<
    typename std::conditional_t<std::is_invocable_v<std::decay_t<F>&>, std::invoke_result<std::decay_t<F>&>,
                                std::invoke_result<std::decay_t<F>&, StopToken>>::type>;

// Calls F, with a StopToken if F takes one, and stores the result in the task's state unless Returned is void.
template <class F, class Returned>
struct Body {
  template <class Source>
    requires(!std::is_same_v<std::remove_cvref_t<Source>, Body>)
  explicit Body(Source&& source) : function(std::forward<Source>(source)) {}

  decltype(auto) call() {
    if constexpr (std::is_invocable_v<F&>) {
      return function();
    } else {
      return function(this_task::stop_token());
    }
  }
  void operator()([[maybe_unused]] TaskState* state) {
    if constexpr (std::is_void_v<Returned>) {
      static_cast<void>(call());
    } else {
      Result<Returned>::store(*state, [this]() -> decltype(auto) { return call(); });
    }
  }

  F function;
};

[[noreturn]] void refuse_empty_callable();
[[noreturn]] void refuse_lazy_coroutine();

template <class Plain>
void refuse_if_empty([[maybe_unused]] const Plain& function) {
  // Only pointers and wrappers such as std::function can be empty. A lambda also converts to bool, but implicitly,
  // which is how this test excludes it.
  if constexpr (std::is_pointer_v<Plain> ||
                (std::is_constructible_v<bool, const Plain&> && !std::is_convertible_v<const Plain&, bool>)) {
    if (!function) refuse_empty_callable();
  }
}

template <class Result, class F>
Cell make_cell(F&& function) {
  refuse_if_empty(function);
  // With no future to receive it, the coroutine would be destroyed before its first line.
  if constexpr (std::is_void_v<Result> && LazyCoroutineResult<ResultOf<F>>) refuse_lazy_coroutine();
  Cell cell;
  cell.callable.emplace<Body<std::decay_t<F>, Result>>(std::forward<F>(function));
  return cell;
}

// Undoes make_cell's move. A lambda cannot be assigned to, so it is made anew in its place.
template <class F>
void move_back(Cell& cell, F& original) noexcept {
  F& moved = cell.callable.get<Body<F, void>>().function;
  if constexpr (std::is_move_assignable_v<F>) {
    original = std::move(moved);
  } else {
    std::destroy_at(std::addressof(original));
    std::construct_at(std::addressof(original), std::move(moved));
  }
}

}  // namespace poolstat::detail
