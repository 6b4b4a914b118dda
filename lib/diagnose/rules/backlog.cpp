#include <algorithm>

#include "diagnose/rules/await_causes.hpp"
#include "diagnose/text/service_phrases.hpp"
#include "diagnose/text/state_phrases.hpp"
#include "diagnose/threads/services.hpp"

namespace poolstat::diagnose {
namespace {

using Seconds = std::chrono::duration<double>;

Cause note(std::string summary, std::string advice) {
  return {.summary = std::move(summary), .advice = std::move(advice), .severity = Severity::note};
}

std::string wait_about(Span time_left) { return fmt::format("wait about {}.", model::format_duration(time_left)); }

Span time_to_finish(std::uint64_t left, std::uint64_t done, Span window) {
  return std::chrono::duration_cast<Span>(std::min<Seconds>(
      Seconds(window) * static_cast<double>(left) / static_cast<double>(done), std::chrono::years(100)));
}

Cause closing_connections(const Analysis& analysis, const Thread& thread) {
  const model::Process& process = analysis.process_of(thread);
  const std::uint32_t closed = analysis.progress_of(thread).connections_closed,
                      left = process.surroundings.sockets.count;
  const Span time_left = time_to_finish(left, closed, process.window);
  Cause cause = note(fmt::format("{} has {} left, and {} closed in {}: about {} to go at that rate.",
                                 who(analysis, thread), model::format_count(left, "connection"), closed,
                                 model::format_duration(process.window), model::format_duration(time_left)),
                     "nothing, if that is soon enough.");
  cause.now = wait_about(time_left);
  return cause;
}

Cause serving_connections(const Analysis& analysis, const Thread& thread, const Transfer& transfer) {
  Cause cause =
      note(fmt::format("{} is still at work: in {} it moved {} over {}.", subject(analysis, thread),
                       model::format_duration(analysis.process_of(thread).window), model::format_bytes(transfer.bytes),
                       model::format_count(transfer.connections->count, "connection")),
           "nothing, if it ends in time; otherwise give the drain a time limit.");
  cause.details.emplace_back("How much is left to do cannot be seen.");
  cause.now = "wait, for as long as data moves.";
  return cause;
}

Cause draining_pool(const Analysis& analysis, const Chain& chain, const record::Pool& pool) {
  const Pid pid = chain.end_process(analysis);
  const PoolProgress progress = analysis.progress_of(pid, pool);
  const double window = Seconds(analysis.process(pid)->window).count();
  const double rate = static_cast<double>(progress.tasks_run) / window;
  const std::string pace = fmt::format("{} has {} left and completes {:.{}f} a second",
                                       pool.shutdown_at && chain.last().path.empty() ? "It" : pool_of(pool),
                                       model::format_count(progress.tasks_left, "task"), rate, rate < 10 ? 1 : 0);
  if (progress.tasks_left >= progress.tasks_left_before)
    return note(pace + ", but new ones arrive as fast, so no end is in sight.", "");

  const double shrinking = static_cast<double>(progress.tasks_left_before - progress.tasks_left) / window;
  const auto time_left = std::chrono::duration_cast<Span>(
      std::min<Seconds>(Seconds(static_cast<double>(progress.tasks_left) / shrinking), std::chrono::years(100)));
  Cause cause = note(fmt::format("{}: about {} to go.", pace, model::format_duration(time_left)),
                     "nothing, if that is soon enough.");
  cause.now = wait_about(time_left);
  std::optional<record::Time> deadline = pool.drain_deadline;
  const record::Wait* wait = chain.last_thread() != nullptr ? analysis.wait(*chain.last_thread()).recorded : nullptr;
  if (!deadline && wait != nullptr) deadline = wait->deadline;
  if (deadline && time_left > *deadline) {
    cause.severity = Severity::warning;
    cause.summary += fmt::format(" Only {} of the time allowed is left.", model::format_duration(*deadline));
    cause.advice = "bound the queue, allow a longer drain, or skip the tasks that need not run at shutdown.";
  }
  return cause;
}

Cause converging_loop(const Analysis& analysis, const Thread& thread, const Convergence& convergence) {
  Cause cause = note(fmt::format("{} is still at work{}: {}.", subject(analysis, thread), where(analysis, thread),
                                 describe(convergence)),
                     "nothing, if that is soon enough.");
  cause.now = wait_about(convergence.time_left);
  if (analysis.progress_of(thread).transfer) {
    cause.details.push_back(fmt::format("In {} it {}.", model::format_duration(analysis.process_of(thread).window),
                                        describe_work(analysis, thread)));
  }
  if (convergence.time_left > time_allowed(analysis)) {
    cause.severity = Severity::warning;
    cause.summary += " That is longer than " + describe_time_allowed(analysis) + ".";
    cause.advice = "leave less to be done at exit, or allow more time.";
  }
  return cause;
}

Cause converging_parallel_for(const Analysis& analysis, const Thread& thread) {
  const std::uint64_t left = thread.slot.loop->left;
  const Span window = analysis.process_of(thread).window;
  const std::uint64_t taken = analysis.progress_of(thread).indices_taken;
  const Span time_left = time_to_finish(left, taken, window);
  Cause cause = note(fmt::format("{} is in a parallel_for that has {} left, and did {} in {}: about {} to go.",
                                 subject(analysis, thread), model::format_count(left, "item"), taken,
                                 model::format_duration(window), model::format_duration(time_left)),
                     "nothing, if that is soon enough.");
  cause.now = wait_about(time_left);
  cause.is_outside_the_code = true;
  return cause;
}

Cause clearing_await(const Analysis& analysis, const Chain& chain) {
  const AwaitNode& end = *chain.end_await();
  const AwaitProgress& progress = analysis.progress_of(end);
  std::string summary = describe_last_await(analysis, chain);
  Span time_left = progress.due_in.value_or(Span::zero());
  if (progress.state == AwaitState::shrinking) {
    const Span window = analysis.process(chain.end_process(analysis))->window;
    const std::uint64_t ended = progress.count_before - progress.count;
    time_left = time_to_finish(progress.count, ended, window);
    summary += fmt::format(". The number fell by {} in {}: about {} to go", ended, model::format_duration(window),
                           model::format_duration(time_left));
  } else if (!is_suspended(end)) {
    summary += ", which is due in " + model::format_duration(time_left);
  }
  Cause cause = note(summary + ".", "nothing, if that is soon enough.");
  cause.now = wait_about(time_left);
  cause.is_outside_the_code = true;
  return cause;
}

std::optional<Cause> word_backlog(const Analysis& analysis, const Chain& chain) {
  if (chain.end_await() != nullptr) return clearing_await(analysis, chain);
  if (const record::Pool* pool = chain.end_pool()) return draining_pool(analysis, chain, *pool);
  const Thread& thread = *chain.last_thread();
  const std::string window = model::format_duration(analysis.process_of(thread).window);
  if (chain.last().process != 0) {
    return note(fmt::format("{}{} {}. Process {} has just ended.", subject(analysis, thread), where(analysis, thread),
                            waits_for(analysis, thread), chain.last().process),
                "nothing; look again.");
  }
  if (const auto [holds, earlier] = analysis.holds_awaited(thread); holds != nullptr && earlier != nullptr) {
    return note(fmt::format("\"{}\" is down from {} to {} in {}.", holds->name,
                            model::format_count(earlier->count, "hold"), holds->count, window),
                "nothing, if it ends in time.");
  }
  if (analysis.progress_of(thread).indices_taken > 0) return converging_parallel_for(analysis, thread);
  if (const auto& convergence = analysis.progress_of(thread).convergence)
    return converging_loop(analysis, thread, *convergence);
  if (analysis.progress_of(thread).connections_closed > 0) return closing_connections(analysis, thread);
  if (const auto& transfer = analysis.progress_of(thread).transfer; transfer && transfer->connections != nullptr)
    return serving_connections(analysis, thread, *transfer);
  Cause cause = note(fmt::format("{} is still at work{}: in {} it {}.", subject(analysis, thread),
                                 where(analysis, thread), window, describe_work(analysis, thread)),
                     "nothing, if it ends in time; otherwise leave less to be done at exit.");
  if (analysis.progress(thread) == Progress::active)
    cause.details.emplace_back("How much is left to do cannot be seen.");
  if (analysis.progress(thread) == Progress::active && thread.tid == thread.pid &&
      waits_on_listener(analysis, thread)) {
    cause.summary += " It is still listening, so that may be its usual work and no exit.";
    cause.advice.clear();
    cause.now = fmt::format("read {}, to see whether it has begun to shut down.", log_of(analysis.process_of(thread)));
    cause.is_doubtful = true;
  }
  return cause;
}

}  // namespace

Rule rules::backlog() {
  return {.title = "The exit is making progress, but has work left",
          .meaning =
              "The exit is slow but not stuck. The sign of that may be tasks that complete, threads or children that "
              "end, a loop that is getting through its items, or data that is being moved. Writing a log does not "
              "count. Where something finite shrinks, the finding gives the rate over the window and the time left at "
              "that rate. It is a note, or a warning if the work will miss its deadline.",
          .fixes = {"Wait, or allow a longer drain.", "Bound the queue, so that the drain has a known worst case.",
                    "Mark tasks that need not run at shutdown with OnShutdown::skip."},
          .on_chain = word_backlog,
          .for_draining = true,
          .needs_stacks = false,
          .for_awaits = true};
}

}  // namespace poolstat::diagnose
