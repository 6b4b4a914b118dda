#pragma once

#include <any>
#include <cstddef>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <poolstat/errors.hpp>
#include <poolstat/task.hpp>
#include <string>

namespace poolstat {
namespace detail {
class Admission;
}

// Hidden, so that using it does not keep a plug-in from being unloaded.
[[gnu::visibility("hidden")]] inline constexpr std::size_t unbounded = std::numeric_limits<std::size_t>::max();

enum class QueueOrder {
  fifo,
  priority,
  any,  // promises no order, so that each worker can keep the tasks that it posts. Fastest if the queue is unbounded
};
enum class OnDestroy { drain, cancel };
enum class TaskLimit { queue, run };

// What becomes of a task that a pool cannot take.
class RejectionPolicy {
 public:
  using Handler = std::function<void(Task, RejectReason)>;

  static RejectionPolicy abort();                   // throws Rejected
  static RejectionPolicy caller_runs();             // throws once shutdown has begun
  static RejectionPolicy discard();                 // drops the new task, and counts that
  static RejectionPolicy discard_oldest();          // drops the least urgent task instead
  static RejectionPolicy block(Duration limit);     // waits for room; throws after the limit, or at shutdown
  static RejectionPolicy handler(Handler handler);  // called on the submitting thread

 private:
  friend class detail::Admission;
  enum class Kind { abort, caller_runs, discard, discard_oldest, block, handler };
  explicit RejectionPolicy(Kind kind) : kind_(kind) {}

  Kind kind_;
  Duration limit_ = Duration::forever();
  std::shared_ptr<const Handler> handler_;
};

// No hook runs under a lock of the pool, and several may run at once. An exception from one goes to on_error.
struct Hooks {
  std::function<void()> thread_start{}, thread_exit{}, terminated{};
  std::function<void(const TaskInfo&)> before_task{};
  std::function<void(const TaskInfo&, Outcome)> after_task{};
  // An exception that no future delivered. By default it is printed on stderr.
  std::function<void(const TaskInfo&, std::exception_ptr)> on_error{};
  // A task has just passed a limit. Runs on the pool's timer thread. By default it is printed on stderr.
  std::function<void(const TaskInfo&, TaskLimit)> on_overdue{};
  // Carry another library's thread-locals, such as a tracer's, from where a task is submitted to where it runs. Give
  // both or neither. capture_context returns the calling thread's state. restore_context is given that before the task
  // runs, and the worker's own state afterwards. A coroutine's state is captured again each time that it suspends.
  std::function<std::any()> capture_context{};
  std::function<void(const std::any&)> restore_context{};
};

struct ExecutorOptions {
  std::string name = "pool";
  std::optional<std::size_t> core_threads{};  // default: available_processors(), at most max_threads
  std::optional<std::size_t> max_threads{};   // default: core_threads, at least 1; may be `unbounded`
  std::size_t queue_capacity = unbounded;     // 0 is a direct hand-off
  QueueOrder queue_order = QueueOrder::fifo;
  RejectionPolicy on_rejection = RejectionPolicy::abort();
  Duration keep_alive = std::chrono::seconds(60);
  bool core_threads_time_out = false;
  bool follow_ups_during_drain = false;  // the pool's own tasks may still post after shutdown()
  OnDestroy on_destroy = OnDestroy::drain;
  Hooks hooks{};
  bool delayed_tasks_after_shutdown = true;
  bool periodic_tasks_after_shutdown = false;
  Duration destructor_warning = std::chrono::seconds(10);  // after waiting this long, the destructor says why on stderr
};

struct PoolSettings {  // an empty field keeps its present value
  std::optional<std::size_t> core_threads{}, max_threads{}, queue_capacity{};
  std::optional<Duration> keep_alive{};
};

// The processors that the calling thread may use, given its affinity and its control group's quota. At least 1.
[[nodiscard]] std::size_t available_processors();

}  // namespace poolstat
