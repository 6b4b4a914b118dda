#include "executor/timer/timer_thread.hpp"

#include "executor/pool.hpp"

namespace poolstat::detail {

TimerThread::~TimerThread() {
  if (thread_) pthread_detach(*thread_);
}

std::optional<TimerThread::Key> TimerThread::set(Time at, std::function<void()> callback) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return std::nullopt;
  if (!thread_) thread_ = pool_.start_thread("timer", [this] { run(); });
  if (!thread_) return std::nullopt;
  const Key key{at, next_sequence_++};
  alarms_.emplace(key, std::move(callback));
  if (at < sleeps_until_) changed_.notify_one();
  return key;
}

void TimerThread::clear(Key key) {
  decltype(alarms_)::node_type alarm;  // destroyed after the lock is released
  const std::lock_guard lock(mutex_);
  alarm = alarms_.extract(key);
}

void TimerThread::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  changed_.notify_one();
}

void TimerThread::join() {
  std::unique_lock lock(mutex_);
  const std::optional<pthread_t> thread = std::exchange(thread_, std::nullopt);
  lock.unlock();
  if (thread) pthread_join(*thread, nullptr);
}

void TimerThread::run() {
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    sleeps_until_ = alarms_.empty() ? never : alarms_.begin()->first.first;
    if (sleeps_until_ > record::monotonic_now()) {
      wait_until(changed_, lock, sleeps_until_);
      continue;
    }
    {
      auto alarm = alarms_.extract(alarms_.begin());
      lock.unlock();
      const TerminationGuard guard(pool_);
      if (had_memory_for(alarm.mapped())) {
        alarm = {};  // destroy the callback's captures while the guard is still held
      } else {
        alarm.key().first = deadline_in(retry_pause);
        const std::lock_guard again(mutex_);
        alarms_.insert(std::move(alarm));
      }
    }
    lock.lock();
  }
}

bool EarliestAlarm::set(Time due) {
  if (key_ && key_->first <= due) return true;
  const std::optional<TimerThread::Key> earlier = timer_thread_.set(due, callback_);
  if (!earlier) return false;
  clear();
  key_ = earlier;
  return true;
}

void EarliestAlarm::clear() {
  if (key_) timer_thread_.clear(*std::exchange(key_, std::nullopt));
}

}  // namespace poolstat::detail
