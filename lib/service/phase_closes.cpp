// The part of PhaseRunner that closes the pools and other Drainables of one phase.
#include <latch>
#include <typeinfo>

#include "record/had_memory_for.hpp"
#include "record/thread_id.hpp"
#include "service/drain_deadline.hpp"
#include "service/phase_runner.hpp"

namespace poolstat::service {
namespace {

using namespace std::chrono_literals;

// A close() whose wait is over still needs to be scheduled, and to assemble its result.
constexpr Span time_to_return = 1s;

template <class T>
void move_to_end(std::vector<T>& from, std::vector<T>& to) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

void merge(CloseResult& part, CloseResult& whole) {
  whole.terminated = whole.terminated && part.terminated;
  move_to_end(part.unfinished.queued, whole.unfinished.queued);
  move_to_end(part.unfinished.running, whole.unfinished.running);
  move_to_end(part.interrupted, whole.interrupted);
  move_to_end(part.failed, whole.failed);
  whole.drain_time = std::max(whole.drain_time, part.drain_time);
  whole.cancel_time = std::max(whole.cancel_time, part.cancel_time);
  whole.stored += part.stored;
}

void describe_queued(const Unfinished& unfinished, std::vector<TaskInfo>& descriptions) {
  for (const Task& task : unfinished.queued) {
    if (task) descriptions.push_back(task.info());
  }
}

// The longest-running task comes first.
std::vector<TaskInfo> running_tasks_of(const Phase& phase) {
  std::vector<TaskInfo> tasks;
  for (const Executor* pool : phase.pools()) {
    std::vector<TaskInfo> running = detail::running_tasks(*pool);
    move_to_end(running, tasks);
  }
  std::ranges::sort(tasks, std::greater(), &TaskInfo::age);
  return tasks;
}

std::shared_ptr<detail::JointDrain> join_pools(const Phase& phase) {
  std::vector<std::shared_ptr<detail::Pool>> pools;
  for (const Executor* pool : phase.pools()) pools.push_back(detail::parts_of(*pool));
  return detail::JointDrain::form(std::move(pools));
}

struct Dissolve {
  void operator()(const detail::JointDrain* drain) const { drain->dissolve(); }
};

// A Drainable that is no pool has a fixed limit, but its work may be in the tasks of the phase's pools. This waits for
// as long as their drain is extended, and returns true if they drained in that time.
bool pools_drain_late(const Phase& phase, DrainDeadline& deadline, const std::stop_token& skip) {
  constexpr Span skip_check_interval = 50ms;
  bool was_extended = false;
  for (Drainable* drainable : phase.drainables) {
    auto* pool = dynamic_cast<Executor*>(drainable);
    while (pool != nullptr && pool->state() != PoolState::terminated) {
      const std::optional<Time> extended = deadline.extend();
      if (!extended || skip.stop_requested()) return false;
      was_extended = true;
      static_cast<void>(pool->await_termination(std::min(skip_check_interval, *extended - record::monotonic_now())));
    }
  }
  return was_extended;
}

}  // namespace

// State shared with the PhaseThreads of one phase, which may outlive the phase.
struct PhaseRunner::Closing {
  struct Part {
    CloseResult result;
    detail::CloseSupervision supervision;
    bool was_cut_short = false;
  };
  Closing(const Phase& phase, const PhaseLimits& planned, std::function<void(Time)> on_extension)
      : limits(planned), deadline(planned, phase.pools(), std::move(on_extension)), parts(phase.drainables.size()) {}

  const PhaseLimits limits;
  DrainDeadline deadline;
  std::shared_ptr<detail::JointDrain> joint_drain;  // null unless two of the pools allow follow-ups
  std::vector<Part> parts;                          // each belongs to its closing thread until that thread is done
  std::atomic<bool> overran = false;
  std::string running_at_limit;  // a clause for messages; written before `reported` is counted down
  std::latch reported{1};
  std::vector<TaskInfo> failed;  // with no future through which the program could handle the exception

  // Used by the PhaseThread that settle_unfinished() starts.
  CloseResult whole{.terminated = true};
  std::vector<std::uint64_t> skipped;  // ids, sorted
  std::vector<TaskInfo> abandoned;
};

// When several concurrent closes overrun, one asks for the report, and none cancels anything until the report is made.
void PhaseRunner::report_overrun(const Phase& phase, Closing& closing) {
  if (closing.overran.exchange(true)) return closing.reported.wait();
  record::had_memory_for([&] {
    const std::vector<TaskInfo> running = running_tasks_of(phase);
    if (!running.empty()) closing.running_at_limit = ", with " + name_tasks(running) + " running";
    report_overrun("phase \"" + phase.name + "\" has not drained after " + format_duration(closing.deadline.allowed()) +
                       closing.running_at_limit,
                   closing.deadline.report_limit());
  });
  closing.reported.count_down();
}

// Runs on a PhaseThread.
void PhaseRunner::close_part(const Phase& phase, std::size_t part_index, Closing& closing) {
  Closing::Part& part = closing.parts[part_index];
  Drainable& drainable = *phase.drainables[part_index];
  auto* pool = dynamic_cast<Executor*>(&drainable);
  bool drained_late = false;
  const auto on_overrun = [&] {
    // With no time to drain, even an empty pool overruns, since its workers have yet to leave.
    if (pool != nullptr && is_empty(pool)) return;
    drained_late = pool == nullptr && pools_drain_late(phase, closing.deadline, skip_drain_.get_token());
    if (drained_late) return;
    part.was_cut_short = true;
    if (!skip_drain_.stop_requested()) report_overrun(phase, closing);
  };
  const CloseOptions options{closing.limits.drain, closing.limits.cancel, on_overrun, skip_drain_.get_token()};

  // If no thread could be started the closes run in turn, and the first must not wait for the others to begin.
  if (closing.joint_drain && record::own_thread_id() == leader_) closing.joint_drain->shut_down_members();
  if (pool != nullptr && typeid(*pool) == typeid(Executor)) {  // a derived class may have a close() of its own
    part.supervision.extend_drain = [&] { return closing.deadline.extend(); };
    part.supervision.cancel_limit = [&] { return closing.deadline.cancel_limit(); };
    part.result = detail::close_supervised(*pool, options, part.supervision);
  } else {
    part.result = drainable.close(options);
  }
  if (drained_late && !(part.result.interrupted.empty() && part.result.unfinished.queued.empty()))
    part.was_cut_short = true;
  if (part.result.terminated) --unterminated_;
}

PhaseEnd PhaseRunner::run_closes(std::size_t index, const Phase& phase, const PhaseLimits& limits) {
  const auto closing =
      std::make_shared<Closing>(phase, limits, [this, index](Time deadline) { record_.extend_phase(index, deadline); });
  closing->joint_drain = join_pools(phase);
  const std::unique_ptr<detail::JointDrain, Dissolve> dissolve_at_end(closing->joint_drain.get());

  std::vector<const PhaseThread*> closers;
  for (std::size_t i = 0; i < phase.drainables.size(); ++i) {
    ++unterminated_;
    closers.push_back(&start([this, &phase, i, closing] { close_part(phase, i, *closing); }));
  }
  await_closes(closers, *closing);

  PhaseEnd end;
  for (std::size_t i = 0; i < closers.size(); ++i) {
    if (!closers[i]->is_done()) {
      end.outcome = PhaseOutcome::overran;
      end.error = "a close did not return in time";
      closing->whole.terminated = false;
      continue;
    }
    auto& [result, supervision, was_cut_short] = closing->parts[i];
    sort_failures(index, result.failed, supervision.failed_futures, closing->failed);
    const bool was_drain_skipped = skip_drain_.stop_requested() && !result.interrupted.empty();
    if (!result.terminated) watch_straggler(*phase.drainables[i]);
    if (closers[i]->error()) {
      end.outcome = PhaseOutcome::failed;
      end.error = *closers[i]->error();
    } else if (was_cut_short || was_drain_skipped || !result.unfinished.running.empty()) {
      end.losses.interrupted.insert(end.losses.interrupted.end(), result.interrupted.begin(), result.interrupted.end());
      if (end.outcome == PhaseOutcome::completed) {
        end.outcome = PhaseOutcome::overran;
        end.error = skip_drain_.stop_requested() && !closing->overran
                        ? "a second SIGINT cut its drain short"
                        : "it had not drained after " + format_duration(closing->deadline.allowed()) +
                              (closing->reported.try_wait() ? closing->running_at_limit : "");
      }
    } else {  // a drain that ran to its end leaves only the tasks that asked to be skipped
      for (const Task& task : result.unfinished.queued) closing->skipped.push_back(task.info().id);
    }
    merge(result, closing->whole);
  }
  std::ranges::sort(closing->skipped);
  settle_unfinished(phase, closing, end);
  return end;
}

void PhaseRunner::await_closes(const std::vector<const PhaseThread*>& closers, const Closing& closing) {
  const PhaseLimits& limits = closing.limits;
  const auto all_done = [&] { return std::ranges::all_of(closers, &PhaseThread::is_done); };
  const Time last_moment = closing.deadline.last_moment();
  wait_until(last_moment, [&] { return all_done() || skip_drain_.stop_requested(); });
  // A report that is under way is not cut short by a second SIGINT.
  wait_until(std::min(last_moment, record::monotonic_now() + limits.report + limits.cancel), all_done);
  wait_until(record::monotonic_now() + std::min(time_to_return, budget_.left_for_phases(elapsed()) / 2), all_done);
}

// Closes `drainable` again. The second close() reveals when the work ends, and shows a report what the shutdown is
// waiting for.
void PhaseRunner::watch_straggler(Drainable& drainable) {
  start([this, &drainable] {
    try {
      const Span left = std::max<Span>(budget_end() - record::monotonic_now(), time_to_return);
      if (!drainable.close({.drain = 0s, .cancel = left}).terminated) return;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): one that only throws shows no running work
    }
    --unterminated_;
  });
}

// Uses a PhaseThread, because destroying a task also runs the program's code.
void PhaseRunner::settle_unfinished(const Phase& phase, const std::shared_ptr<Closing>& closing, PhaseEnd& end) {
  const CloseResult& whole = closing->whole;
  end.losses.failed = closing->failed;
  end.losses.left_over = whole.unfinished.running;
  end.losses.stored = whole.stored;
  if (end.outcome == PhaseOutcome::completed && !end.losses.failed.empty()) {
    end.outcome = PhaseOutcome::failed;
    end.error = std::to_string(end.losses.failed.size()) + " of its tasks failed";
  }
  if (end.outcome != PhaseOutcome::overran && whole.terminated && whole.unfinished.queued.empty()) return;

  std::vector<TaskInfo> queued;
  describe_queued(whole.unfinished, queued);
  const PhaseThread& phase_thread = start([closing, &phase] {
    std::exception_ptr error;
    try {
      if (phase.options.on_unfinished) phase.options.on_unfinished(closing->whole);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    Unfinished& unfinished = closing->whole.unfinished;
    for (Task& task : unfinished.queued) {
      if (task && std::ranges::binary_search(closing->skipped, task.info().id)) task.dismiss();
    }
    describe_queued(unfinished, closing->abandoned);
    unfinished.queued.clear();
    if (error) std::rethrow_exception(error);
  });
  const Time deadline = record::monotonic_now() + budget_.left_for_phases(elapsed()) / 2;
  if (!wait_until(deadline, [&] { return phase_thread.is_done(); })) {
    end.outcome = PhaseOutcome::overran;
    end.error = "on_unfinished did not return in time";
    move_to_end(queued, end.losses.left_over);
    return;
  }
  move_to_end(closing->abandoned, end.losses.left_over);
  end.losses.stored = whole.stored;  // on_unfinished may have added to it
  if (phase_thread.error()) {
    end.outcome = PhaseOutcome::failed;
    end.error = "on_unfinished threw: " + *phase_thread.error();
  }
}

}  // namespace poolstat::service
