#include "durable/dispatcher.hpp"

#include <unistd.h>

#include <system_error>
#include <thread>

#include "executor/os/thread.hpp"
#include "executor/overrun.hpp"
#include "record/had_memory_for.hpp"

namespace poolstat::durable {
namespace {

using record::had_memory_for;

constexpr Milliseconds delay_after_error(200);
constexpr Milliseconds last_write(1000);  // the time that an overdue close() still allows the store
constexpr Milliseconds last_try(500);     // the time that the destructor allows a store that close() has given up on

}  // namespace

Dispatcher::Dispatcher(Executor& pool, std::string_view store, JobQueueOptions options)
    : pool_(pool),
      pid_(getpid()),
      database_(open_database(store,
                              options.allow_other_tables ? IfMissing::create_beside_other_tables : IfMissing::create,
                              in_milliseconds(options.store_timeout))),
      attempts_(std::make_shared<Attempts>(pool, options.max_coroutine_jobs, [this] { wake(); })),
      metrics_(std::make_shared<QueueMetrics>([this] { wake(); })),
      poll_interval_(in_milliseconds(options.poll_interval)),
      maintenance_(*database_, *attempts_, std::move(options), metrics_.get()) {
  maintenance_.announce_owner();
  // Block every signal, because the queue may be created before the program chooses which thread takes SIGTERM.
  sigset_t all;
  sigfillset(&all);
  const auto thread = detail::start_thread(detail::thread_name(pool.name(), "jobs"), all, [this] { run(); });
  if (!thread) throw std::system_error(EAGAIN, std::generic_category(), "cannot start a job queue's thread");
  thread_ = *thread;
  had_memory_for([&] { record::add_metric_source(pool.name(), metrics_); });
}

bool Dispatcher::is_inherited() const { return getpid() != pid_; }

void Dispatcher::add_handler(std::string_view type, Handler handler) {
  metrics_->add_type(type);
  {
    const std::lock_guard lock(mutex_);
    auto more = std::make_shared<Handlers>(*handlers_);
    if (!more->emplace(type, std::make_shared<const Handler>(std::move(handler))).second) {
      throw std::invalid_argument("poolstat: jobs of type \"" + std::string(type) + "\" already have a handler");
    }
    handlers_ = std::move(more);
  }
  note_new_work();
}

bool Dispatcher::has_handler(std::string_view type) const {
  const std::lock_guard lock(mutex_);
  return handlers_->contains(type);
}

// Such a task bears the place where its handler was registered. A wrapper may pass that same place to post(), so
// the queue must also have held the job.
bool Dispatcher::has_posted(const Task& task) const {
  if (!attempts_->has_posted_unstarted(*task.job())) return false;
  const TaskInfo info = task.info();
  const std::lock_guard lock(mutex_);
  const auto found = handlers_->find(task.job()->type);
  if (found == handlers_->end()) return false;
  const Site& site = found->second->site;
  return site.line() != 0 && site.line() == info.site.line() && site.column() == info.site.column() &&
         std::string_view(site.file_name()) == info.site.file_name();
}

std::vector<JobMetrics> Dispatcher::metrics() const {
  JobCensus census;
  for (bool is_complete = false; !is_complete;) is_complete = census.count_page(*database_);
  return metrics_->combine(census.take());
}

void Dispatcher::start() {
  {
    const std::lock_guard lock(mutex_);
    stage_ = std::max(stage_, Stage::claiming);
  }
  note_new_work();
}

void Dispatcher::note_new_work() {
  const std::lock_guard lock(mutex_);
  if (stage_ != Stage::claiming) return;
  is_woken_ = has_new_work_ = true;
  woken_.notify_one();
}

void Dispatcher::note_work_due_in(Milliseconds delay) {
  if (delay <= Milliseconds(0)) return note_new_work();
  if (delay >= poll_interval_) return;  // a poll will find it
  const std::lock_guard lock(mutex_);
  if (stage_ > Stage::claiming) return;
  had_memory_for([&] { new_alarms_.insert(std::chrono::ceil<Milliseconds>(Clock::now()) + delay + Milliseconds(1)); });
  is_woken_ = true;
  woken_.notify_one();
}

void Dispatcher::wake() {
  const std::lock_guard lock(mutex_);
  is_woken_ = true;
  woken_.notify_one();
}

void Dispatcher::run() {
  std::unique_lock lock(mutex_);
  for (Clock::time_point next = Clock::time_point::max();;) {
    if (next == Clock::time_point::max()) {
      woken_.wait(lock, [this] { return is_woken_; });
    } else {
      woken_.wait_until(lock, next, [this] { return is_woken_; });
    }
    is_woken_ = false;
    if (std::exchange(has_new_work_, false)) maintenance_.note_new_work();
    maintenance_.add_alarms(new_alarms_);
    new_alarms_.clear();
    const Stage stage = stage_;
    const std::shared_ptr<const Handlers> handlers = handlers_;
    FlushResult flush{.request = flush_requests_};
    const bool wants_flush = last_flush_.request != flush.request || !last_flush_.is_final;
    lock.unlock();

    const PoolState pool_state = pool_.state();
    const bool claims = stage == Stage::claiming && pool_state == PoolState::running;
    next = Clock::now() + delay_after_error;
    had_memory_for([&] {
      // Refund the jobs that have not started, because whoever holds the handed-back tasks may keep them for a long
      // time.
      if (pool_state >= PoolState::stop) seal();
      next = do_round(claims ? handlers.get() : nullptr, wants_flush ? &flush : nullptr);
    });
    if (stage == Stage::ending) break;
    if (metrics_->continue_census(*database_)) next = Clock::now();
    if (stage == Stage::claiming && !claims) next = std::min(next, Clock::now() + delay_after_error);

    lock.lock();
    if (wants_flush) last_flush_ = std::move(flush);
    flushed_.notify_all();
  }
  if (const std::size_t count = maintenance_.unwritten_results(); count != 0) {
    had_memory_for([&] {
      maintenance_.warn("the results of " + std::to_string(count) +
                        " job(s) could not be stored, so they will run again");
    });
  }
}

Clock::time_point Dispatcher::do_round(const Handlers* handlers, FlushResult* flush) {
  try {
    const Clock::time_point next = maintenance_.do_round(handlers);
    if (flush != nullptr) {
      database_->read([&](Connection& connection) { flush->unfinished = JobTable(connection).count_unfinished(); });
      flush->is_final = true;
    }
    if (handlers != nullptr) last_error_.clear();
    return next;
  } catch (const std::exception& error) {
    if (flush != nullptr) flush->error = "no memory";  // kept if the next lines throw; short enough not to allocate
    if (std::exchange(last_error_, error.what()) != error.what()) maintenance_.warn(last_error_);
    if (flush != nullptr) *flush = {flush->request, 0, last_error_, maintenance_.unwritten_results() == 0};
    return Clock::now() + delay_after_error;
  }
}

void Dispatcher::seal() {
  {
    const std::lock_guard lock(mutex_);
    stage_ = std::max(stage_, Stage::sealed);
  }
  attempts_->seal();
}

CloseResult Dispatcher::close(const CloseOptions& options) {
  const Clock::time_point start = Clock::now();
  CloseResult result;
  attempts_->begin_close();
  seal();
  const bool drained = attempts_->wait(options.drain, options.skip_drain);
  result.drain_time = Clock::now() - start;
  if (!drained) {
    if (options.on_overrun) {
      const record::ScopedWait note(attempts_->note_of_wait());  // A report made by on_overrun shows this wait.
      detail::call_on_overrun(options, result);
    }
    const Clock::time_point cancel_start = Clock::now();
    attempts_->request_stop();
    static_cast<void>(attempts_->wait(options.cancel));
    result.cancel_time = Clock::now() - cancel_start;
  }
  attempts_->describe(result);
  flush_store(result, start + in_milliseconds(options.drain) + in_milliseconds(options.cancel));
  return result;
}

void Dispatcher::flush_store(CloseResult& result, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  const std::uint64_t request = ++flush_requests_;
  is_woken_ = true;
  woken_.notify_one();
  flushed_.wait_until(lock, std::max(deadline, Clock::now() + last_write),
                      [&] { return last_flush_.request >= request && last_flush_.is_final; });
  const std::string error = last_flush_.request >= request ? last_flush_.error : "the job store did not answer in time";
  if (error.empty()) {
    result.stored = last_flush_.unfinished;
  } else {
    result.failed.push_back({.name = "job store", .detail = error});
  }
}

void Dispatcher::end() {
  const auto finish_attempts = [this] {
    seal();
    static_cast<void>(attempts_->wait(Duration::forever()));
  };
  while (!had_memory_for(finish_attempts)) std::this_thread::sleep_for(delay_after_error);
  metrics_->detach();
  {
    const std::lock_guard lock(mutex_);
    stage_ = Stage::ending;
    // close() has reported that the store is behind, and its caller's time is spent.
    const bool has_given_up = last_flush_.request != flush_requests_ || !last_flush_.error.empty();
    if (has_given_up) database_->wait_limit.set(Clock::now() + last_try);
  }
  wake();
  pthread_join(thread_, nullptr);
}

}  // namespace poolstat::durable
