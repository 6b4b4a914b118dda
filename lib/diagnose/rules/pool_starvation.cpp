#include <algorithm>
#include <span>

#include "diagnose/rules/rule.hpp"

namespace poolstat::diagnose {
namespace {

bool waits_for_unstarted_work(const Analysis& analysis, const Thread& worker) {
  const ResolvedWait& wait = analysis.wait(worker);
  return wait.what == Awaits::task_result || wait.what == Awaits::queue_space || wait.kind == model::WaitKind::future;
}

// A cycle through a queue in which a worker waits for anything else, such as a lock, is an ordinary deadlock.
std::optional<Cause> word_pool_starvation(const Analysis& analysis, const Chain& chain) {
  if (!chain.is_deadlock) return std::nullopt;
  const auto cycle = std::span(chain.steps).subspan(*chain.cycle_from);
  const auto step = std::ranges::find_if(cycle, [](const Step& next) { return next.queue != nullptr; });
  if (step == cycle.end()) return std::nullopt;
  const record::Pool& pool = *step->queue;
  const Threads workers = analysis.workers_of(step->thread->pid, pool);
  const auto is_starving = [&](const Thread* worker) { return waits_for_unstarted_work(analysis, *worker); };
  if (!std::ranges::all_of(workers, is_starving)) return std::nullopt;

  const bool is_seen = step->evidence.certainty == model::Certainty::seen;
  const char* awaited = !step->path.empty() ? "work that needs a worker of that pool"
                        : is_seen           ? "work that has not started"
                                            : "the std::future of a queued task";
  Cause cause{.summary = fmt::format("{} worker of {} ({}) waits for {}, so none is left to run the {} queued.",
                                     chain.is_inferred() ? "every" : "Every", pool_of(pool), workers.size(), awaited,
                                     model::format_count(pool.ledger.queued, "task")),
              .advice =
                  "do not wait inside a task for another task of the same pool: run that work inline, or give it a "
                  "pool of its own."};
  if (!step->path.empty())
    cause.advice = "do not block a worker on a future: co_await it, or attach the rest of the task with then.";
  for (const Thread* worker : workers) {
    if (worker != chain.last_thread() && cause.details.size() < 3)
      cause.details.push_back(fmt::format("{} {}.", who(analysis, *worker), waits_for(analysis, *worker)));
  }
  return cause;
}

}  // namespace

Rule rules::pool_starvation() {
  return {.title = "Every worker waits for a task that is queued behind it",
          .meaning =
              "The pool's tasks wait for other tasks, or for room in the queue, and no worker is left to get on with "
              "those. "
              "More threads only put the hang off until the load is higher.",
          .fixes = {"Run the inner work inline instead of submitting it and waiting.",
                    "Give the inner tasks a pool of their own, and never wait in the other direction.",
                    "Have the inner task post the continuation, so that nothing waits."},
          .on_chain = word_pool_starvation,
          .without_exit = true,
          .needs_stacks = false};
}

}  // namespace poolstat::diagnose
