#include <algorithm>

#include "diagnose/rules/await_causes.hpp"

namespace poolstat::diagnose {
namespace {

const Thread* find_advancing_worker(const Analysis& analysis, Pid pid, const AwaitNode& task) {
  const record::Pool* pool = analysis.pool(pid, task.pool);
  for (const Thread* worker : pool != nullptr ? analysis.workers_of(pid, *pool) : Threads()) {
    if (analysis.advances(*worker)) return worker;
  }
  return nullptr;
}

// A coroutine's variables cannot be read, so only time tells an endless loop from one that has a few rounds left.
bool has_had_its_time(const Analysis& analysis, const Chain& chain, const AwaitNode& task) {
  const AwaitProgress& progress = analysis.progress_of(task);
  const Span beyond_routine = time_in_exit(analysis, chain) - routine_wait;
  if (progress.was_resumed) return beyond_routine >= Span::zero();
  return beyond_routine / 6 >= progress.due_in.value_or(Span::zero()) / 2 - task.group.since / 2;
}

std::optional<Cause> word_coroutine_loop(const Analysis& analysis, const Chain& chain) {
  if (!ends_in(analysis, chain, AwaitState::repeating)) return std::nullopt;
  const AwaitNode& task = *chain.end_await();
  const char* again = task.group.awaits == record::AwaitKind::sleep ? "sleep" : "wait";
  const std::string site = model::format_site(model::place_of(task.group));
  Cause cause = cause_at_await(
      analysis, chain,
      analysis.progress_of(task).was_resumed
          ? fmt::format("{} is resumed only to {} again at {}.", name_of_task(task.group), again, site)
          : fmt::format("{} began another sleep at {} long after the shutdown began.", name_of_task(task.group), site),
      "if this is a background loop, spawn it with OnShutdown::stop or cancel its future before the drain, and let "
      "Cancelled end it; otherwise bound its rounds.");
  cause.is_conclusive = true;
  cause.severity = Severity::error;
  if (expect_cancellation(analysis, chain, cause) || is_overdue(analysis, chain)) return cause;
  const Pid pid = chain.end_process(analysis);
  if (const Thread* worker = find_advancing_worker(analysis, pid, task)) {
    cause.summary += fmt::format(" Meanwhile {} {}.", who(analysis, *worker), describe_work(analysis, *worker));
  } else if (const record::Pool* pool = analysis.pool(pid, task.group.awaited_pool);
             pool != nullptr && analysis.progress_of(pid, *pool).tasks_run > 0) {
    cause.summary += fmt::format(" Meanwhile {} completed {}.", pool_of(*pool),
                                 model::format_count(analysis.progress_of(pid, *pool).tasks_run, "task"));
  } else if (analysis.exiting() && has_had_its_time(analysis, chain, task)) {
    return cause;
  }
  cause.summary += " Whether its loop will end could not be told.";
  cause.severity = Severity::warning;
  cause.is_doubtful = true;
  return cause;
}

}  // namespace

Rule rules::coroutine_loop() {
  return {.title = "A coroutine is resumed only to wait again",
          .meaning =
              "It keeps coming back to the same co_await, and a drain does not ask it to stop. How many rounds it has "
              "left cannot be read. So this is an error only once a deadline has passed, or with --exiting once the "
              "exit has waited 10 s. Until then the status is unknown.",
          .fixes = {"Spawn background loops with OnShutdown::stop, so that resume_after throws when shutdown begins.",
                    "Cancel the coroutine's future before the drain.", "Let Cancelled pass through catch blocks."},
          .on_chain = word_coroutine_loop,
          .needs_stacks = false,
          .for_awaits = true};
}

}  // namespace poolstat::diagnose
