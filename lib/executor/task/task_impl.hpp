#pragma once

#include <memory>
#include <optional>

#include "executor/task/callbacks.hpp"
#include "record/pool_writer.hpp"

namespace poolstat::detail {

// What a poolstat::Task owns.
struct TaskImpl {
  Cell cell;
  std::shared_ptr<record::PoolWriter> origin;  // owns the cell's group, and counts the task if it is abandoned
  std::shared_ptr<const Callbacks> callbacks;
  std::optional<RejectReason> rejection;  // empty if it was handed back
};

// Moves `cell` into a new Task. The pool must already have counted the task as returned or rejected.
[[nodiscard]] Task make_task(Pool& pool, Cell& cell, std::optional<RejectReason> rejection = {});
// The same for tasks that are handed back. If it throws std::bad_alloc, all of them have ended as abandoned.
[[nodiscard]] std::vector<Task> make_tasks(Pool& pool, std::vector<Cell>& cells);

}  // namespace poolstat::detail
