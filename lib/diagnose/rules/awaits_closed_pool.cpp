#include "diagnose/rules/await_causes.hpp"

namespace poolstat::diagnose {
namespace {

std::optional<Cause> word_awaits_closed_pool(const Analysis& analysis, const Chain& chain) {
  if (!ends_in(analysis, chain, AwaitState::handed_back)) return std::nullopt;
  const AwaitNode& task = *chain.end_await();
  const record::Pool* pool = analysis.pool(chain.end_process(analysis), task.pool);
  const std::string closed = pool != nullptr ? pool_of(*pool) : "its pool";
  Cause cause = cause_at_await(
      analysis, chain,
      fmt::format("{}, but {} has closed without running it.", describe_last_await(analysis, chain), closed),
      fmt::format("run or dismiss the tasks that {} hands back before waiting for what depends on them, or close that "
                  "pool last.",
                  closed));
  cause.details.insert(cause.details.begin(),
                       fmt::format("The future of {}, resolves only when the program runs, dismisses or destroys it.",
                                   task_of(task.group.name, task.group.site)));
  // Whoever closed the pool may be on their way to do so, but no other thread has a part in it.
  const bool has_just_closed = pool != nullptr && pool->terminated_at && !analysis.target().dead &&
                               -*pool->terminated_at < analysis.target().window / 2;
  cause.severity = has_just_closed ? Severity::warning : Severity::error;
  cause.is_doubtful = has_just_closed;
  cause.is_conclusive = true;
  expect_cancellation(analysis, chain, cause);
  return cause;
}

}  // namespace

Rule rules::awaits_closed_pool() {
  return {.title = "A suspended task awaits one that a closed pool never ran",
          .meaning =
              "The awaited task was handed back by shutdown_now() or close(). Its future stays open for as long as the "
              "program keeps the task, so the coroutine or continuation that awaits it keeps its own pool from "
              "terminating.",
          .fixes = {"Run or dismiss the unfinished tasks as soon as they are handed back.",
                    "Close the pool that awaits before the pool whose results it awaits."},
          .on_chain = word_awaits_closed_pool,
          .needs_stacks = false,
          .for_awaits = true};
}

}  // namespace poolstat::diagnose
