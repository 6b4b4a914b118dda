// The part of the graph that has no threads in it: suspended tasks, and the promises, joins and tasks that they await.
#include <algorithm>

#include "diagnose/graph/graph_builder.hpp"

namespace poolstat::diagnose {
namespace {

constexpr Evidence recorded_await = seen("the flight record says what it awaits");

}  // namespace

void GraphBuilder::add_await_nodes(const model::Process& process) {
  for (const AwaitNode& await : awaits_of(process)) {
    const AwaitState state = analysis_.progress_of(await).state;
    const NodeId node = add_node({.kind = NodeKind::await,
                                  .needs = await.kind == record::AwaitNodeKind::any ? Needs::any : Needs::all,
                                  .pid = process.pid,
                                  .await = &await,
                                  .progresses = state == AwaitState::due_soon || state == AwaitState::shrinking});
    graph_.awaits[&await] = node;
    awaits_by_id_[{process.pid, await.id}] = node;
  }
}

std::optional<Edge> GraphBuilder::edge_to_await(Pid pid, record::AwaitId id) const {
  const auto found = awaits_by_id_.find({pid, id});
  return found != awaits_by_id_.end() ? std::optional(Edge{found->second, Use::cause, recorded_await}) : std::nullopt;
}

// A suspended task needs a worker as well as what it awaits. That matters only if the pool may never have one free.
bool GraphBuilder::has_only_waiting_workers(Pid pid, const record::Pool& pool) const {
  const Threads workers = analysis_.workers_of(pid, pool);
  return !workers.empty() && workers.size() >= pool.max_threads &&
         std::ranges::all_of(workers, [&](const Thread* worker) {
           const ResolvedWait& wait = analysis_.wait(*worker);
           return wait.what == Awaits::task_result && wait.proven && !wait.timed;
         });
}

void GraphBuilder::add_await_edges(const model::Process& process) {
  std::set<record::PoolId> without_free_worker;
  for (const record::Pool& pool : analysis_.pools(process.pid)) {
    if (!pool.suspended.empty() && has_only_waiting_workers(process.pid, pool)) without_free_worker.insert(pool.id);
  }
  for (const AwaitNode& await : awaits_of(process)) {
    const NodeId node = graph_.awaits.at(&await);
    const record::Pool* pool = analysis_.pool(process.pid, await.pool);
    add_edges_by_state(node, await, pool);
    // The first task of a serial queue speaks for those behind it.
    const bool needs_worker = is_suspended(await) && await.group.awaits != record::AwaitKind::outside_work &&
                              await.group.awaits != record::AwaitKind::turn;
    if (needs_worker && without_free_worker.contains(await.pool)) {
      graph_.nodes[node].progresses = false;
      add_edge(node, pool_queue(process.pid, *pool), seen("it can go on only on a worker of its pool"));
    }
  }
}

void GraphBuilder::add_edges_by_state(NodeId node, const AwaitNode& await, const record::Pool* pool) {
  const Pid pid = graph_.nodes[node].pid;
  switch (analysis_.progress_of(await).state) {
    case AwaitState::waiting:
      for (const record::AwaitId target : await.targets)
        graph_.nodes[node].edges.push_back(edge_to_await(pid, target).value_or(Edge{outside_, Use::escape}));
      break;
    case AwaitState::running:
      add_edge(node, awaited_task(*analysis_.thread_running(pid, await.task), await.task, pool));
      break;
    case AwaitState::ready: add_edge(node, pool_queue(pid, *pool)); break;
    case AwaitState::repeating:
    case AwaitState::due_soon:
    case AwaitState::due_late: add_escape(node, timer_); break;
    case AwaitState::pending:
    case AwaitState::shrinking:
    case AwaitState::handed_back:
    case AwaitState::unknown: add_escape(node, outside_); break;
  }
}

// While the queue drains, any of its tasks may yet keep a promise. None can shorten a sleep or run a task that is gone.
void GraphBuilder::add_edges_to_suspended(NodeId node, Pid pid, const record::Pool& pool, bool is_draining) {
  for (const AwaitNode& await : awaits_of(*analysis_.process(pid))) {
    if (!is_suspended(await) || await.pool != pool.id) continue;
    if (!is_draining || analysis_.progress_of(await).state == AwaitState::due_late)
      add_edge(node, graph_.awaits.at(&await), seen("the flight record says that it is suspended in the pool"));
  }
}

}  // namespace poolstat::diagnose
