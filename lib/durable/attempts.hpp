// Tracks claimed jobs from when they are posted to the pool until their results are collected. Never touches the store.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <poolstat/job_queue.hpp>
#include <set>

#include "durable/job_table.hpp"
#include "record/thread_writer.hpp"

namespace poolstat::durable {

struct Result {
  enum class Kind { succeeded, failed, refunded };
  std::shared_ptr<const Claim> claim;
  Kind kind = Kind::refunded;
  std::string error;
  std::optional<Milliseconds> retry_after;  // the handler's choice, in place of the back-off
  bool is_fatal = false;                    // the handler wants no more attempts
  bool is_resent = false;                   // an earlier write of this result may have been committed
};

// The posted tasks share ownership of Attempts, since a handed-back task may outlive the JobQueue. By then such a task
// has been withdrawn, and does nothing.
class Attempts : public std::enable_shared_from_this<Attempts> {
 public:
  // `on_result` is called with a lock held, and only for an attempt that is under way. It is also called when a
  // coroutine starts, because that makes room for another job.
  Attempts(Executor& pool, std::size_t max_coroutine_jobs, std::function<void()> on_result)
      : pool_(pool), max_coroutine_jobs_(max_coroutine_jobs), on_result_(std::move(on_result)) {}

  struct Room {
    std::size_t jobs = 0;
    bool is_taken_by_others = false;  // other tasks fill the pool, so the caller must poll for room
  };
  [[nodiscard]] Room room() const;
  // Posts the job. Returns false if the pool refused it, which yields a refunded Result. If launch() throws, nothing
  // has changed.
  bool launch(std::shared_ptr<const Claim> claim, std::shared_ptr<const Handler> handler);

  [[nodiscard]] std::vector<std::shared_ptr<const Claim>> claims() const;
  // True if a task for this job was posted and has not started: it is in the pool, or the pool has handed it back.
  [[nodiscard]] bool has_posted_unstarted(const Job& job) const;
  void move_results_to(std::vector<Result>& results);

  // Refunds every job that has not started, and every job that is launched later.
  void seal();
  void request_stop(const Claim* only = nullptr);
  // Call after seal(); waits for every attempt to end.
  [[nodiscard]] bool wait(Duration limit, const std::stop_token& give_up = {});
  // What wait() would put in the flight record now.
  [[nodiscard]] record::WaitNote note_of_wait() const;
  void begin_close();
  // Adds to `result` the jobs that are running, and those that have ended without success since begin_close().
  void describe(CloseResult& result) const;

 private:
  struct Attempt;
  using Ticket = std::uint64_t;
  friend struct JobTask;

  [[nodiscard]] std::shared_ptr<Attempt> begin(Ticket ticket);  // null if the attempt has been withdrawn
  void run(Ticket ticket);
  Async<void> run_coroutine(Ticket ticket);
  void note_withdrawn(const Attempt& attempt);  // call with `mutex_` held
  void conclude(Ticket ticket, Outcome outcome);
  [[nodiscard]] std::vector<std::shared_ptr<Attempt>> under_way() const;

  Executor& pool_;
  const std::size_t max_coroutine_jobs_;
  const std::function<void()> on_result_;
  std::mutex launching_;      // keeps seal() from seeing a half-posted task; taken before `mutex_`
  mutable std::mutex mutex_;  // guards the rest
  std::map<Ticket, std::shared_ptr<Attempt>> attempts_;
  Ticket next_ticket_ = 0;
  std::size_t started_coroutines_ = 0;
  // Has capacity for every attempt's result, so that an attempt can end without allocating.
  std::vector<Result> results_;
  std::set<std::pair<std::string, std::string>> withdrawn_;  // the type and key of each job that never started
  bool is_sealed_ = false, is_closing_ = false;
  std::vector<TaskInfo> interrupted_, failed_;
};

}  // namespace poolstat::durable
