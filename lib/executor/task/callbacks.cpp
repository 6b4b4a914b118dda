#include "executor/task/callbacks.hpp"

#include <cstdio>

#include "executor/task/extras.hpp"

namespace poolstat::detail {

std::string format_task(const TaskInfo& task) {
  std::string text = "task";
  had_memory_for([&] {
    if (!task.name.empty()) text += " \"" + task.name + '"';
    if (!task.detail.empty()) text += " (" + task.detail + ')';
    if (task.site.line() != 0)
      text += std::string(" from ") + task.site.file_name() + ':' + std::to_string(task.site.line());
  });
  return text;
}

void Callbacks::report_hook_error(const char* hook, const std::exception_ptr& error) const {
  TaskInfo task;
  had_memory_for([&] { task.name = hook; });
  report_error(task, error);
}

// Flattened callers would otherwise copy all of this for each hook that they call, which doubles the time to compile.
[[gnu::noinline]] void Callbacks::report_error(const TaskInfo& task, const std::exception_ptr& error) const {
  if (!hooks_.on_error) return print_error(task, error);
  const this_task::Uninterrupted uninterrupted;
  try {
    hooks_.on_error(task, error);
  } catch (...) {
    print_error(task, error);
    print_error({.name = "on_error hook"}, caught_exception());
  }
}

void Callbacks::print_error(const TaskInfo& task, const std::exception_ptr& error) const {
  const auto print = [&](const char* what) {
    std::fprintf(stderr, "poolstat: in pool \"%s\", %s failed: %s\n", pool_name_.c_str(), format_task(task).c_str(),
                 what);
  };
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    print(exception.what());
  } catch (...) {
    print("it threw something that is no std::exception");
  }
}

void Callbacks::report_overdue(const TaskInfo& task, TaskLimit limit) const {
  if (hooks_.on_overdue) return call("on_overdue hook", hooks_.on_overdue, task, limit);
  std::fprintf(stderr, "poolstat: in pool \"%s\", %s has passed its %s\n", pool_name_.c_str(),
               format_task(task).c_str(), limit == TaskLimit::queue ? "queue_limit" : "run_limit");
}

void Callbacks::report_outcome(TaskState& state, Outcome outcome) const {
  if (Extras* extras = state.extras()) call("on_outcome callback", std::exchange(extras->on_outcome, nullptr), outcome);
}

void Callbacks::settle(Cell& cell, Outcome outcome, std::optional<RejectReason> reason) const {
  const this_task::Uninterrupted uninterrupted;
  cell.callable.reset();
  const StateRef state = std::move(cell.state);
  if (!state) return;
  state->mark_ended();
  if (state->has_future()) {
    std::exception_ptr error;
    try {
      error = reason ? std::make_exception_ptr(Rejected(*reason, pool_name_)) : std::make_exception_ptr(Cancelled());
    } catch (const std::bad_alloc&) {
      error = std::current_exception();
    }
    state->fail(std::move(error));
  }
  report_outcome(*state, outcome);
  state->on_end(outcome);
  state->resolve();
}

}  // namespace poolstat::detail
