// A thread pool in which no task vanishes, whose shutdown has a bound, and which `poolstat PID` can look into.
//
//   poolstat::Executor orders({.name = "orders", .core_threads = 4});
//   orders.post([] { send_mail(); });
//   poolstat::Future<int> total = orders.submit("sum", [] { return 42; });
//   poolstat::CloseResult result = orders.close({.drain = 20s, .cancel = 5s});
//
// Any thread may make any call, the pool's own tasks included. A submission happens before its task starts, and a
// task's end happens before its future resolves and before the pool terminates. The destructor waits for running
// tasks, without limit: declare the pool after what its tasks use.
#pragma once

#include <cstdint>
#include <iterator>
#include <memory>
#include <poolstat/detail/batch.hpp>
#include <poolstat/detail/cell.hpp>
#include <poolstat/drainable.hpp>
#include <poolstat/executor_options.hpp>
#include <poolstat/future.hpp>
#include <poolstat/stop_token.hpp>
#include <vector>

namespace poolstat {

enum class PoolState { running, shutdown, stop, tidying, terminated };

// A pool's task counts: submitted = completed + active + queued, where each term is counted independently. While tasks
// move between stages the numbers may be slightly off that equation; `balanced` is false only if a task was really lost
// or counted twice.
struct Ledger {
  std::uint64_t submitted, completed, active, queued;
  std::uint64_t succeeded, failed, interrupted, cancelled, discarded, returned;  // these make up `completed`
  std::uint64_t rejected, abandoned, delayed;
  bool balanced;
  std::uint64_t suspended = 0;  // the part of `queued` that is suspended coroutines and waiting continuations
};

class Executor;
template <class T = void>
class Async;

namespace detail {
[[nodiscard]] std::uint64_t id_in_record(const Executor& pool);
[[nodiscard]] std::shared_ptr<Pool> parts_of(const Executor& pool);
enum class Cadence { once, fixed_rate, fixed_delay };
template <class Range>
using ElementOf = decltype(*std::begin(std::declval<Range&>()));

// These are defined by coroutine.hpp.
template <class T>
Cell make_coroutine_cell(Async<T> coroutine);
template <TaskFunction F>
Cell make_coroutine_cell(F&& function);

// The type that is spawned with C, which is an Async or a function that returns one.
template <class C>
struct Spawned {};
template <class T>
struct Spawned<Async<T>> {
  using Value = T;
};
template <TaskFunction F>
struct Spawned<F> : Spawned<ResultOf<F>> {};
template <class C>
using SpawnedValue = typename Spawned<C>::Value;
}  // namespace detail

class Executor : public Drainable {
 public:
  // Starts no thread. Throws std::invalid_argument, naming the option.
  explicit Executor(ExecutorOptions options = {});
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor() override;

  // A task is a callable that takes nothing, a StopToken or a std::stop_token. Each function that accepts a task has
  // three overloads: the task alone, with a name, and with options. An empty callable throws std::invalid_argument.
  // So does a lazy coroutine, one that waits to be started by its caller, unless there is a future to return it in.

  template <detail::TaskFunction F>
  void post(F&& function, Site site = Site::current()) {
    post(std::string_view(), std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  void post(std::string_view name, F&& function, Site site = Site::current()) {
    detail::Cell cell = detail::make_cell<void>(std::forward<F>(function));
    admit(cell, name, site);
  }
  template <detail::TaskFunction F>
  void post(const TaskOptions& options, F&& function, Site site = Site::current()) {
    detail::Cell cell = detail::make_cell<void>(std::forward<F>(function));
    admit(cell, options, site);
  }
  // Posts a Task that was handed back or rejected. The task keeps its name, site and options; a delayed or periodic
  // task runs once, now. If post() throws Rejected, the caller still owns the task, unless it was passed to a rejection
  // handler.
  void post(Task&& task);

  // Returns false if the pool refuses the task. A refused callable is left intact, and the rejection policy is not
  // consulted.
  template <detail::TaskFunction F>
  [[nodiscard]] bool try_post(F&& function, Site site = Site::current()) {
    return try_post(TaskOptions{}, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  [[nodiscard]] bool try_post(std::string_view name, F&& function, Site site = Site::current()) {
    return try_post(TaskOptions{.name = name}, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  [[nodiscard]] bool try_post(const TaskOptions& options, F&& function, Site site = Site::current()) {
    detail::Cell cell = detail::make_cell<void>(std::forward<F>(function));
    if (try_admit(cell, options, site)) return true;
    if constexpr (std::is_same_v<F, std::decay_t<F>>) {
      detail::move_back(cell, function);  // NOLINT(bugprone-use-after-move): it is written to
    }
    return false;
  }
  [[nodiscard]] bool try_post(Task&& task);

  template <detail::TaskFunction F>
  Future<detail::ResultOf<F>> submit(F&& function, Site site = Site::current()) {
    return submit_as(std::string_view(), std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  Future<detail::ResultOf<F>> submit(std::string_view name, F&& function, Site site = Site::current()) {
    return submit_as(name, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  Future<detail::ResultOf<F>> submit(const TaskOptions& options, F&& function, Site site = Site::current()) {
    return submit_as(options, std::forward<F>(function), site);
  }

  // Runs a coroutine as one task; include <poolstat/coroutine.hpp>. It is admitted as by submit(). In place of an Async
  // it takes a function that returns one, and keeps that function alive until the end. Pass a lambda that has captures
  // in that way, and do not call it yourself.
  template <class C>
  Future<detail::SpawnedValue<C>> spawn(C&& coroutine, Site site = Site::current()) {
    return spawn(TaskOptions{}, std::forward<C>(coroutine), site);
  }
  template <class C>
  Future<detail::SpawnedValue<C>> spawn(std::string_view name, C&& coroutine, Site site = Site::current()) {
    return spawn(TaskOptions{.name = name}, std::forward<C>(coroutine), site);
  }
  template <class C>
  Future<detail::SpawnedValue<C>> spawn(const TaskOptions& options, C&& coroutine, Site site = Site::current()) {
    detail::Cell cell = detail::make_coroutine_cell(std::forward<C>(coroutine));
    Future<detail::SpawnedValue<C>> future(cell.state);
    admit(cell, options, site);
    return future;
  }

  // Runs a range of callables and waits for them. The futures are in input order. Tasks that are unfinished at the
  // limit are cancelled; their futures tell when they have ended. Before the call throws, it cancels all its tasks and
  // waits for those that are running. Callables are moved out of an rvalue range. The limit does not cut the
  // submitting short, which takes time under the block and caller_runs policies.
  template <class Range>
  auto invoke_all(Range&& functions, Duration limit = Duration::forever(), Site site = Site::current()) {
    return invoke_all(TaskOptions{}, std::forward<Range>(functions), limit, site);
  }
  template <class Range, class Result = detail::ResultOf<detail::ElementOf<Range>>>
  auto invoke_all(std::string_view name, Range&& functions, Duration limit = Duration::forever(),
                  Site site = Site::current()) {
    return invoke_all(TaskOptions{.name = name}, std::forward<Range>(functions), limit, site);
  }
  template <class Range, class Result = detail::ResultOf<detail::ElementOf<Range>>>
  std::vector<Future<Result>> invoke_all(const TaskOptions& options, Range&& functions,
                                         Duration limit = Duration::forever(), Site site = Site::current()) {
    detail::Batch batch(limit);
    std::vector<Future<Result>> futures = submit_each<Result>(batch, options, std::forward<Range>(functions), site);
    batch.wait_for_all();
    return futures;
  }

  // Returns the result of the first task to succeed, and cancels the rest without waiting for them. When `limit`
  // passes it does the same, and throws TimedOut. Throws the last failure if all tasks fail. Before any exception
  // other than TimedOut, it cancels all its tasks and waits for those that are running.
  template <class Range>
  decltype(auto) invoke_any(Range&& functions, Duration limit = Duration::forever(), Site site = Site::current()) {
    return invoke_any(TaskOptions{}, std::forward<Range>(functions), limit, site);
  }
  template <class Range, class Result = detail::ResultOf<detail::ElementOf<Range>>>
  Result invoke_any(std::string_view name, Range&& functions, Duration limit = Duration::forever(),
                    Site site = Site::current()) {
    return invoke_any(TaskOptions{.name = name}, std::forward<Range>(functions), limit, site);
  }
  template <class Range, class Result = detail::ResultOf<detail::ElementOf<Range>>>
  Result invoke_any(const TaskOptions& options, Range&& functions, Duration limit = Duration::forever(),
                    Site site = Site::current()) {
    detail::Batch batch(limit);
    std::vector<Future<Result>> futures = submit_each<Result>(batch, options, std::forward<Range>(functions), site);
    return futures[batch.wait_for_first_success()].get();
  }

  // Timers. A task that waits for its time takes no queue capacity. A period must be above zero, and the first run is
  // one period from now.

  template <detail::TaskFunction F>
  Timer post_after(Duration delay, F&& function, Site site = Site::current()) {
    return post_after(delay, TaskOptions{}, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  Timer post_after(Duration delay, std::string_view name, F&& function, Site site = Site::current()) {
    return post_after(delay, TaskOptions{.name = name}, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  Timer post_after(Duration delay, const TaskOptions& options, F&& function, Site site = Site::current()) {
    return schedule(detail::make_cell<void>(std::forward<F>(function)), detail::Cadence::once, delay, options, site);
  }

  template <detail::TaskFunction F>
  Timer post_at_fixed_rate(Duration period, F&& function, Site site = Site::current()) {
    return post_at_fixed_rate(period, TaskOptions{}, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  Timer post_at_fixed_rate(Duration period, std::string_view name, F&& function, Site site = Site::current()) {
    return post_at_fixed_rate(period, TaskOptions{.name = name}, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  Timer post_at_fixed_rate(Duration period, const TaskOptions& options, F&& function, Site site = Site::current()) {
    return schedule(detail::make_cell<void>(std::forward<F>(function)), detail::Cadence::fixed_rate, period, options,
                    site);
  }

  template <detail::TaskFunction F>
  Timer post_with_fixed_delay(Duration delay, F&& function, Site site = Site::current()) {
    return post_with_fixed_delay(delay, TaskOptions{}, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  Timer post_with_fixed_delay(Duration delay, std::string_view name, F&& function, Site site = Site::current()) {
    return post_with_fixed_delay(delay, TaskOptions{.name = name}, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  Timer post_with_fixed_delay(Duration delay, const TaskOptions& options, F&& function, Site site = Site::current()) {
    return schedule(detail::make_cell<void>(std::forward<F>(function)), detail::Cadence::fixed_delay, delay, options,
                    site);
  }

  void prestart();
  // Returns false once the shutdown of this pool, or of any Lifecycle, has begun. Bad values throw
  // std::invalid_argument.
  [[nodiscard]] bool reconfigure(const PoolSettings& settings);
  void set_rejection_policy(RejectionPolicy policy);
  // Gives each queued task of a priority pool the priority that `choose` returns for it, also during a drain.
  void reprioritize(const std::function<int(const TaskInfo&, int priority)>& choose);

  // Refuses new work and lets the queue drain. Waits for no task.
  void shutdown();
  // Like shutdown(), but also returns the tasks that have not started, and asks the running tasks to stop.
  // Continuations, coroutines and the children of groups are not returned, but cancelled.
  Unfinished shutdown_now();
  // Returns whether the pool terminated within `limit`. Throws std::system_error if one of the pool's own tasks asks to
  // wait forever.
  [[nodiscard]] bool await_termination(Duration limit);
  // Calls shutdown(), waits for up to `drain`, calls shutdown_now(), and waits for up to `cancel`.
  CloseResult close(CloseOptions options = {}) override;

  // Allows a draining pool `count` more threads, and returns how many of them its backlog needed.
  std::size_t add_drain_threads(std::size_t count);
  // Estimates the time to finish the tasks that are running or ready to run. Empty if there are such tasks but no task
  // has finished yet.
  [[nodiscard]] std::optional<std::chrono::nanoseconds> estimate_drain_time() const;

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] PoolState state() const;
  [[nodiscard]] Ledger ledger() const;
  [[nodiscard]] PoolSettings settings() const;  // every field is set
  [[nodiscard]] std::size_t thread_count() const;
  [[nodiscard]] std::uint64_t thread_start_failures() const;

 private:
  friend std::uint64_t detail::id_in_record(const Executor& pool);
  friend std::shared_ptr<detail::Pool> detail::parts_of(const Executor& pool);
  friend detail::Pool& detail::pool_of(const Executor& pool);

  void admit(detail::Cell& cell, std::string_view name, Site site);
  void admit(detail::Cell& cell, const TaskOptions& options, Site site);
  bool try_admit(detail::Cell& cell, const TaskOptions& options, Site site);
  Timer schedule(detail::Cell cell, detail::Cadence cadence, Duration time, const TaskOptions& options, Site site);

  template <class Description, class F, class Result = detail::ResultOf<F>>
  Future<Result> submit_as(const Description& description, F&& function, Site site) {
    detail::Cell cell = detail::make_cell<Result>(std::forward<F>(function));
    cell.state = detail::StateRef(new detail::ResultState<Result>(true));
    Future<Result> future(cell.state);
    admit(cell, description, site);
    return future;
  }

  template <class Result, class Range>
  std::vector<Future<Result>> submit_each(detail::Batch& batch, const TaskOptions& options, Range&& functions,
                                          Site site) {
    std::vector<Future<Result>> futures;
    for (auto&& function : functions) {
      using Source =
          std::conditional_t<std::is_lvalue_reference_v<Range>, decltype(function), decltype(std::move(function))>;
      Future<Result> future = submit_as(batch.prepare_next(options), static_cast<Source>(function), site);
      batch.add(future.state_);
      futures.push_back(std::move(future));
    }
    return futures;
  }

  std::shared_ptr<detail::Pool> pool_;
};

}  // namespace poolstat
