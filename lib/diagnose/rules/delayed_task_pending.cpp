#include <algorithm>

#include "diagnose/rules/await_causes.hpp"

namespace poolstat::diagnose {
namespace {

Cause awaits_late_timer(const Analysis& analysis, const Chain& chain) {
  const bool is_sleep = is_suspended(*chain.end_await());
  const std::string due_in = model::format_duration(*analysis.progress_of(*chain.end_await()).due_in);
  Cause cause = cause_at_await(
      analysis, chain, describe_last_await(analysis, chain) + (is_sleep ? "." : ", which is due in " + due_in + "."),
      is_sleep ? "spawn it with OnShutdown::stop or cancel its future before the drain, so that resume_after throws; "
                 "or close the pool with a drain time."
               : "cancel the timer before shutting down, or close the pool with a drain time.");
  const bool is_urgent = analysis.exiting() || is_overdue(analysis, chain);
  cause.severity = is_urgent ? Severity::error : Severity::warning;
  if (!expect_cancellation(analysis, chain, cause) && !analysis.target().dead)
    cause.now = fmt::format("wait about {}, if that can be spared.", due_in);
  return cause;
}

std::optional<Cause> word_delayed_task_pending(const Analysis& analysis, const Chain& chain) {
  if (ends_in(analysis, chain, AwaitState::due_late)) return awaits_late_timer(analysis, chain);
  const record::Pool* pool = chain.end_pool();
  if (pool == nullptr || pool->ledger.delayed == 0 || pool->ledger.queued > pool->ledger.delayed) return std::nullopt;
  const auto last = std::ranges::max_element(pool->delayed, {}, &record::TaskGroup::next_due_at);
  Cause cause{
      .summary = fmt::format("It is kept open by {}", model::format_count(pool->ledger.delayed, "delayed task")),
      .advice = "cancel the timer before shutting down, or close the pool with a drain time."};
  if (last != pool->delayed.end()) {
    cause.summary += ": " + task_of(last->name, last->site);
    if (last->next_due_at) cause.summary += ", is due in " + model::format_duration(*last->next_due_at);
  }
  cause.summary += ".";
  const bool past_deadline = pool->drain_deadline && *pool->drain_deadline < record::Time::zero();
  cause.severity = analysis.exiting() || past_deadline ? Severity::error : Severity::warning;
  cause.details.emplace_back("This will end by itself when the timer is due.");
  return cause;
}

}  // namespace

Rule rules::delayed_task_pending() {
  return {.title = "A timer keeps the pool open",
          .meaning =
              "shutdown() keeps one-shot delayed tasks, so the pool terminates only after the last one is due and has "
              "run. It also waits for a coroutine that sleeps in resume_after.",
          .fixes = {"Cancel the Timer before shutting down.", "Post it with OnShutdown::skip.",
                    "Use close() with a drain time, which hands back what is not due by then."},
          .on_chain = word_delayed_task_pending,
          .needs_stacks = false,
          .for_awaits = true};
}

}  // namespace poolstat::diagnose
