#include "executor/task/extras.hpp"

namespace poolstat::detail {

[[gnu::noinline]] Extras& make_extras(Cell& cell) {
  if (!cell.state) cell.state = StateRef(new TaskState);
  return cell.state->make_extras();
}

[[gnu::noinline]] void apply_options(Cell& cell, const TaskOptions& options) {
  Extras& extras = make_extras(cell);
  extras.detail = record::cut(options.detail, record::max_text_bytes);
  extras.priority = options.priority;
  extras.on_shutdown = options.on_shutdown;
  extras.queue_limit = options.queue_limit;
  extras.run_limit = options.run_limit;
  extras.cancel_when_overdue = options.cancel_when_overdue;
  extras.repeat_after_error = options.repeat_after_error;
  extras.on_outcome = options.on_outcome;
  extras.job = options.job;
}

TaskInfo describe(std::uint64_t id, const record::Label& label, const Extras* extras, Ticks since,
                  const DetailEntry* detail) {
  const Ticks now = record::now();
  TaskInfo info{.id = id, .site = label.site, .age = record::Recorder::instance().span_of(now - std::min(since, now))};
  record::had_memory_for([&] {
    info.name = extras != nullptr && !extras->name.empty() ? extras->name : label.name;
    if (extras != nullptr) info.detail = extras->detail;
    if (detail != nullptr) info.detail = detail->text();
  });
  return info;
}

TaskInfo describe(const Cell& cell) {
  return describe(cell.id, cell.group->label(), extras_of(cell), cell.queued_at, cell.attachment.detail());
}

}  // namespace poolstat::detail
