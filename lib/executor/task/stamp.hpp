// Gives a new task its id, its label, its options and its context, before any pool has admitted it.
#pragma once

#include <poolstat/detail/stored_options.hpp>

#include "executor/pool.hpp"
#include "executor/task/context.hpp"

namespace poolstat::detail {

[[nodiscard]] inline bool has_context_for(const Pool& pool) {
  return current_context != nullptr || pool.captures_context;
}

inline void stamp(Pool& pool, Cell& cell, std::string_view name, const Site& site) {
  const record::Label& label = record::intern(name, site);
  if (label.name.size() != name.size()) make_extras(cell).name = name;
  if (has_context_for(pool)) [[unlikely]]
    cell.attachment = capture_context(pool.callbacks);
  cell.group = &pool.record->group(label);
  cell.id = record::ThreadWriter::current().next_task_id();
  cell.queued_at = record::now();
}

// Only a plain task that has no context keeps its detail in the arena. In a forked child, the arena's lock may be held.
inline void stamp(Pool& pool, Cell& cell, const TaskOptions& options, const Site& site) {
  const auto may_use_arena = [&] {
    return !has_context_for(pool) && !pool.is_inherited() && kind_of(cell) == TaskState::Kind::plain;
  };
  if (needs_extras(options) || (!options.detail.empty() && !may_use_arena())) {
    apply_options(cell, options);
  } else if (!options.detail.empty()) {
    cell.attachment = pool.details.store(options.detail);
  }
  stamp(pool, cell, options.name, site);
}

// For a task that is ready at once: also starts the time of its queue limit.
inline void stamp_for_queue(Pool& pool, Cell& cell, const TaskOptions& options, const Site& site) {
  stamp(pool, cell, options, site);
  if (options.queue_limit) pool.timers.watch(cell, TaskLimit::queue);
}
inline void stamp_for_queue(Pool& pool, Cell& cell, const StoredOptions& options, const Site& site) {
  if (options.is_only_a_name()) return stamp(pool, cell, options.name(), site);
  stamp_for_queue(pool, cell, options.view(), site);
}

// Runs `submit`. If `submit` throws without having taken the new task, ends the task as rejected and rethrows.
template <class Submit>
inline void submit_new(Pool& pool, Cell& cell, Submit submit) {
  try {
    submit();
  } catch (...) {
    if (cell.callable) pool.settle(cell, Outcome::rejected);
    throw;
  }
}

}  // namespace poolstat::detail
