#include <algorithm>

#include "diagnose/rules/rule.hpp"

namespace poolstat::diagnose {
namespace {

Findings find_shutdown_not_awaited(const Analysis& analysis, const model::Process& process, const Findings& earlier) {
  // The core of a hung process is read for the hang. That the process was then killed is no news.
  const bool has_stacks =
      std::ranges::any_of(process.threads, [](const Thread& thread) { return thread.stack.has_value(); });
  if (!process.dead || (has_stacks && !earlier.empty())) return {};
  Findings findings;
  for (const record::Pool& pool : analysis.pools(process.pid)) {
    const record::Ledger& ledger = pool.ledger;
    // A task that was changing hands at the end, as from the queue to a worker, is in neither count and has no outcome.
    const std::uint64_t counted = ledger.completed + ledger.active + ledger.queued;
    const std::uint64_t between = ledger.balanced && ledger.submitted > counted ? ledger.submitted - counted : 0;
    if (ledger.active + ledger.queued + between == 0) continue;
    model::Finding finding{
        .summary = fmt::format("The process ended with {} running and {} queued{} in {}{}.",
                               model::format_count(ledger.active, "task"), ledger.queued,
                               between > 0 ? fmt::format(", and {} changing hands,", between) : "", pool_of(pool),
                               pool.state == record::PoolState::running ? ", which had not been shut down" : ""),
        .advice =
            "close the pool before the process exits, within the time that its supervisor allows; keep what must not "
            "be lost in a durable store.",
        .fingerprint = fingerprint_of(FindingId::shutdown_not_awaited, {pool.name})};
    const auto add_tasks_of = [&](Pid tid, const record::Thread& slot) {
      for (const record::Task& task : slot.tasks) {
        if (task.pool == pool.id && finding.details.size() < 8)
          finding.details.push_back(fmt::format("Thread {} was in {}.", tid, describe(task)));
      }
    };
    for (const Thread& thread : process.threads) add_tasks_of(thread.tid, thread.slot);
    for (const record::Thread& slot : process.recording->dead_threads) add_tasks_of(slot.tid, slot);
    if (ledger.suspended > 0)
      finding.details.push_back(fmt::format("Of the queued tasks, {} had been suspended.", ledger.suspended));
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

Rule rules::shutdown_not_awaited() {
  return {.title = "The process ended with tasks running or queued",
          .meaning =
              "Its flight record or its core shows work in flight at the end. It was killed, it crashed, or it left "
              "through "
              "exit or _exit without closing the pool. The report names the tasks that were running, and the kinds "
              "that were "
              "queued.",
          .fixes = {"Close every pool before returning from main; a Lifecycle does so within a budget.",
                    "Keep that budget below the time after which the supervisor sends SIGKILL.",
                    "Put work that must outlast a crash in a poolstat::JobQueue."},
          .on_process = find_shutdown_not_awaited,
          .is_lost_work = true};
}

}  // namespace poolstat::diagnose
