// The half of asio.hpp that needs none of asio's types.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <poolstat/executor.hpp>
#include <thread>

namespace poolstat::detail {

// Waits for the sockets and timers that were constructed on a pool's executors. It runs no handler itself.
class EventLoop {
 public:
  virtual ~EventLoop() = default;
  virtual void run() = 0;  // until stop()
  virtual void stop() = 0;
  virtual void destroy_pending_handlers() = 0;
};
using EventLoopFactory = std::unique_ptr<EventLoop> (*)();

struct HandlerSource;  // a pool, with the options and the site of its handlers
class WorkHold;        // keeps a pool from terminating, until it is destroyed or a shutdown gives it up

[[nodiscard]] std::shared_ptr<const HandlerSource> make_handler_source(Executor& pool, const TaskOptions& options,
                                                                       Site site);
// `outer` is the hold that the caller has already, or null. If the pool is closed, the result holds nothing.
[[nodiscard]] std::shared_ptr<const WorkHold> hold_pool(const HandlerSource& source,
                                                        const std::shared_ptr<const WorkHold>& outer) noexcept;
// Makes a task of `cell`, which has only its callable. A handler that the pool refuses is counted and destroyed.
void post_handler(const HandlerSource& source, const WorkHold* hold, Cell& cell);
// The pool's loop of the kind that `factory` makes. The first call starts its thread, or throws std::system_error.
[[nodiscard]] EventLoop& event_loop_of(const HandlerSource& source, EventLoopFactory factory);

class PendingGets;

// One call of async_get whose handler has not been passed to its executor yet.
class PendingGet : private Listener {
 public:
  explicit PendingGet(StateRef future) : future_(std::move(future)) {}
  PendingGet(const PendingGet&) = delete;
  PendingGet& operator=(const PendingGet&) = delete;
  virtual ~PendingGet() = default;

  // Completes `get` once its future is ready. `list` is null if the handler's executor has no context that could end.
  static void start(std::unique_ptr<PendingGet> get, const std::shared_ptr<PendingGets>& list);

 private:
  friend class PendingGets;
  struct Entry {
    PendingGet* get;
    std::thread::id completing_thread{};
  };

  virtual void complete(bool is_inside_start) = 0;
  StateRef on_ready() noexcept override;

  StateRef future_;
  Attachment context_;
  std::shared_ptr<PendingGets> list_;
  std::list<Entry>::iterator entry_;
};

// The calls of async_get whose handlers belong to one execution context.
class PendingGets {
 public:
  // Destroys the handlers that still wait, and returns when no other thread is using the context to complete one.
  void abandon();

 private:
  friend class PendingGet;
  std::mutex mutex_;  // guards `entries_`
  std::condition_variable removed_;
  std::list<PendingGet::Entry> entries_;
};

}  // namespace poolstat::detail
