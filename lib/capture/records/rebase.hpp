#pragma once

#include <algorithm>

#include "model/format.hpp"
#include "record/contents.hpp"

namespace poolstat::capture {

// Converts one record's values so that several records can be merged: unique ids, one origin of time, a name for every
// task.
class Rebase {
 public:
  Rebase(std::size_t record_index, record::Time origin)
      : id_prefix_(std::uint64_t{record_index} << 56), origin_(origin) {}

  void operator()(record::Pool& pool) const {
    ids(pool.id);
    times(pool.shutdown_at, pool.stop_at, pool.terminated_at, pool.drain_deadline);
    for (auto* groups : {&pool.queued, &pool.delayed, &pool.abandoned, &pool.discarded})
      std::ranges::for_each(*groups, *this);
    for (record::LateFeeder& feeder : pool.late_feeders) {
      ids(feeder.from);
      (*this)(feeder.tasks);
    }
    std::ranges::for_each(pool.suspended, *this);
  }
  void operator()(record::SuspendedGroup& group) const {
    name(group);
    ids(group.awaited_pool);
    times(group.since, group.wakes_at);
  }
  void operator()(record::AwaitNode& node) const {
    ids(node.id, node.pool, node.task);
    for (record::AwaitId& target : node.targets) ids(target);
    if (node.kind == record::AwaitNodeKind::suspended) {
      (*this)(node.group);
    } else {
      name(node.group);
    }
  }
  void operator()(record::TaskGroup& group) const {
    name(group);
    times(group.oldest_submitted_at, group.next_due_at);
  }
  void operator()(record::Thread& thread) const {
    ids(thread.worker_of, thread.wait.pool, thread.wait.task, thread.wait.await);
    if (thread.wait.kind != record::WaitKind::none) times(thread.wait.since, thread.wait.deadline);
    if (thread.wait.last_notifier) times(thread.wait.last_notifier->at);
    for (record::HeldLock& lock : thread.locks) times(lock.since);
    for (record::Task& task : thread.tasks) {
      name(task);
      ids(task.id, task.pool);
      times(task.started_at, task.stop_requested_at, task.stop_seen_at);
    }
  }
  void operator()(record::HoldCounter& counter) const {
    for (record::Hold& hold : counter.holds) times(hold.since);
  }
  void operator()(record::Lifecycle& lifecycle) const {
    times(lifecycle.began_at);
    for (auto* groups : {&lifecycle.failed, &lifecycle.interrupted, &lifecycle.left_over})
      std::ranges::for_each(*groups, *this);
    for (record::ShutdownPhase& phase : lifecycle.phases) {
      times(phase.started_at, phase.ended_at, phase.deadline);
      for (record::PoolId& pool : phase.pools) ids(pool);
    }
  }
  void operator()(record::Event& event) const {
    name(event);
    ids(event.pool, event.task);
    times(event.at);
  }

 private:
  // A damaged record may hold any time at all, and sums of times must not overflow.
  void shift(record::Time& time) const {
    constexpr record::Time limit = std::chrono::years(100);
    time = std::clamp(time, -limit, limit) - std::clamp(origin_, -limit, limit);
  }
  void shift(std::optional<record::Time>& time) const {
    if (time) shift(*time);
  }
  void times(auto&... values) const { (shift(values), ...); }
  void ids(auto&... values) const { ((values = values == 0 ? 0 : values ^ id_prefix_), ...); }
  static void name(auto& task) {
    if (task.name.empty()) task.name = model::format_site(task.site);
  }

  std::uint64_t id_prefix_;
  record::Time origin_;
};

}  // namespace poolstat::capture
