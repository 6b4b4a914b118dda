// The part of the graph that comes from the flight record: pools, their queues and their tasks.
#include <algorithm>

#include "diagnose/graph/graph_builder.hpp"

namespace poolstat::diagnose {
namespace {

constexpr std::size_t most_named_tasks = 4;  // On one thread, in the flight record.

bool runs_a_task_of(const Thread& thread, const record::Pool& pool) {
  return std::ranges::find(thread.slot.tasks, pool.id, &record::Task::pool) != thread.slot.tasks.end();
}

}  // namespace

NodeId GraphBuilder::running_task(const Thread& runner, const record::Pool* pool) {
  const NodeId node = add_node({.kind = NodeKind::task, .pid = runner.pid, .pool = pool});
  add_edge(node, graph_.threads.at(&runner), seen("the flight record says that it runs the task"));
  return node;
}

// A task that has only just started is one of many that the pool gets through, and says less than the pool's pace.
NodeId GraphBuilder::awaited_task(const Thread& runner, record::TaskId id, const record::Pool* pool) {
  const auto task = std::ranges::find(runner.slot.tasks, id, &record::Task::id);
  const bool is_new = task != runner.slot.tasks.end() && -task->started_at < analysis_.process_of(runner).window;
  if (is_new && pool != nullptr && analysis_.progress_of(runner.pid, *pool).is_draining)
    return pool_queue(runner.pid, *pool);
  return running_task(runner, pool);
}

// The record names only the outermost tasks on a thread, and the children of nested groups may lie deeper.
std::optional<Edge> GraphBuilder::edge_to_unnamed_task(const Thread& waiter, const record::Pool& pool) {
  const record::Wait& wait = *analysis_.wait(waiter).recorded;
  if (std::ranges::count(pool.queued, wait.site, &record::TaskGroup::site) > 0) return std::nullopt;
  Threads deep;
  for (const Thread& thread : analysis_.process_of(waiter).threads) {
    if (&thread != &waiter && thread.slot.tasks.size() >= most_named_tasks && runs_a_task_of(thread, pool))
      deep.push_back(&thread);
  }
  if (deep.empty() || analysis_.count_named_tasks(waiter.pid, pool) >= pool.ledger.active) return std::nullopt;
  analysis_.sort(deep);
  const NodeId node = add_node({.kind = NodeKind::task, .pid = waiter.pid, .pool = &pool});
  for (const Thread* thread : deep)
    add_edge(node, graph_.threads.at(thread),
             inferred("it runs tasks of that pool that are nested too deep to be named"));
  return Edge{node};
}

NodeId GraphBuilder::pool_termination(Pid pid, const record::Pool& pool) {
  return shared_node({NodeKind::pool, pid, pool.id}, Needs::all, [&](NodeId node) {
    graph_.nodes[node].pool = &pool;
    if (pool.state == record::PoolState::running) return add_escape(node, unidentified_thread(pid));

    // While the queue drains, a long task cannot be told from a stuck one, unless it leaves a stop request unanswered.
    const bool is_draining = analysis_.progress_of(pid, pool).is_draining;
    if (is_draining) add_edge(node, pool_queue(pid, pool));
    Threads threads;
    for (const Thread& thread : analysis_.process(pid)->threads) {
      const bool in_a_task = runs_a_task_of(thread, pool);
      // A worker that is in the program's code with no task is in a hook, or in a thread_local's destructor.
      const bool on_its_way_out =
          pool.ledger.active == 0 && thread.slot.worker_of == pool.id && analysis_.facts(thread).own_frame;
      if (is_draining ? in_a_task && unanswered_stop(thread) != nullptr : in_a_task || on_its_way_out)
        threads.push_back(&thread);
    }
    analysis_.sort(threads);
    for (const Thread* thread : threads) {
      if (runs_a_task_of(*thread, pool)) {
        add_edge(node, running_task(*thread, &pool));
      } else {
        add_edge(node, graph_.threads.at(thread), seen("the flight record says that it is the pool's worker"));
      }
    }
    add_edges_to_suspended(node, pid, pool, is_draining);
    if (graph_.nodes[node].edges.empty()) add_escape(node, pool.ledger.delayed > 0 ? timer_ : outside_);
  });
}

NodeId GraphBuilder::pool_queue(Pid pid, const record::Pool& pool) {
  return shared_node({NodeKind::queue, pid, pool.id}, Needs::any, [&](NodeId node) {
    graph_.nodes[node].pool = &pool;
    const PoolProgress progress = analysis_.progress_of(pid, pool);
    graph_.nodes[node].progresses = progress.is_draining;
    if (progress.is_draining) return;
    Threads workers = analysis_.workers_of(pid, pool);
    analysis_.sort(workers);
    // A worker that is starting, or that is between two tasks, may take the next one.
    bool may_move = workers.empty() || workers.size() < pool.threads || progress.tasks_run > 0;
    for (const Thread* worker : workers) {
      if (worker->slot.tasks.empty()) {
        may_move = true;
      } else {
        add_edge(node, graph_.threads.at(worker), seen("the flight record says that it is the pool's worker"));
      }
    }
    if (may_move) add_escape(node, outside_);
  });
}

std::optional<Edge> GraphBuilder::edge_into_pool(const Thread& waiter) {
  const ResolvedWait& wait = analysis_.wait(waiter);
  const record::Pool* pool = analysis_.pool(waiter.pid, wait.recorded->pool);
  if (wait.what == Awaits::task_result) {
    if (const auto edge = edge_to_await(waiter.pid, wait.recorded->await)) return edge;
    if (const Thread* runner = analysis_.thread_running(waiter.pid, wait.recorded->task))
      return Edge{awaited_task(*runner, wait.recorded->task, pool)};
    if (const auto edge = pool != nullptr ? edge_to_unnamed_task(waiter, *pool) : std::nullopt) return edge;
  }
  if (pool != nullptr && wait.what == Awaits::pool_termination) return Edge{pool_termination(waiter.pid, *pool)};
  if (pool != nullptr && (wait.what == Awaits::queue_space || pool->ledger.queued > pool->ledger.suspended))
    return Edge{pool_queue(waiter.pid, *pool)};
  return Edge{ownerless_object(waiter)};
}

// A std::future does not say which task it is for. If every worker of a pool waits for one while tasks are queued,
// they are most likely the futures of those tasks.
std::optional<Edge> GraphBuilder::edge_for_foreign_future(const Thread& worker) {
  const auto waits_for_future = [&](const Thread* thread) {
    const ResolvedWait& wait = analysis_.wait(*thread);
    return wait.kind == model::WaitKind::future && !wait.timed && analysis_.progress(*thread) == Progress::blocked;
  };
  const record::Pool* pool = waits_for_future(&worker) ? analysis_.pool(worker.pid, worker.slot.worker_of) : nullptr;
  if (pool == nullptr || record::count_ready(pool->ledger) == 0 ||
      !std::ranges::all_of(analysis_.workers_of(worker.pid, *pool), waits_for_future)) {
    return std::nullopt;
  }
  return Edge{pool_queue(worker.pid, *pool), Use::cause,
              inferred("every worker of its pool waits for a std::future while tasks are queued")};
}

}  // namespace poolstat::diagnose
