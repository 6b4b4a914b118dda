#include <thread>
#include <unordered_map>

#include "record/read_parts.hpp"

namespace poolstat::record {
namespace {

// A slot that changes under this many reads belongs to a thread that is plainly not stuck.
constexpr int attempts = 200;

// The threads of a killed process go one by one, and the process takes a moment to show as dying.
constexpr auto time_to_die = std::chrono::milliseconds(20);

std::optional<Task> read_task(View& view, const Frame& frame) {
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const std::uint64_t status = frame.status.get();
    if (phase_of(status) != Phase::running) return std::nullopt;
    Task task{.id = frame.task.get(), .pool = high_half(status)};
    const std::uint64_t label = frame.label.get();
    const Ticks started_at = frame.started_at.get();
    const bool stopped = frame.stopped_task.get() == task.id;
    const Ticks requested_at = stopped ? frame.stop_requested_at.get() : 0;
    const Ticks seen_at = stopped ? frame.stop_seen_at.get() : 0;
    task.checks_unwatched = frame.unwatched_task.get() == task.id;
    if ((high_half(label) & Frame::has_particulars) != 0) {
      task.name = frame.name.get();
      task.detail = frame.detail.get();
      if (const std::uint64_t limit = frame.run_limit.get(); limit != no_limit) task.run_limit = stored_span(limit);
    }
    if (frame.status.get() != status) continue;

    const View::Naming& naming = view.label(low_half(label));
    if (task.name.empty()) task.name = naming.name;
    task.site = naming.site;
    task.is_protected = (high_half(label) & Frame::is_protected) != 0;
    task.started_at = view.time_of(started_at);
    task.stop_requested_at = view.time_if_set(requested_at);
    task.stop_seen_at = view.time_if_set(seen_at);
    return task;
  }
  return std::nullopt;
}

Wait read_wait(View& view, const WaitSlot& slot) {
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const std::uint64_t version = slot.version.get();
    Wait wait{.kind = stored_enum(slot.kind.get(), WaitKind::join).value_or(WaitKind::none)};
    if (version % 2 != 0 || wait.kind == WaitKind::none) break;
    wait.pool = slot.pool.get();
    wait.task = slot.task.get();
    wait.object = slot.object.get();
    const View::Naming& label = view.label(slot.label.get());
    wait.name = label.name;
    if (wait.kind == WaitKind::future || wait.kind == WaitKind::promise) wait.site = label.site;
    wait.since = view.time_of(slot.since.get());
    wait.deadline = stored_time(slot.deadline.get());
    if (const auto tid = static_cast<std::int32_t>(slot.notifier_tid.get()); tid != 0) {
      wait.last_notifier = {tid, view.time_of(slot.notified_at.get())};
    }
    if (slot.version.get() == version) return wait;
  }
  return {};
}

std::vector<HeldLock> read_locks(View& view, const ThreadBlock& block) {
  std::vector<HeldLock> locks;
  for (const LockSlot& slot : block.locks) {
    const std::uint64_t object = slot.object.get();
    if (object == 0) continue;
    const Ticks since = slot.since.get();
    const std::uint64_t labels = slot.labels.get();
    const bool shared = slot.shared.get() != 0;
    if (slot.object.get() != object || slot.since.get() != since) continue;
    locks.push_back(
        {object, view.label(high_half(labels)).name, shared, view.label(low_half(labels)).site, view.time_of(since)});
  }
  return locks;
}

// A waiter's slot names the last notifier before the wait began. Later ones are only in the notifiers' own slots.
void add_later_notifiers(const View& view, std::vector<Thread>& threads) {
  std::unordered_map<std::uint64_t, Notifier> latest;
  for (const ThreadBlock* block : view.threads) {
    for (const NotifySlot& slot : block->notified) {
      const std::uint64_t object = slot.object.get();
      const Notifier notifier{static_cast<std::int32_t>(slot.tid.get()), view.time_of(slot.at.get())};
      if (object != 0 && slot.object.get() == object && notifier.at > latest[object].at) latest[object] = notifier;
    }
  }
  for (Thread& thread : threads) {
    if (thread.wait.kind != WaitKind::condition) continue;
    const auto found = latest.find(thread.wait.object);
    if (found != latest.end() && found->second.at > thread.wait.since) thread.wait.last_notifier = found->second;
  }
}

using Statuses = std::array<std::uint64_t, max_nested_tasks>;

Statuses statuses_of(const ThreadBlock& block) {
  Statuses statuses{};
  for (std::size_t i = 0; i < statuses.size(); ++i) statuses[i] = block.frames[i].status.get();
  return statuses;
}

std::optional<Thread> read_thread(View& view, const ThreadBlock& block) {
  Thread thread{.tid = static_cast<std::int32_t>(block.tid.get()), .worker_of = block.worker_of.get()};
  if (thread.tid <= 0) return std::nullopt;
  for (const Frame& frame : block.frames) {
    if (std::optional<Task> task = read_task(view, frame)) thread.tasks.push_back(std::move(*task));
  }
  thread.wait = read_wait(view, block.wait);
  thread.locks = read_locks(view, block);
  if (const Loop loop{block.loop_since.get(), block.loop_left.get()}; loop.id != 0 && block.loop_since.get() == loop.id)
    thread.loop = loop;
  if (static_cast<std::int32_t>(block.tid.get()) != thread.tid) return std::nullopt;
  return thread;
}

void mark_tasks_lost(const Statuses& statuses, std::vector<Pool>& pools) {
  for (const std::uint64_t status : statuses) {
    if (phase_of(status) == Phase::idle) continue;
    const auto pool = std::ranges::lower_bound(pools, PoolId{high_half(status)}, {}, &Pool::id);
    if (pool == pools.end() || pool->id != high_half(status)) continue;
    pool->ledger.balanced = false;
    if (phase_of(status) == Phase::running && pool->ledger.active != 0) --pool->ledger.active;
  }
}

}  // namespace

std::vector<Thread> read_threads(View& view, const Liveness& liveness, std::vector<Pool>& pools) {
  const bool was_alive = !view.is_copy() && liveness.process_is_alive();  // a copy is of an earlier time
  std::vector<Thread> threads;
  std::vector<std::pair<std::size_t, Statuses>> suspects;
  for (const ThreadBlock* block : view.threads) {
    std::optional<Thread> thread = read_thread(view, *block);
    if (!thread) continue;
    if (was_alive && !liveness.thread_exists(thread->tid)) {
      // The thread may have finished its task and exited since read_thread(). Read again for what it left behind.
      const std::int32_t tid = thread->tid;
      const Statuses statuses = statuses_of(*block);
      thread = read_thread(view, *block);
      if (!thread || thread->tid != tid) continue;
      const auto is_idle = [](std::uint64_t status) { return phase_of(status) == Phase::idle; };
      if (!thread->locks.empty() || !std::ranges::all_of(statuses, is_idle)) {
        suspects.emplace_back(threads.size(), statuses);
      } else if (liveness.process_is_alive()) {
        continue;
      }
    }
    threads.push_back(std::move(*thread));
  }

  if (!suspects.empty()) std::this_thread::sleep_for(time_to_die);
  if (!suspects.empty() && liveness.process_is_alive()) {
    for (const auto& [index, statuses] : suspects) {
      threads[index].died = true;
      mark_tasks_lost(statuses, pools);
    }
  }
  add_later_notifiers(view, threads);
  return threads;
}

}  // namespace poolstat::record
