#include "diagnose/rules.hpp"

namespace poolstat::diagnose {

Findings shutdown_not_awaited(const Scene& scene) {
  Findings findings;
  if (!scene.target().dead) return findings;
  for (const record::Pool& pool : scene.pools(scene.target().pid)) {
    if (pool.ledger.active + pool.ledger.queued == 0) continue;
    model::Finding finding{
        .id = FindingId::shutdown_not_awaited,
        .summary = fmt::format("The process ended with {} running and {} queued in {}{}.",
                               model::spell_count(pool.ledger.active, "task"), pool.ledger.queued, pool_of(pool),
                               pool.state == record::PoolState::running ? ", which had not been shut down" : ""),
        .advice =
            "close the pool before the process exits, within the time that its supervisor allows; keep what must not "
            "be lost in a durable store.",
        .fingerprint = fingerprint_of(FindingId::shutdown_not_awaited, {pool.name})};
    for (const Thread& thread : scene.target().threads) {
      for (const record::Task& task : thread.slot.tasks) {
        if (task.pool == pool.id && finding.details.size() < 8)
          finding.details.push_back(fmt::format("Thread {} was in {}.", thread.tid, describe(task)));
      }
    }
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace poolstat::diagnose
