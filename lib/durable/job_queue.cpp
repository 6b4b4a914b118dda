#include <poolstat/job_queue.hpp>

#include "durable/caller_transaction.hpp"
#include "durable/dispatcher.hpp"
#include "durable/enqueue_statement.hpp"

namespace poolstat {
namespace {

using durable::Connection;
using durable::Dispatcher;
using durable::JobTable;
using durable::Rows;
using durable::Statement;

void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(std::string("poolstat: ") + rule);
}

JobQueueOptions checked(JobQueueOptions options) {
  const auto count = [](Duration duration) { return duration.nanoseconds().count(); };
  require(options.max_attempts >= 1, "max_attempts must be at least 1");
  require(count(options.first_backoff) >= 0, "first_backoff cannot be negative");
  require(count(options.max_backoff) >= 0, "max_backoff cannot be negative");
  require(options.lease.nanoseconds() >= std::chrono::milliseconds(100), "lease must be at least 100 ms");
  require(count(options.poll_interval) > 0, "poll_interval must be above zero");
  require(count(options.store_timeout) > 0, "store_timeout must be above zero");
  return options;
}

void check_size(const char* part, std::string_view bytes, std::size_t limit) {
  if (bytes.size() <= limit) return;
  throw std::invalid_argument(std::string("poolstat: a job's ") + part + " of " + std::to_string(bytes.size()) +
                              " bytes is over the limit of " + std::to_string(limit));
}

void check_type(std::string_view type) {
  require(!type.empty(), "a job needs a type");
  check_size("type", type, max_job_type_bytes);
}

void check_handler(std::string_view type, const durable::Handler& handler) {
  check_type(type);
  require(handler.call || handler.coroutine, "a job's handler cannot be empty");
}

void check_job(const Job& job) {
  check_type(job.type);
  require(!job.key.empty(), "a job needs a key, or it would be taken for the last one that had none");
  require(job.key != periodic_job_key, "the key (periodic) is kept for JobQueue::every");
  check_size("key", job.key, max_job_key_bytes);
  check_size("payload", job.payload, max_job_payload_bytes);
}

Dispatcher& own(const std::shared_ptr<Dispatcher>& dispatcher) {
  if (dispatcher->is_inherited()) throw StoreError("a forked child cannot use its parent's job queue: make a new one");
  return *dispatcher;
}

void check_options(const EnqueueOptions& options) {
  require(!options.delay || !options.at, "a job cannot have both a delay and a time");
}

durable::Milliseconds time_until_due(const EnqueueOptions& options) {
  if (options.delay) return durable::in_milliseconds(*options.delay);
  if (!options.at) return {};
  return std::chrono::ceil<durable::Milliseconds>(options.at->time_since_epoch()) - durable::wall_clock();
}

std::vector<Rows> commit(Dispatcher& dispatcher, const std::vector<Statement>& statements) {
  std::vector<Rows> results;
  if (statements.empty()) return results;
  dispatcher.database().write([&](Connection& connection) { results = connection.execute_all(statements); });
  return results;
}

template <class Handle>
bool enqueue_for_caller(Dispatcher& dispatcher, Handle* connection, const Job& job, const EnqueueOptions& options) {
  check_job(job);
  check_options(options);
  return durable::enqueue_through(connection, dispatcher.database(), job, options);
}

}  // namespace

JobQueue::JobQueue(Executor& pool, std::string_view store, JobQueueOptions options)
    : dispatcher_(std::make_shared<Dispatcher>(pool, store, checked(std::move(options)))) {}

JobQueue::~JobQueue() {
  if (dispatcher_->is_inherited()) {
    dispatcher_->leaked_self = dispatcher_;  // closing its connections would end the parent's sessions
  } else {
    dispatcher_->end();
  }
}

void JobQueue::add_handler(std::string_view type, durable::Handler handler) {
  check_handler(type, handler);
  own(dispatcher_).add_handler(type, std::move(handler));
}

void JobQueue::add_periodic(Duration period, std::string_view type, durable::Handler handler) {
  check_handler(type, handler);
  require(period.nanoseconds().count() > 0, "a period must be above zero");
  Dispatcher& dispatcher = own(dispatcher_);
  if (!dispatcher.has_handler(type)) {  // a call that is about to be refused must change nothing
    dispatcher.database().write([&](Connection& connection) {
      JobTable(connection).set_periodic(type, periodic_job_key, durable::in_milliseconds(period));
    });
  }
  dispatcher.add_handler(type, std::move(handler));
}

std::optional<StoredJob::Time> JobQueue::last_run(std::string_view type) {
  std::optional<StoredJob::Time> time;
  own(dispatcher_).database().read([&](Connection& connection) {
    time = JobTable(connection).last_run(type, periodic_job_key);
  });
  return time;
}

void JobQueue::start() { own(dispatcher_).start(); }

bool JobQueue::enqueue(const Job& job) { return enqueue(job, {}); }

bool JobQueue::enqueue(const Job& job, const EnqueueOptions& options) {
  return enqueue_all(std::span(&job, 1), options) != 0;
}

std::size_t JobQueue::enqueue_all(std::span<const Job> jobs, const EnqueueOptions& options) {
  Dispatcher& dispatcher = own(dispatcher_);
  check_options(options);
  std::vector<Statement> statements;
  statements.reserve(jobs.size());
  for (const Job& job : jobs) {
    check_job(job);
    statements.push_back(durable::enqueue_statement(job, options));
  }
  std::size_t stored = 0;
  for (const Rows& rows : commit(dispatcher, statements)) stored += rows.size();
  if (stored != 0) dispatcher.note_work_due_in(time_until_due(options));
  return stored;
}

bool JobQueue::enqueue_in(pg_conn* connection, const Job& job, const EnqueueOptions& options) {
  return enqueue_for_caller(own(dispatcher_), connection, job, options);
}

bool JobQueue::enqueue_in(sqlite3* connection, const Job& job, const EnqueueOptions& options) {
  return enqueue_for_caller(own(dispatcher_), connection, job, options);
}

bool JobQueue::cancel(std::string_view type, std::string_view key) {
  require(key != periodic_job_key, "a periodic job cannot be cancelled");
  bool is_cancelled = false;
  own(dispatcher_).database().write([&](Connection& connection) {
    is_cancelled = JobTable(connection).cancel(type, key);
  });
  return is_cancelled;
}

void JobQueue::take_overflow(Executor& pool) {
  pool.set_rejection_policy(RejectionPolicy::handler(
      [queue = std::weak_ptr(dispatcher_), name = pool.name()](Task task, RejectReason reason) {
        const std::shared_ptr<Dispatcher> dispatcher = queue.lock();
        if (!task.job() || !dispatcher || dispatcher->is_inherited()) throw Rejected(reason, name);
        check_job(*task.job());
        if (commit(*dispatcher, {durable::overflow_statement(*task.job())}).front().empty())
          throw Rejected(reason, name);
        dispatcher->note_new_work();
        task.dismiss();
      }));
}

std::size_t JobQueue::store(Unfinished& unfinished) {
  Dispatcher& dispatcher = own(dispatcher_);
  std::vector<Task*> tasks, stored_already;
  std::exception_ptr refusal;
  for (Task& task : unfinished.queued) {
    if (!task || !task.job()) continue;
    if (dispatcher.has_posted(task)) {
      stored_already.push_back(&task);
      continue;
    }
    try {
      check_job(*task.job());
      tasks.push_back(&task);
    } catch (const std::invalid_argument&) {
      refusal = std::current_exception();
    }
  }
  // A task whose job is about to run anyway adds no run, so each is looked up before it is stored.
  std::vector<Statement> statements;
  for (const Task* task : tasks) {
    const Job& job = *task->job();
    statements.push_back(
        {"SELECT id FROM poolstat_jobs WHERE type = $1 AND key = $2 AND due_at IS NOT NULL", {job.type, job.key}});
    statements.push_back(durable::overflow_statement(job));
  }
  const std::vector<Rows> results = commit(dispatcher, statements);
  dispatcher.note_new_work();
  std::size_t added = 0;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    if (results[2 * i + 1].empty()) continue;  // other work has its key
    if (results[2 * i].empty()) ++added;
    tasks[i]->dismiss();
  }
  for (Task* task : stored_already) task->dismiss();
  std::erase_if(unfinished.queued, [](const Task& task) { return !task; });
  if (refusal) std::rethrow_exception(refusal);
  return added;
}

std::vector<std::string> JobQueue::unhandled_types() {
  std::vector<std::string> types;
  own(dispatcher_).database().read([&](Connection& connection) { types = JobTable(connection).types_with_work(); });
  std::erase_if(types, [&](const std::string& type) { return dispatcher_->has_handler(type); });
  return types;
}

std::vector<JobMetrics> JobQueue::metrics() { return own(dispatcher_).metrics(); }

CloseResult JobQueue::close(CloseOptions options) {
  return dispatcher_->is_inherited() ? CloseResult{.terminated = true} : dispatcher_->close(options);
}

}  // namespace poolstat
