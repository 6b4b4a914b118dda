// Runs a Lifecycle's phases in order. The calling thread only keeps time: all of the program's code runs on
// PhaseThreads.
#pragma once

#include <list>
#include <stop_token>

#include "executor/supervised_close.hpp"
#include "record/thread_id.hpp"
#include "service/budget.hpp"
#include "service/phase_thread.hpp"
#include "service/progress.hpp"
#include "service/report_thread.hpp"

namespace poolstat::service {

struct Phase {
  std::string name;
  std::function<void()> callback;  // if empty, the phase closes `drainables`
  std::vector<Drainable*> drainables;
  PhaseOptions options;

  [[nodiscard]] std::vector<const Executor*> pools() const;  // those of `drainables` that are Executors
};

[[nodiscard]] bool is_empty(const Executor* pool);     // every task that it accepted has ended
[[nodiscard]] std::string format_duration(Span span);  // for messages, as "250 ms" or "1.5 s"

class PhaseRunner {
 public:
  // `trigger` must already have fired.
  PhaseRunner(Trigger& trigger, Budget budget, Progress& progress, ReportThread& reports,
              record::LifecycleWriter& record);

  // Returns the exit status, or ends the process if anything is still running when the budget is spent.
  [[nodiscard]] int run(const std::vector<Phase>& phases);

 private:
  struct Closing;
  // A task that threw into a future. It counts as failed only if nobody has read the exception when the last phase
  // ends.
  struct PossibleFailure {
    std::size_t phase = 0;
    TaskInfo task;
    detail::StateRef future;
  };

  [[nodiscard]] PhaseEnd run_callback(const Phase& phase, const PhaseLimits& limits);
  [[nodiscard]] PhaseEnd run_closes(std::size_t index, const Phase& phase, const PhaseLimits& limits);
  void close_part(const Phase& phase, std::size_t part_index, Closing& closing);
  void report_overrun(const Phase& phase, Closing& closing);
  void report_overrun(const std::string& reason, Span limit);
  void await_closes(const std::vector<const PhaseThread*>& closers, const Closing& closing);
  void watch_straggler(Drainable& drainable);
  void settle_unfinished(const Phase& phase, const std::shared_ptr<Closing>& closing, PhaseEnd& end);
  void sort_failures(std::size_t index, const std::vector<TaskInfo>& failed,
                     const std::vector<detail::FailedFuture>& futures, std::vector<TaskInfo>& certain);
  void count_unread_failures();
  void await_end_or_give_up(const std::string& summary);

  const PhaseThread& start(std::function<void()> body);
  bool wait_until(Time deadline, const std::function<bool()>& condition);  // false if the deadline came first
  [[nodiscard]] bool wait_briefly_for(const std::function<bool()>& condition);
  [[nodiscard]] bool wait_for_late_work(Time deadline, const std::function<bool()>& has_ended);
  [[nodiscard]] bool tasks_have_ended() const;
  [[nodiscard]] bool all_has_ended() const;
  [[nodiscard]] Span elapsed() const { return record::monotonic_now() - began_; }
  [[nodiscard]] Time budget_end() const { return began_ + budget_.exit_at(); }
  [[nodiscard]] Time report_deadline() const;

  Trigger& trigger_;
  const Time began_;
  const Budget budget_;
  Progress& progress_;
  ReportThread& reports_;
  record::LifecycleWriter& record_;
  const pid_t leader_ = record::own_thread_id();
  std::stop_source skip_drain_;
  std::vector<PossibleFailure> possible_failures_;
  std::atomic<int> unterminated_ = 0;     // drainables whose close has begun, and whose work is not known to have ended
  std::list<PhaseThread> phase_threads_;  // last, so that they are joined before what they use is destroyed
};

}  // namespace poolstat::service
