#include <system_error>

#include "executor/async/outside_work.hpp"
#include "executor/pool.hpp"

namespace poolstat::detail {

EventLoop& OutsideWork::event_loop(Pool& pool, EventLoopFactory factory) {
  if (pool.is_inherited()) throw Rejected(RejectReason::forked, pool.options.name);
  const std::lock_guard lock(mutex_);
  for (const Loop& loop : loops_) {
    if (loop.factory == factory) return *loop.events;
  }
  loops_.reserve(loops_.size() + 1);
  Loop loop{factory, factory(), std::nullopt};
  if (!is_closed_) {
    loop.thread = pool.start_thread("asio", [events = loop.events.get()] { events->run(); });
    if (!loop.thread) throw std::system_error(EAGAIN, std::generic_category(), "cannot start a pool's asio thread");
  }
  return *loops_.emplace_back(std::move(loop)).events;
}

void OutsideWork::close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  // By index and without the lock, because a handler's destructor may ask for a loop.
  for (std::size_t index = 0; index < loops_.size(); ++index) {  // NOLINT(modernize-loop-convert)
    EventLoop& events = *loops_[index].events;
    const std::optional<pthread_t> thread = std::exchange(loops_[index].thread, std::nullopt);
    lock.unlock();
    events.stop();
    if (thread && pthread_equal(*thread, pthread_self()) != 0) {
      pthread_detach(*thread);
    } else if (thread) {
      pthread_join(*thread, nullptr);
    }
    // After a complete drain nothing waits in the loop. It is then left alone, so that other threads may go on closing
    // their sockets meanwhile.
    if (has_unheld_work) events.destroy_pending_handlers();
    lock.lock();
  }
}

}  // namespace poolstat::detail
