// Runs tasks in order and one at a time, on a pool's workers. It has no thread of its own.
//
//   poolstat::SerialQueue account(cpu, "account-7");
//   account.post([&] { balance += 10; });
//   poolstat::Future<int> now = account.submit([&] { return balance; });
//
// A task's end happens before the next one's start, so the tasks need no lock among themselves. Any thread may make any
// call. A task must not wait for a later one of its own queue. The queue may outlive its pool.
#pragma once

#include <poolstat/detail/stored_options.hpp>
#include <poolstat/executor.hpp>

namespace poolstat {
namespace detail {

class SerialTasks;

class SerialTask : public WaitingTask {
 public:
  explicit SerialTask(bool has_future) : WaitingTask(has_future, Kind::serial) {}

 private:
  friend class SerialTasks;
  void on_end(Outcome outcome) noexcept override;
  void on_handed_back() noexcept override { on_end(Outcome::returned); }

  [[nodiscard]] TaskInfo describe();

  std::shared_ptr<SerialTasks> queue_;  // until the task ends or is handed back
  // Under the queue's mutex.
  SerialTask *previous_ = nullptr, *next_ = nullptr;
  bool is_listed_ = false;
};

}  // namespace detail

class SerialQueue : public Drainable {
 public:
  // The name and the options are those of each task that is given none of its own.
  explicit SerialQueue(Executor& pool, std::string_view name = {}) : SerialQueue(pool, TaskOptions{.name = name}) {}
  SerialQueue(Executor& pool, const TaskOptions& options);
  SerialQueue(const SerialQueue&) = delete;
  SerialQueue& operator=(const SerialQueue&) = delete;
  // Waits for its tasks without limit. Inside a task of the pool it does not wait, and they run all the same.
  ~SerialQueue() override;

  // A task counts as queued in the pool's ledger from now on, so the pool's drain waits for it. It is admitted whatever
  // the capacity of the pool's queue. These throw Rejected once this queue has been closed or the pool shut down.
  template <detail::TaskFunction F>
  void post(F&& function, Site site = Site::current()) {
    post(options_.view(), std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  void post(std::string_view name, F&& function, Site site = Site::current()) {
    post(TaskOptions{.name = name}, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  void post(const TaskOptions& options, F&& function, Site site = Site::current()) {
    detail::Cell cell = detail::make_cell<void>(std::forward<F>(function));
    cell.state = detail::StateRef(new detail::SerialTask(false));
    admit(cell, options, site);
  }

  template <detail::TaskFunction F>
  Future<detail::ResultOf<F>> submit(F&& function, Site site = Site::current()) {
    return submit(options_.view(), std::forward<F>(function), site);
  }
  template <detail::TaskFunction F>
  Future<detail::ResultOf<F>> submit(std::string_view name, F&& function, Site site = Site::current()) {
    return submit(TaskOptions{.name = name}, std::forward<F>(function), site);
  }
  template <detail::TaskFunction F, class Result = detail::ResultOf<F>>
  Future<Result> submit(const TaskOptions& options, F&& function, Site site = Site::current()) {
    detail::Cell cell = detail::make_cell<Result>(std::forward<F>(function));
    cell.state = detail::StateRef(new detail::ResultState<Result, detail::SerialTask>(true));
    Future<Result> future(cell.state);
    admit(cell, options, site);
    return future;
  }

  // Refuses new tasks, and waits for up to `drain`. Then hands back, in order, those that have not started, asks the
  // running one to stop, and waits for up to `cancel`. The pool stays open.
  CloseResult close(CloseOptions options = {}) override;

  [[nodiscard]] const std::string& name() const { return options_.name(); }

 private:
  void admit(detail::Cell& cell, const TaskOptions& options, Site site);

  const detail::StoredOptions options_;
  const std::shared_ptr<detail::SerialTasks> tasks_;
};

}  // namespace poolstat
