// Jobs that are stored before they run, so that neither a deadline nor SIGKILL loses one.
//
//   poolstat::Executor pool({.name = "mail"});
//   poolstat::JobQueue jobs(pool, "jobs.db");
//   jobs.handle("receipt", [](const poolstat::Job& job) { send_receipt(job.key, job.payload); });
//   jobs.start();
//   jobs.enqueue({.type = "receipt", .key = "order-1042", .payload = address});
//
// A job runs at least once: if the process dies between a handler's end and the writing of its result, it runs again.
// Any thread may make any call, but a handler must not close or destroy its own queue. Declare the queue after its
// pool and after what its handlers use. In a forked child an inherited queue refuses work.
#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <poolstat/executor.hpp>
#include <poolstat/job_handler.hpp>
#include <poolstat/job_metrics.hpp>
#include <poolstat/job_store.hpp>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

struct pg_conn;  // NOLINT(readability-identifier-naming): libpq's PGconn
struct sqlite3;  // NOLINT(readability-identifier-naming)

namespace poolstat {
namespace durable {
class Dispatcher;
}

inline constexpr std::string_view periodic_job_key = "(periodic)";

struct JobQueueOptions {
  int max_attempts = 10;
  // The wait after a failure doubles from the first to the longest, and is stretched by up to a quarter at random.
  Duration first_backoff = std::chrono::seconds(1);
  Duration max_backoff = std::chrono::hours(1);
  // PostgreSQL: a process that has been silent this long loses its jobs. Renewed after a third of it, or after
  // 10 s if that is sooner.
  Duration lease = std::chrono::seconds(30);
  // How often to look for other processes' new jobs, and for those of processes that have died.
  Duration poll_interval = std::chrono::milliseconds(500);
  Duration store_timeout = std::chrono::seconds(10);  // for a lock on the file, or an answer from the server
  // Receives problems that no call can throw: a type with no handler, a dead job, a store that fails. Runs on the
  // queue's own thread, and must not close or destroy the queue. By default the message is printed on stderr.
  std::function<void(const std::string&)> on_warning{};
  // SQLite: add the store's tables to a file that has only other tables, as enqueue_in may need. That switches the file
  // to a write-ahead log. Otherwise such a file is refused, in case its name was a mistake.
  bool allow_other_tables = false;
  // How many jobs whose coroutines have started may be under way in addition to those that the pool's threads can run.
  std::size_t max_coroutine_jobs = 256;
};

// What enqueue does if a job with the same type and key is stored.
enum class IfPresent {
  keep,  // nothing
  // A pending or waiting job gets the new payload and due time, and all its attempts. Any other is left alone.
  replace,
  // The same for a job in any state, so that a run always begins after the call. A running job first ends its attempt.
  run_again,
};

struct EnqueueOptions {
  // At most one of these two may be set. With neither, the job is due at once.
  std::optional<Duration> delay{};
  std::optional<std::chrono::system_clock::time_point> at{};  // on the store's clock
  IfPresent if_present = IfPresent::keep;
};

class JobQueue : public Drainable {
 public:
  // The store is a file name, or postgresql://... It is created or migrated as needed. Throws StoreError, or
  // std::invalid_argument naming the option.
  JobQueue(Executor& pool, std::string_view store, JobQueueOptions options = {});
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;
  // Stops claiming and waits, without limit, for its running handlers. If close has given up on the store, the store
  // gets only half a second more.
  ~JobQueue() override;

  // F takes (const Job&) or (const Job&, StopToken), and may be called by several workers at once. It may return a
  // JobResult, or a std::error_code, of which a failing one counts as an exception. Other values are ignored. It may
  // also return an Async of any of these, and the job then ends when that coroutine does. A second handler for a type,
  // or one that is any other lazy coroutine, throws std::invalid_argument.
  template <durable::JobFunction F>
  void handle(std::string_view type, F&& function, Site site = Site::current()) {
    add_handler(type, durable::make_handler(std::forward<F>(function), site));
  }

  // Registers a periodic job, stored under periodic_job_key. The job is due at once if it has never run, and otherwise
  // one period after its last run began, whichever process made that run. Missed runs are not made up.
  template <durable::JobFunction F>
  void every(Duration period, std::string_view type, F&& function, Site site = Site::current()) {
    add_periodic(period, type, durable::make_handler(std::forward<F>(function), site));
  }
  // When the last complete run of that periodic job began.
  [[nodiscard]] std::optional<StoredJob::Time> last_run(std::string_view type);

  // Begins to run jobs. A queue that is never started only stores them. After close it does nothing.
  void start();

  // Returns once the job is on disk, also before start and after close. False if that type and key are already
  // stored, in whatever state. Throws std::invalid_argument for a job that is over a limit or lacks a type or key, and
  // StoreError; calling it again after that is always safe.
  bool enqueue(const Job& job);
  // False if the stored job was left as it was. After a StoreError, repeating `run_again` may add a run.
  bool enqueue(const Job& job, const EnqueueOptions& options);

  // Stores the jobs in one commit, so that all are stored or none, even after a failure or a crash. Returns for how
  // many of them enqueue would have returned true.
  std::size_t enqueue_all(std::span<const Job> jobs, const EnqueueOptions& options = {});
  std::size_t enqueue_all(std::initializer_list<Job> jobs, const EnqueueOptions& options = {}) {
    return enqueue_all(std::span(jobs.begin(), jobs.size()), options);
  }

  // Stores the job inside the transaction that is open on the caller's own connection to the store's database, so that
  // it commits or rolls back with the caller's changes. A queue finds it at its first poll after the commit. A
  // duplicate returns false and leaves the transaction usable. After a StoreError the caller must roll back. Throws
  // std::invalid_argument for a connection to the other kind of database, or to another SQLite file.
  bool enqueue_in(pg_conn* connection, const Job& job, const EnqueueOptions& options = {});
  bool enqueue_in(sqlite3* connection, const Job& job, const EnqueueOptions& options = {});

  // Deletes a pending or waiting job, which frees its key. False if there is none: a running job is left to run.
  bool cancel(std::string_view type, std::string_view key);

  // Replaces that pool's rejection policy: a task with TaskOptions::job is stored instead, and any other is refused
  // with Rejected, as all are once this queue is gone. For that pool a stored task's outcome is `rejected` too, so
  // its future throws. Here and in `store` the job is due at once, whatever delay its task had.
  //
  // If the type and key are taken by a job that is done or has the same payload, that job is run again. If they are
  // taken by other work, the task is refused here, and stays with the caller in `store`.
  void take_overflow(Executor& pool);
  // Stores and dismisses the handed-back tasks that have a job, and returns how many runs that added. The other
  // tasks stay, and so do those that could not be stored, in which case it throws as enqueue does.
  std::size_t store(Unfinished& unfinished);
  void store(CloseResult& result) { result.stored += store(result.unfinished); }

  // Types that have jobs to run and no handler here.
  [[nodiscard]] std::vector<std::string> unhandled_types();

  // One entry for each type that has a job or a handler, in order of type. It reads the whole store.
  [[nodiscard]] std::vector<JobMetrics> metrics();

  // Stops claiming and puts back what has not started. Running handlers get `drain`, a stop request, and `cancel`.
  // The pool stays open. `stored` counts the store's unfinished jobs, periodic ones aside. If the store cannot be
  // brought up to date by then, or within a second of the last wait, `failed` has an entry that says why.
  CloseResult close(CloseOptions options = {}) override;

 private:
  void add_handler(std::string_view type, durable::Handler handler);
  void add_periodic(Duration period, std::string_view type, durable::Handler handler);

  std::shared_ptr<durable::Dispatcher> dispatcher_;
};

}  // namespace poolstat
