#include "durable/attempts.hpp"

#include <algorithm>

#include "executor/task/cancellable_wait.hpp"
#include "record/had_memory_for.hpp"
#include "record/word.hpp"

namespace poolstat::durable {

struct JobTask {
  void operator()() const {
    if (state->kind() == detail::TaskState::Kind::plain) return attempts->run(ticket);
    // The task's on_outcome callback keeps `attempts` alive until the coroutine has ended.
    detail::CoroutineStart<void>{attempts->run_coroutine(ticket)}(state.get());
  }

  std::shared_ptr<Attempts> attempts;
  Attempts::Ticket ticket;
  detail::StateRef state;
};

}  // namespace poolstat::durable

// A job must be posted with try_post, for a rejection policy could run it on the queue's thread or evict another task
// for it. try_post gives no handle to cancel with, so the task brings its own state.
template <>
poolstat::detail::Cell poolstat::detail::make_cell<void, const poolstat::durable::JobTask&>(
    const durable::JobTask& function) {
  Cell cell{.state = function.state};
  cell.callable.emplace<Body<durable::JobTask, void>>(function);
  return cell;
}

namespace poolstat::durable {
namespace {

constexpr std::size_t max_error_bytes = 2048;
constexpr std::size_t max_jobs_beyond_core = 256;  // for a pool with no limit on its threads

// Returns how many jobs to hold at once: as many as the pool would run. A pool grows past its core size only while its
// queue is full, so a short queue is filled too. A job waiting in a long queue would be kept from other processes, and
// would lose an attempt in a crash.
std::size_t most_at_once(const PoolSettings& sizes) {
  const std::size_t core = std::max<std::size_t>(*sizes.core_threads, 1);
  const std::size_t threads = std::min(*sizes.max_threads, core + max_jobs_beyond_core);
  return threads > core && *sizes.queue_capacity <= threads ? threads + *sizes.queue_capacity : core;
}

}  // namespace

struct Attempts::Attempt {
  [[nodiscard]] TaskInfo describe() const {
    TaskInfo now = *started;
    now.age = Clock::now() - started_at;
    return now;
  }

  // The pool treats any exception but Cancelled as a failure. For a job, an exception that follows a stop request
  // counts as stopping instead.
  void note_error(std::string_view text) {
    const detail::Activation* activation = detail::interruptible_task();
    has_seen_stop = activation != nullptr && activation->has_seen_request();
    error = record::cut(text, max_error_bytes);
  }
  void note_result(const JobResult& result) {
    if (result.kind() != JobResult::Kind::done) note_error(result.reason());
    returned = result.kind();
    retry_after = in_milliseconds(result.delay());
  }
  [[noreturn]] void note_and_rethrow() {
    try {
      throw;
    } catch (const std::exception& thrown) {
      note_error(thrown.what());
      throw;
    } catch (...) {
      note_error("it threw something that is no std::exception, or ended its thread");
      throw;
    }
  }

  std::shared_ptr<const Claim> claim;
  std::shared_ptr<const Handler> handler;
  detail::StateRef task{handler->coroutine ? new detail::CoroutineState<void>(false) : new detail::TaskState};
  std::optional<TaskInfo> started;
  Clock::time_point started_at;
  record::Subject subject;           // of its task, once that has started
  std::optional<std::string> error;  // set if it threw, or returned a result other than done
  bool has_seen_stop = false;
  JobResult::Kind returned = JobResult::Kind::done;
  Milliseconds retry_after{};
};

Attempts::Room Attempts::room() const {
  const PoolSettings sizes = pool_.settings();
  const Ledger ledger = pool_.ledger();
  const auto left = [](std::size_t whole, std::size_t used) { return whole - std::min(whole, used); };
  const std::size_t holds = *sizes.max_threads + std::min(*sizes.queue_capacity, unbounded - *sizes.max_threads);
  const std::size_t free = left(holds, ledger.active + left(ledger.queued, ledger.delayed + ledger.suspended));
  const std::lock_guard lock(mutex_);
  const std::size_t needing_threads = attempts_.size() - std::min(started_coroutines_, max_coroutine_jobs_);
  const std::size_t wanted = is_sealed_ ? 0 : left(most_at_once(sizes), needing_threads);
  return {std::min(wanted, free), free < wanted};
}

bool Attempts::launch(std::shared_ptr<const Claim> claim, std::shared_ptr<const Handler> handler) {
  const auto attempt = std::make_shared<Attempt>(Attempt{.claim = std::move(claim), .handler = std::move(handler)});
  const std::lock_guard launching(launching_);
  std::unique_lock lock(mutex_);
  const Ticket ticket = next_ticket_++;
  results_.reserve(results_.size() + attempts_.size() + 1);
  attempts_.emplace(ticket, attempt);
  const bool is_open = !is_sealed_;
  lock.unlock();

  const Job& job = attempt->claim->job;
  const JobTask task{shared_from_this(), ticket, attempt->task};
  const auto on_outcome = [self = task.attempts, ticket](Outcome outcome) { self->conclude(ticket, outcome); };
  bool is_posted = false;
  record::had_memory_for([&] {
    is_posted = is_open && pool_.try_post({.name = job.type, .detail = job.key, .on_outcome = on_outcome, .job = job},
                                          task, attempt->handler->site);
  });
  if (!is_posted) conclude(ticket, Outcome::rejected);
  return is_posted;
}

std::shared_ptr<Attempts::Attempt> Attempts::begin(Ticket ticket) {
  detail::Activation* const activation = detail::interruptible_task();
  std::optional<TaskInfo> info;
  if (activation != nullptr) record::had_memory_for([&] { info = activation->describe_task(); });
  const std::lock_guard lock(mutex_);
  const auto found = attempts_.find(ticket);
  if (found == attempts_.end()) return nullptr;
  Attempt& attempt = *found->second;
  attempt.started = std::move(info).value_or(TaskInfo{});
  attempt.started_at = Clock::now();
  if (activation != nullptr) attempt.subject = activation->subject();
  if (attempt.handler->coroutine) {
    ++started_coroutines_;
    on_result_();
  }
  return found->second;
}

void Attempts::run(Ticket ticket) {
  const std::shared_ptr<Attempt> attempt = begin(ticket);
  if (!attempt) return;
  try {
    attempt->note_result(attempt->handler->call(attempt->claim->job));
  } catch (...) {
    attempt->note_and_rethrow();
  }
}

Async<void> Attempts::run_coroutine(Ticket ticket) {
  const std::shared_ptr<Attempt> attempt = begin(ticket);
  if (!attempt) co_return;
  try {
    const JobResult result = co_await attempt->handler->coroutine->call(attempt->claim->job);
    attempt->note_result(result);
  } catch (...) {
    attempt->note_and_rethrow();
  }
}

void Attempts::conclude(Ticket ticket, Outcome outcome) {
  const std::lock_guard lock(mutex_);
  const auto node = attempts_.extract(ticket);
  if (!node) return;
  Attempt& attempt = *node.mapped();
  if (attempt.started && attempt.handler->coroutine) --started_coroutines_;
  if (outcome == Outcome::returned) note_withdrawn(attempt);
  Result result{.claim = attempt.claim};
  const bool is_done = outcome == Outcome::succeeded && attempt.returned == JobResult::Kind::done;
  if (is_done) {
    result.kind = Result::Kind::succeeded;
  } else if ((outcome == Outcome::succeeded || outcome == Outcome::failed) && !attempt.has_seen_stop) {
    result.kind = Result::Kind::failed;
    result.error = std::move(attempt.error).value_or("");
    if (attempt.returned == JobResult::Kind::retry) result.retry_after = attempt.retry_after;
    result.is_fatal = attempt.returned == JobResult::Kind::dead;
  }
  // A retry that the handler asked for is no failure of the shutdown.
  if (is_closing_ && attempt.started && !is_done && !result.retry_after) {
    std::vector<TaskInfo>& list = result.kind == Result::Kind::failed ? failed_ : interrupted_;
    record::had_memory_for([&] { list.push_back(attempt.describe()); });
  }
  results_.push_back(std::move(result));
  on_result_();
}

std::vector<std::shared_ptr<Attempts::Attempt>> Attempts::under_way() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Attempt>> all;
  all.reserve(attempts_.size());
  for (const auto& entry : attempts_) all.push_back(entry.second);
  return all;
}

std::vector<std::shared_ptr<const Claim>> Attempts::claims() const {
  std::vector<std::shared_ptr<const Claim>> all;
  for (const auto& attempt : under_way()) all.push_back(attempt->claim);
  return all;
}

void Attempts::note_withdrawn(const Attempt& attempt) {
  record::had_memory_for([&] { withdrawn_.emplace(attempt.claim->job.type, attempt.claim->job.key); });
}

bool Attempts::has_posted_unstarted(const Job& job) const {
  const std::lock_guard lock(mutex_);
  return withdrawn_.contains({job.type, job.key}) || std::ranges::any_of(attempts_, [&](const auto& entry) {
           const Attempt& attempt = *entry.second;
           return !attempt.started && attempt.claim->job.type == job.type && attempt.claim->job.key == job.key;
         });
}

void Attempts::move_results_to(std::vector<Result>& results) {
  const std::lock_guard lock(mutex_);
  results.reserve(results.size() + results_.size());
  std::ranges::move(results_, std::back_inserter(results));
  results_.clear();
}

void Attempts::seal() {
  const std::lock_guard launching(launching_);
  std::vector<detail::StateRef> withdrawn;
  {
    const std::lock_guard lock(mutex_);
    is_sealed_ = true;
    withdrawn.reserve(attempts_.size());
    std::erase_if(attempts_, [&](const auto& entry) {
      const Attempt& attempt = *entry.second;
      if (attempt.started) return false;
      note_withdrawn(attempt);
      withdrawn.push_back(attempt.task);
      results_.push_back({.claim = attempt.claim});
      return true;
    });
    if (!withdrawn.empty()) on_result_();
  }
  for (const detail::StateRef& task : withdrawn) task->cancel();
}

void Attempts::request_stop(const Claim* only) {
  for (const auto& attempt : under_way()) {
    if (only == nullptr || only == attempt->claim.get()) attempt->task->cancel();
  }
}

// Waits on each task's own state, so that a report can follow the wait to the task.
bool Attempts::wait(Duration limit, const std::stop_token& give_up) {
  const this_task::Uninterrupted uninterrupted;
  const bool is_timed = limit.nanoseconds() != Duration::forever().nanoseconds();
  const Clock::time_point deadline = Clock::now() + in_milliseconds(limit);
  for (const auto& attempt : under_way()) attempt->task->wait_for(is_timed ? deadline - Clock::now() : limit, give_up);
  return under_way().empty();
}

record::WaitNote Attempts::note_of_wait() const {
  const std::lock_guard lock(mutex_);
  if (attempts_.empty()) return {};
  return {.kind = record::WaitKind::future, .subject = attempts_.begin()->second->subject};
}

void Attempts::begin_close() {
  const std::lock_guard lock(mutex_);
  is_closing_ = true;
  interrupted_.clear();
  failed_.clear();
}

void Attempts::describe(CloseResult& result) const {
  const std::lock_guard lock(mutex_);
  for (const auto& entry : attempts_) result.unfinished.running.push_back(entry.second->describe());
  result.terminated = attempts_.empty();
  result.interrupted = interrupted_;
  result.failed.insert(result.failed.end(), failed_.begin(), failed_.end());
}

}  // namespace poolstat::durable
