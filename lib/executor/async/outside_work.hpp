// What a pool keeps for asio: the counts of its outstanding work, and the event loops of its sockets and timers.
#pragma once

#include <pthread.h>

#include <atomic>
#include <optional>
#include <poolstat/detail/outside_work.hpp>
#include <vector>

namespace poolstat::detail {

class OutsideWork {
 public:
  [[nodiscard]] EventLoop& event_loop(Pool& pool, EventLoopFactory factory);
  // Ends the loops' threads, and destroys the handlers that still wait there. asio allows that only while no handler
  // runs, so it is called as the pool terminates, with no lock held.
  void close();

  std::atomic<std::size_t> registered_holds = 0;  // changes under the lock of the hold's lane
  std::atomic<bool> has_unheld_work = false;      // a hold was refused or given up

 private:
  struct Loop {
    EventLoopFactory factory;
    std::unique_ptr<EventLoop> events;
    std::optional<pthread_t> thread;
  };

  std::mutex mutex_;  // guards the rest
  std::vector<Loop> loops_;
  bool is_closed_ = false;
};

}  // namespace poolstat::detail
