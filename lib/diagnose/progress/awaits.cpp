#include "diagnose/progress/awaits.hpp"

#include <algorithm>

#include "diagnose/progress/trends.hpp"
#include "model/format.hpp"

namespace poolstat::diagnose {
namespace {

using record::AwaitKind;
using record::AwaitNodeKind;

// What makes a node of one reading the same as a node of another.
auto likeness_of(const AwaitNode& node) {
  const record::SuspendedGroup& group = node.group;
  const record::Site& place = model::place_of(group);
  return std::tuple(node.kind, node.pool, std::string_view(group.site.file), group.site.line,
                    std::string_view(place.file), place.line);
}
using Likeness = decltype(likeness_of(AwaitNode{}));

template <class Group>
const Group* find_group(const std::vector<Group>& groups, const record::SuspendedGroup& task) {
  const auto found = std::ranges::find_if(groups, [&](const Group& group) {
    return group.site == task.site && (group.name == task.name || task.count > 1);
  });
  return found != groups.end() ? &*found : nullptr;
}

class AwaitJudge {
 public:
  AwaitJudge(const SnapshotIndex& index, const model::Process& process) : index_(index), process_(process) {
    for (const AwaitNode& node : awaits_of(process)) counts_[likeness_of(node)].now += node.group.count;
    if (!process.earlier_recording || process.window == Span::zero()) return;
    for (const AwaitNode& node : process.earlier_recording->awaits) {
      counts_[likeness_of(node)].before += node.group.count;
      if (is_suspended(node)) suspended_before_.emplace(node.task, likeness_of(node));
    }
  }

  [[nodiscard]] AwaitProgress judge(const AwaitNode& node) const {
    switch (node.kind) {
      case AwaitNodeKind::suspended: {
        AwaitProgress progress = judge_suspended(node);
        progress.is_proven = process_.window == Span::zero() || -node.group.since >= process_.window / 2;
        return progress;
      }
      case AwaitNodeKind::promise: return pending_or_shrinking(node);
      case AwaitNodeKind::task: return judge_task(node);
      default: return {.state = node.targets.empty() ? AwaitState::unknown : AwaitState::waiting, .is_proven = true};
    }
  }

 private:
  struct Counts {
    std::uint64_t now = 0, before = 0;
  };

  [[nodiscard]] AwaitProgress pending_or_shrinking(const AwaitNode& node) const {
    const Counts& counts = counts_.at(likeness_of(node));
    return {.state = counts.now < counts.before ? AwaitState::shrinking : AwaitState::pending,
            .count = counts.now,
            .count_before = counts.before};
  }

  [[nodiscard]] AwaitProgress due_in(Span time) const {
    constexpr Span longest_useful_wait = std::chrono::minutes(10);
    const bool is_soon = !process_.dead && time <= std::min(time_allowed(index_), longest_useful_wait);
    return {.state = is_soon ? AwaitState::due_soon : AwaitState::due_late, .due_in = std::max(time, Span::zero())};
  }

  [[nodiscard]] bool completed_a_task(const record::Pool& pool) const {
    const record::Pool* earlier = index_.pool_at_window_start(process_.pid, pool.id);
    return earlier != nullptr && earlier->ledger.completed != pool.ledger.completed;
  }

  // A node names only one of its tasks. But if the pool took and completed none, its tasks are the same as before.
  [[nodiscard]] bool is_back_at_same_await(const AwaitNode& node, const record::Pool* pool) const {
    const Counts& counts = counts_.at(likeness_of(node));
    const std::uint64_t between_waits =
        pool != nullptr && !completed_a_task(*pool) ? pool->ledger.active + record::count_ready(pool->ledger) : 0;
    if (!node.group.is_coroutine || -node.group.since >= process_.window || counts.before == 0 ||
        counts.now + between_waits < counts.before)
      return false;
    const auto earlier = suspended_before_.find(node.task);
    return earlier != suspended_before_.end() ? earlier->second == likeness_of(node)
                                              : pool != nullptr && !completed_a_task(*pool);
  }

  [[nodiscard]] AwaitProgress judge_suspended(const AwaitNode& node) const {
    const record::SuspendedGroup& group = node.group;
    const record::Pool* pool = index_.pool(process_.pid, node.pool);
    const bool is_asleep = group.awaits == AwaitKind::sleep;
    const AwaitProgress sleep = is_asleep ? due_in(group.wakes_at.value_or(Span::zero())) : AwaitProgress{};
    if (sleep.state == AwaitState::due_late) return sleep;
    if (is_back_at_same_await(node, pool))
      return {.state = AwaitState::repeating, .due_in = sleep.due_in, .was_resumed = true};
    if (is_asleep) {
      // A loop with a long period shows only in that its sleep began long after the shutdown did.
      const auto closing = pool != nullptr ? closing_for(*pool) : std::nullopt;
      const bool began_late = closing && *closing - routine_wait >= -group.since;
      return {.state = began_late ? AwaitState::repeating : sleep.state, .due_in = sleep.due_in};
    }
    if (group.awaits == AwaitKind::foreign || group.awaits == AwaitKind::outside_work)
      return pending_or_shrinking(node);
    return {.state = node.targets.empty() ? AwaitState::unknown : AwaitState::waiting};
  }

  // A coroutine that moves between its thread and its slot may be missed in both, so a busy pool proves nothing.
  [[nodiscard]] bool has_handed_back(const record::Pool& pool, const AwaitNode& task) const {
    return pool.state != record::PoolState::running && pool.ledger.returned > 0 &&
           index_.count_named_tasks(process_.pid, pool) == pool.ledger.active && !completed_a_task(pool) &&
           find_group(pool.suspended, task.group) == nullptr;
  }

  [[nodiscard]] AwaitProgress judge_task(const AwaitNode& node) const {
    if (index_.thread_running(process_.pid, node.task) != nullptr)
      return {.state = AwaitState::running, .is_proven = true};
    const record::Pool* pool = index_.pool(process_.pid, node.pool);
    if (pool == nullptr) return {.state = node.pool != 0 ? AwaitState::handed_back : AwaitState::unknown};
    if (pool->state == record::PoolState::terminated) return {.state = AwaitState::handed_back};
    if (find_group(pool->queued, node.group) != nullptr) return {.state = AwaitState::ready, .is_proven = true};
    if (const record::TaskGroup* delayed = find_group(pool->delayed, node.group))
      return due_in(delayed->next_due_at.value_or(Span::zero()));
    if (has_handed_back(*pool, node)) return {.state = AwaitState::handed_back};
    return {.state = record::count_ready(pool->ledger) + pool->ledger.active > 0 && completed_a_task(*pool)
                         ? AwaitState::ready
                         : AwaitState::unknown};
  }

  const SnapshotIndex& index_;
  const model::Process& process_;
  std::map<Likeness, Counts> counts_;
  std::map<record::TaskId, Likeness> suspended_before_;
};

}  // namespace

const std::vector<AwaitNode>& awaits_of(const model::Process& process) {
  static const std::vector<AwaitNode> none;
  return process.recording ? process.recording->awaits : none;
}

void judge_awaits(const SnapshotIndex& index, const model::Process& process, AwaitProgresses& into) {
  const AwaitJudge judge(index, process);
  for (const AwaitNode& node : awaits_of(process)) into[&node] = judge.judge(node);
}

std::optional<Span> closing_for(const record::Pool& pool) {
  const auto since = pool.shutdown_at ? pool.shutdown_at : pool.stop_at;
  return since ? std::optional(-*since) : std::nullopt;
}

}  // namespace poolstat::diagnose
