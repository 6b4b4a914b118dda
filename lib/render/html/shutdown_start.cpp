#include "render/html/shutdown_start.hpp"

namespace poolstat::render::html {

std::optional<record::Time> closed_at(const record::Pool& pool) {
  return pool.shutdown_at ? pool.shutdown_at : pool.stop_at;
}

const record::Pool* first_closing_pool(const model::Report& report) {
  const record::Pool *closing = nullptr, *closed = nullptr;
  for (const record::Pool& pool : report.pools) {
    if (!closed_at(pool)) continue;
    if (closed == nullptr || closed_at(pool) > closed_at(*closed)) closed = &pool;
    if (pool.state != record::PoolState::terminated && (closing == nullptr || closed_at(pool) < closed_at(*closing)))
      closing = &pool;
  }
  return closing != nullptr ? closing : closed;
}

const record::Lifecycle* shutdown_of(const model::Report& report) {
  return report.lifecycle && report.lifecycle->began_at ? &*report.lifecycle : nullptr;
}

std::optional<Moment> start_of_shutdown(const model::Report& report) {
  if (const record::Lifecycle* lifecycle = shutdown_of(report)) return moment_of(*lifecycle->began_at);
  if (const record::Pool* pool = first_closing_pool(report)) return moment_of(*closed_at(*pool));
  return std::nullopt;
}

}  // namespace poolstat::render::html
