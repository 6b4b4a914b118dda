#include "executor/supervised_close.hpp"

#include "executor/pool.hpp"

namespace poolstat::detail {

std::shared_ptr<Pool> parts_of(const Executor& pool) { return pool.pool_; }

CloseResult close_supervised(Executor& pool, const CloseOptions& options, CloseSupervision& supervision) {
  const std::shared_ptr<Pool> parts = parts_of(pool);
  return parts->is_inherited() ? CloseResult{.terminated = true} : parts->shutdown.close(options, &supervision);
}

std::optional<Span> time_since_task_start(const Executor& pool) {
  const std::shared_ptr<Pool> parts = parts_of(pool);
  if (parts->is_inherited()) return std::nullopt;
  const AllLocks locks(*parts);
  if (parts->queue.ready_count() != 0 && parts->workers.idle_count() != 0) return Span(0);
  const std::vector<TaskInfo> running = parts->workers.describe_running();
  if (running.empty()) return std::nullopt;
  return std::ranges::min_element(running, {}, &TaskInfo::age)->age;
}

std::optional<Span> mean_run_time(const Executor& pool) {
  const std::shared_ptr<Pool> parts = parts_of(pool);
  return parts->is_inherited() ? std::nullopt : parts->record->mean_run_time();
}

std::vector<TaskInfo> running_tasks(const Executor& pool) {
  const std::shared_ptr<Pool> parts = parts_of(pool);
  if (parts->is_inherited()) return {};
  const AllLocks locks(*parts);
  return parts->describe_started();
}

}  // namespace poolstat::detail
