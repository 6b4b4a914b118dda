#include "diagnose/rules.hpp"

namespace poolstat::diagnose {

Findings shutdown_order(const Scene& scene) {
  Findings findings;
  const Pid pid = scene.target().pid;
  for (const record::Pool& pool : scene.pools(pid)) {
    std::map<record::PoolId, std::vector<std::string>> refused;
    for (const record::LateFeeder& feeder : pool.late_feeders) refused[feeder.from].push_back(describe(feeder.tasks));
    for (const auto& [id, tasks] : refused) {
      const record::Pool* from = scene.pool(pid, id);
      const std::string feeder = from != nullptr ? pool_of(*from) : "another pool";
      findings.push_back({.id = FindingId::shutdown_order,
                          .severity = Severity::warning,
                          .summary = fmt::format("{} was shut down while the tasks of {} still fed it, and refused {}.",
                                                 pool_of(pool), feeder, join_list(tasks)),
                          .advice = fmt::format("close {} first, then {}.", feeder, pool_of(pool))});
    }
  }
  return findings;
}

}  // namespace poolstat::diagnose
