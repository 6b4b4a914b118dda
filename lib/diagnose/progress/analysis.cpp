#include "diagnose/progress/analysis.hpp"

#include <algorithm>

#include "diagnose/threads/loops.hpp"
#include "diagnose/threads/services.hpp"

namespace poolstat::diagnose {
namespace {

// How many children ended during the window, if the thread is a master's and none was started in their place.
std::size_t count_ended_workers(const SnapshotIndex& index, const Thread& thread) {
  const model::Process& process = index.process_of(thread);
  const Awaits what = index.wait(thread).what;
  const bool sleeps = what == Awaits::signal || what == Awaits::time || thread.wait.kind == model::WaitKind::poll;
  const auto was_there = [&](const model::Peer& child) {
    return std::ranges::count(process.earlier_children, child.pid) > 0;
  };
  if (thread.tid != thread.pid || !sleeps || !thread.activity || thread.activity->wakeups == 0 ||
      process.children.empty() || process.children.size() >= process.earlier_children.size() ||
      waits_on_listener(index, thread) || !std::ranges::all_of(process.children, was_there))
    return 0;
  return process.earlier_children.size() - process.children.size();
}

// The progress of a loop that takes no new clients and serves those that it has. A few bytes may be a heartbeat.
std::optional<ThreadProgress> judge_connections(const SnapshotIndex& index, const Thread& thread) {
  constexpr std::uint64_t least_bytes = 4096;
  if (!thread.activity || thread.activity->wakeups == 0 || !waits_on_connections(index, thread) ||
      waits_on_listener(index, thread))
    return std::nullopt;
  const model::Sockets& sockets = index.process_of(thread).surroundings.sockets;
  if (sockets.closed > 0 && sockets.opened == 0)
    return ThreadProgress{.progress = Progress::converging, .connections_closed = sockets.closed};
  const auto is_moving = [&](const model::ConnectionGroup& group) {
    const auto is_waited_on = [&](const model::Descriptor& waited) {
      return std::ranges::count(group.descriptors, waited.number) > 0;
    };
    return group.bytes_moved >= least_bytes &&
           (thread.wait.descriptor_count > 1 || std::ranges::any_of(thread.wait.descriptors, is_waited_on));
  };
  const auto moving = std::ranges::find_if(sockets.connections, is_moving);
  if (moving == sockets.connections.end()) return std::nullopt;
  return ThreadProgress{.progress = Progress::active,
                        .transfer = Transfer{.bytes = moving->bytes_moved, .connections = &*moving}};
}

// A thread that is stuck on one index shows no change, however the other workers of its loop get on.
std::uint64_t count_indices_taken(const model::Process& process, const Thread& thread) {
  if (!thread.slot.loop || !process.earlier_recording) return 0;
  const std::vector<record::Loop>& loops = process.earlier_recording->loops;
  const auto earlier = std::ranges::find(loops, thread.slot.loop->id, &record::Loop::id);
  return earlier != loops.end() ? earlier->left - std::min(earlier->left, thread.slot.loop->left) : 0;
}

ThreadProgress judge(const SnapshotIndex& index, const TransferFinder& transfers, const Thread& thread) {
  const model::Process& process = index.process_of(thread);
  if (index.is_opaque(thread)) return {};
  if (const std::uint64_t taken = count_indices_taken(process, thread); taken > 0)
    return {.progress = Progress::converging, .indices_taken = taken};
  if (const std::size_t collected = index.collected(thread) + count_ended_workers(index, thread); collected > 0)
    return {.progress = Progress::converging, .collected = collected};
  if (const auto convergence = find_convergence(index, thread))
    return {.progress = Progress::converging, .transfer = transfers.find(thread), .convergence = convergence};
  if (const auto served = judge_connections(index, thread)) return *served;
  // What a server sends to its clients while it still takes new ones brings no exit nearer.
  const bool serves = thread.tid == thread.pid && waits_on_listener(index, thread);
  const auto transfer = transfers.find(thread);
  if (transfer && (!serves || (transfer->file != nullptr && transfer->writing)))
    return {.progress = Progress::active, .transfer = transfer};
  const bool runs_commands = thread.wait.kind == model::WaitKind::child && !thread.children.empty() && !serves;
  if (runs_commands && process.surroundings.further_commands > 0)
    return {.progress = Progress::active, .started = process.surroundings.further_commands};
  if (is_spinning(thread, process.window) && !serves) return {Progress::spinning};
  const bool never_ran = thread.activity ? thread.activity->wakeups == 0 && thread.activity->same_wait &&
                                               thread.state != model::ThreadState::running
                                         : process.window == Span::zero() && thread.unchanged_during_sample;
  return {never_ran ? Progress::blocked : Progress::looping};
}

std::uint64_t minus(std::uint64_t from, std::uint64_t amount) { return from - std::min(from, amount); }

std::uint64_t count_run(const record::Ledger& ledger) { return ledger.succeeded + ledger.failed + ledger.interrupted; }

std::uint64_t count_left(const record::Ledger& ledger) { return minus(ledger.queued, ledger.delayed) + ledger.active; }

const record::HoldCounter* counter_at(const std::optional<model::Recording>& recording, std::uint64_t object) {
  if (!recording) return nullptr;
  const auto found = std::ranges::find(recording->hold_counters, object, &record::HoldCounter::object);
  return found != recording->hold_counters.end() ? &*found : nullptr;
}

}  // namespace

Analysis::Analysis(model::Snapshot snapshot, bool exiting) : SnapshotIndex(std::move(snapshot), exiting) {
  for (const model::Process& process : this->snapshot().processes) {
    judge_awaits(*this, process, awaits_);
    const TransferFinder transfers(*this, process);
    for (const Thread& thread : process.threads) threads_[&thread] = judge(*this, transfers, thread);
    // Workers that take turns at a lock may each get too few turns in one window to show that they get on.
    for (const Thread& thread : process.threads) {
      if (progress(thread) != Progress::looping) continue;
      for (const model::WaitSample& seen : thread.waits_seen) {
        const Thread* holder =
            is_lock(seen.wait.kind) && seen.wait.owner ? this->thread(seen.wait.owner->tid) : nullptr;
        if (holder != nullptr && holder->pid == thread.pid && progress_of(*holder).convergence &&
            facts(*holder).entry == facts(thread).entry)
          threads_[&thread] = progress_of(*holder);
      }
    }
  }
}

PoolProgress Analysis::progress_of(Pid pid, const record::Pool& pool) const {
  const model::Process& owner = *process(pid);
  PoolProgress progress{.tasks_left = count_left(pool.ledger)};
  if (!owner.earlier_recording || owner.window == Span::zero()) return progress;
  // A pool that was made during the window started from nothing.
  const record::Pool* earlier = pool_at_window_start(pid, pool.id);
  const record::Ledger before = earlier != nullptr ? earlier->ledger : record::Ledger{};
  progress.tasks_run = minus(count_run(pool.ledger), count_run(before));
  progress.tasks_left_before = count_left(before);

  const auto runs_a_long_task = [&](const Thread& thread) {
    return std::ranges::any_of(thread.slot.tasks, [&](const record::Task& task) {
      return task.pool == pool.id && -task.started_at >= owner.window;
    });
  };
  const bool has_fewer_suspended = pool.ledger.suspended > 0 && pool.ledger.suspended < before.suspended;
  progress.is_draining =
      progress.tasks_run > 0 && (record::count_ready(pool.ledger) > 0 || has_fewer_suspended ||
                                 (pool.ledger.active > 0 && std::ranges::none_of(owner.threads, runs_a_long_task)));
  return progress;
}

std::pair<const record::HoldCounter*, const record::HoldCounter*> Analysis::holds_awaited(const Thread& thread) const {
  if (wait(thread).what != Awaits::holds) return {};
  const model::Process& owner = process_of(thread);
  return {counter_at(owner.recording, wait(thread).object), counter_at(owner.earlier_recording, wait(thread).object)};
}

}  // namespace poolstat::diagnose
