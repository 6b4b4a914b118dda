// The part of a task's state that only tasks with options or a timer have.
#pragma once

#include <poolstat/executor.hpp>
#include <string>

#include "executor/timer/timer_thread.hpp"
#include "record/pool_writer.hpp"

namespace poolstat::detail {

struct Timing {
  Cadence cadence = Cadence::once;
  Span period{};
  Time due{};
  std::optional<Time> last_run;
};

class Callbacks;

[[nodiscard]] inline bool skips_drain(OnShutdown policy) {
  return policy == OnShutdown::skip || policy == OnShutdown::stop;
}

// Where to report an exception that nobody reads from the future.
struct UnreadError {
  std::shared_ptr<const Callbacks> callbacks;
  TaskInfo task;
};

struct Extras {
  std::string name;  // set only if the label had no room for the name
  std::string detail;
  OnShutdown on_shutdown = OnShutdown::drain;
  std::optional<Duration> queue_limit, run_limit;
  bool cancel_when_overdue = false;
  bool repeat_after_error = true;
  std::optional<Job> job;

  // Only the task's present holder may use the fields below.
  int priority = 0;
  std::function<void(Outcome)> on_outcome;
  std::optional<Timing> timing;
  std::optional<TimerThread::Key> alarm;  // for the limit that applies now
  std::unique_ptr<UnreadError> unread;

  [[nodiscard]] bool is_periodic() const { return timing && timing->cadence != Cadence::once; }
  [[nodiscard]] bool skips_drain() const { return detail::skips_drain(on_shutdown); }
};

inline Extras* extras_of(const Cell& cell) { return cell.state ? cell.state->extras() : nullptr; }

inline TaskState::Kind kind_of(const Cell& cell) { return cell.state ? cell.state->kind() : TaskState::Kind::plain; }

inline int priority_of(const Cell& cell) {
  const Extras* extras = extras_of(cell);
  return extras != nullptr ? extras->priority : 0;
}

// Whether the options hold more than a name and a detail.
inline bool needs_extras(const TaskOptions& options) {
  return options.priority != 0 || options.on_shutdown != OnShutdown::drain || options.queue_limit ||
         options.run_limit || options.on_outcome || options.job || !options.repeat_after_error;
}

// Gives the cell extras that hold the options, the detail included.
void apply_options(Cell& cell, const TaskOptions& options);
Extras& make_extras(Cell& cell);

[[nodiscard]] TaskInfo describe(std::uint64_t id, const record::Label& label, const Extras* extras, Ticks since,
                                const DetailEntry* detail = nullptr);
[[nodiscard]] TaskInfo describe(const Cell& cell);

}  // namespace poolstat::detail
