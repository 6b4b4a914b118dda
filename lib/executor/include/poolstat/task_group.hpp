// Tasks that are started together and waited for together.
//
//   poolstat::TaskGroup group(cpu, "thumbnails");
//   for (Image& image : images) group.post([&] { resize(image); });
//   group.wait();
//
//   poolstat::parallel_for(cpu, "score", std::size_t{0}, rows.size(), [&](std::size_t i) { score(rows[i]); });
//
// Neither wait() nor the destructor returns or throws while a child runs, so children may use the caller's local
// variables that were declared before the group. A worker of the pool that waits runs the group's children itself, so
// groups may nest on a pool of one thread.
#pragma once

#include <concepts>
#include <poolstat/detail/stored_options.hpp>
#include <poolstat/executor.hpp>

namespace poolstat {
namespace detail {
class ParallelLoop;
class Runner;
}  // namespace detail

// Any thread may post and cancel, the children included. One thread at a time may wait, and it must not be a child.
class TaskGroup {
 public:
  // The name and the options are those of each child.
  explicit TaskGroup(Executor& pool, std::string_view name = {}) : pool_(detail::pool_of(pool)), options_(name) {}
  TaskGroup(Executor& pool, const TaskOptions& options) : pool_(detail::pool_of(pool)), options_(options) {}
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  // Waits for the children, after cancelling them if an exception is unwinding. An error that wait() has not thrown
  // goes to the pool's on_error hook.
  ~TaskGroup();

  // A child that one of the pool's own tasks posts is part of that task's work, so it is admitted even if the queue is
  // full or the pool is draining. From elsewhere it is submitted as by Executor::post.
  template <detail::TaskFunction F>
  void post(F&& function, Site site = Site::current()) {
    detail::Cell cell = detail::make_cell<void>(std::forward<F>(function));
    admit(cell, options_, site, true);
  }
  template <detail::TaskFunction F>
  void post(std::string_view name, F&& function, Site site = Site::current()) {
    post(TaskOptions{.name = name}, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  void post(const TaskOptions& options, F&& function, Site site = Site::current()) {
    detail::Cell cell = detail::make_cell<void>(std::forward<F>(function));
    admit(cell, detail::StoredOptions(options), site, true);
  }

  // Waits until every child has ended. The first exception from a child cancels the others, and is rethrown here. A
  // stop request for the calling task also cancels them. wait() throws Cancelled after that, and if any child was
  // cancelled. The group can be used again afterwards.
  void wait();

  // Cancels the children, and any that are posted before wait() returns. Does not wait.
  void cancel();

 private:
  friend class detail::ParallelLoop;
  class Child;
  bool admit(detail::Cell& cell, const detail::StoredOptions& options, Site site, bool must_admit);
  [[nodiscard]] bool has_children();
  void wait_for_children();
  [[nodiscard]] bool take_child(detail::Runner& runner, detail::Cell& cell, std::uint64_t now);
  [[nodiscard]] bool is_waiting_for(const detail::Cell& queued) const;
  [[nodiscard]] bool look_for_descendant(detail::Runner& runner, detail::Cell& cell);
  void sleep_until_change(bool can_run_children);
  void on_child_end(Child& child, Outcome outcome) noexcept;

  detail::Pool& pool_;
  const detail::StoredOptions options_;
  const int uncaught_exceptions_ = std::uncaught_exceptions();
  std::atomic<std::uint32_t> changes_ = 0;         // a futex
  std::atomic<const TaskGroup*> outer_ = nullptr;  // while a child of that group waits for this one

  detail::SpinLock lock_;  // guards the rest
  bool is_cancelled_ = false;
  bool wakes_for_new_child_ = false;
  Child *oldest_ = nullptr, *newest_ = nullptr;  // of the children that have not ended
  const Child* awaited_ = nullptr;               // the child whose end wakes the waiter
  detail::StateRef first_failed_;
};

namespace detail {

// Shares the numbers from 0 to `count` among a pool's workers.
class ParallelLoop {
 public:
  using Body = std::function<void(std::uint64_t from, std::uint64_t to)>;
  static void run(Executor& pool, const TaskOptions& options, std::uint64_t count, const Body& body, Site site);
};

}  // namespace detail

// Calls `function` once with each index from `first` up to but not including `last`, in no order and from several
// workers at once, and waits as TaskGroup::wait does. The ledger has one task for each worker that was asked to help.
// Those take indices in runs that last some tens of microseconds, and check for a stop request between two runs.
template <std::integral Index, std::invocable<Index> F>
void parallel_for(Executor& pool, const TaskOptions& options, Index first, std::type_identity_t<Index> last,
                  F&& function, Site site = Site::current()) {
  if (last <= first) return;
  // Unsigned, so that a wide range cannot overflow. The plus makes a number of a character type.
  const auto start = static_cast<std::uint64_t>(+first);
  const auto body = [&](std::uint64_t from, std::uint64_t to) {
    for (std::uint64_t offset = from; offset != to; ++offset) function(static_cast<Index>(start + offset));
  };
  detail::ParallelLoop::run(pool, options, static_cast<std::uint64_t>(+last) - start, std::cref(body), site);
}
template <std::integral Index, std::invocable<Index> F>
void parallel_for(Executor& pool, std::string_view name, Index first, std::type_identity_t<Index> last, F&& function,
                  Site site = Site::current()) {
  parallel_for(pool, TaskOptions{.name = name}, first, last, std::forward<F>(function), site);
}
template <std::integral Index, std::invocable<Index> F>
void parallel_for(Executor& pool, Index first, std::type_identity_t<Index> last, F&& function,
                  Site site = Site::current()) {
  parallel_for(pool, TaskOptions{}, first, last, std::forward<F>(function), site);
}

}  // namespace poolstat
