// Claimed jobs, from when they go to the pool until their results are collected. It knows nothing of the store.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <poolstat/job_queue.hpp>

#include "durable/job_table.hpp"

namespace poolstat::durable {

struct Result {
  enum class Kind { succeeded, threw, refunded };
  std::shared_ptr<const Claim> claim;
  Kind kind = Kind::refunded;
  std::string error;
  bool is_resent = false;  // an earlier try at writing it may have got through
};

// Its tasks share it, since one that was handed back may outlive the queue. By then that task has been withdrawn.
class Attempts : public std::enable_shared_from_this<Attempts> {
 public:
  // `on_result` is called with a lock held, and only for an attempt that is under way.
  Attempts(Executor& pool, std::function<void()> on_result) : pool_(pool), on_result_(std::move(on_result)) {}

  struct Room {
    std::size_t jobs = 0;
    bool is_taken_by_others = false;  // if so, nothing will say when there is more
  };
  [[nodiscard]] Room room() const;
  // False if the pool refused it, which is a result like any other. If it throws, nothing has happened.
  bool launch(std::shared_ptr<const Claim> claim, std::shared_ptr<const Handler> handler);

  [[nodiscard]] std::vector<std::shared_ptr<const Claim>> claims() const;
  void move_results_to(std::vector<Result>& results);

  // Refunds what has not started, and whatever is launched later.
  void seal();
  void request_stop(const Claim* only = nullptr);
  [[nodiscard]] bool wait(Duration limit, const std::stop_token& give_up = {});  // after seal, for all to end
  void begin_close();
  // What is running, and what has ended without success since begin_close.
  void describe(CloseResult& result) const;

 private:
  struct Attempt;
  using Ticket = std::uint64_t;
  friend struct JobTask;

  void run(Ticket ticket);
  void conclude(Ticket ticket, Outcome outcome);
  [[nodiscard]] std::vector<std::shared_ptr<Attempt>> under_way() const;

  Executor& pool_;
  const std::function<void()> on_result_;
  std::mutex launching_;      // keeps seal from meeting a task that is half posted; comes before the other
  mutable std::mutex mutex_;  // guards the rest
  std::map<Ticket, std::shared_ptr<Attempt>> attempts_;
  Ticket next_ticket_ = 0;
  std::vector<Result> results_;  // with room for one of each attempt, which must be able to end with no memory
  bool is_sealed_ = false, is_closing_ = false;
  std::vector<TaskInfo> interrupted_, failed_;
};

}  // namespace poolstat::durable
