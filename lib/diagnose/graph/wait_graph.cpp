#include <algorithm>

#include "diagnose/graph/graph_builder.hpp"
#include "diagnose/graph/state_ties.hpp"

namespace poolstat::diagnose {

using model::WaitKind;

GraphBuilder::GraphBuilder(const Analysis& analysis) : analysis_(analysis) {
  timer_ = add_node({.kind = NodeKind::timer});
  outside_ = add_node({.kind = NodeKind::outside});
  for (const model::Process& process : analysis.snapshot().processes) {
    for (const Thread& thread : process.threads)
      graph_.threads[&thread] = add_node({.pid = process.pid, .thread = &thread});
    add_await_nodes(process);
  }
}

WaitGraph GraphBuilder::build() && {
  for (const model::Process& process : analysis_.snapshot().processes) {
    for (const Thread& thread : process.threads) add_wait(thread);
    add_await_edges(process);
    for (const record::Pool& pool : analysis_.pools(process.pid))
      graph_.pools[{process.pid, pool.id}] = pool_termination(process.pid, pool);
  }
  return std::move(graph_);
}

NodeId GraphBuilder::add_node(Node node) {
  graph_.nodes.push_back(std::move(node));
  return static_cast<NodeId>(graph_.nodes.size() - 1);
}

NodeId GraphBuilder::shared_node(const Key& key, Needs needs, const std::function<void(NodeId)>& add_edges) {
  if (const auto known = shared_.find(key); known != shared_.end()) return known->second;
  const NodeId node = add_node({.kind = std::get<NodeKind>(key), .needs = needs, .pid = std::get<Pid>(key)});
  shared_[key] = node;
  add_edges(node);
  return node;
}

void GraphBuilder::add_edge(NodeId from, NodeId to, Evidence evidence, Use use) {
  graph_.nodes[from].edges.push_back({to, use, evidence});
}

void GraphBuilder::add_wait(const Thread& thread) {
  const NodeId node = graph_.threads.at(&thread);
  const ResolvedWait& wait = analysis_.wait(thread);
  // What a thread says that it waits for now outweighs what it did earlier in the window.
  if (analysis_.advances(thread) && (wait.recorded == nullptr || wait.what == Awaits::time)) {
    graph_.nodes[node].progresses = true;
    add_edges_to_stuck_writers(thread);
    return;
  }
  if (const Ties ties = find_state_ties(analysis_, thread); !ties.threads.empty()) {
    const NodeId object = add_node(
        {.kind = wait.what == Awaits::lock ? NodeKind::lock : NodeKind::event, .needs = Needs::all, .pid = thread.pid});
    for (const Thread* tied : ties.threads) add_edge(object, graph_.threads.at(tied), inferred(ties.evidence));
    add_edge(node, object);
    if (wait.timed) add_escape(node, timer_);
  } else if (add_edge_to_awaited_children(thread)) {
    add_escape(node, outside_);
  } else if (wait.lasted) {
    if (const auto edge = edge_for_wait(thread)) graph_.nodes[node].edges.push_back(*edge);
    // The time-out of a thread that closes a pool ends its own wait, but not the tasks that it waits for.
    if (wait.timed && wait.what != Awaits::pool_termination) add_escape(node, timer_);
  }
  add_edges_to_stuck_children(thread);
  add_edges_to_stuck_peers(thread);
}

std::optional<Edge> GraphBuilder::edge_for_wait(const Thread& thread) {
  const ResolvedWait& wait = analysis_.wait(thread);
  switch (wait.what) {
    case Awaits::nothing:
    case Awaits::signal: return std::nullopt;
    case Awaits::time: return Edge{timer_, Use::escape};
    case Awaits::undecoded_call: return Edge{outside_, Use::escape};
    case Awaits::thread: {
      const Thread* joined = analysis_.thread(thread.wait.owner->tid);
      if (joined == nullptr) return Edge{outside_, Use::escape};
      if (analysis_.facts(thread).runtime_exit == RuntimeExit::joins_threads) return Edge{non_daemon_threads(thread)};
      return Edge{graph_.threads.at(joined), Use::cause, seen("the join names the thread")};
    }
    case Awaits::lock:
      if (wait.recorded != nullptr) return Edge{recorded_lock(thread)};
      return Edge{thread.wait.owner ? owned_lock(thread) : ownerless_object(thread)};
    case Awaits::event:
      if (const auto edge = edge_for_foreign_future(thread)) return edge;
      return Edge{ownerless_object(thread)};
    case Awaits::initialiser:
    case Awaits::library_tasks:
    case Awaits::library_thread:
    case Awaits::holds: return Edge{ownerless_object(thread)};
    case Awaits::condition_waiters: return Edge{condition_waiters(thread)};
    case Awaits::descriptors: return Edge{descriptors(thread)};
    case Awaits::file_lock: return Edge{file_lock(thread)};
    case Awaits::child: return Edge{children(thread)};
    case Awaits::pool_termination:
    case Awaits::task_result:
    case Awaits::queue_space: return edge_into_pool(thread);
  }
  return std::nullopt;
}

// The executor's own idle threads wake now and then, but they never end one of the program's waits.
NodeId GraphBuilder::unidentified_thread(Pid pid) {
  return shared_node({NodeKind::unidentified, pid, 0}, Needs::any, [&](NodeId node) {
    for (const Thread& thread : analysis_.process(pid)->threads) {
      const bool is_ours = analysis_.facts(thread).library == "poolstat" || thread.slot.worker_of != 0;
      if (thread.state != model::ThreadState::ended && !(is_ours && analysis_.is_idle(thread)))
        add_escape(node, graph_.threads.at(&thread));
    }
  });
}

NodeId GraphBuilder::non_daemon_threads(const Thread& waiter) {
  Threads threads{analysis_.thread(waiter.wait.owner->tid)};
  for (const Pid tid : waiter.wait.also_joins) threads.push_back(analysis_.thread(tid));
  std::erase(threads, nullptr);
  analysis_.sort(threads);
  const NodeId node = add_node({.kind = NodeKind::event, .needs = Needs::all, .pid = waiter.pid});
  for (const Thread* thread : threads)
    add_edge(node, graph_.threads.at(thread), seen("the runtime waits for every thread that is not a daemon"));
  return node;
}

// The owner is part of the key, because two waiters may have been read on either side of a change of hands.
NodeId GraphBuilder::owned_lock(const Thread& waiter) {
  const model::Owner& owner = *waiter.wait.owner;
  const std::uint64_t id = waiter.wait.address ^ (static_cast<std::uint64_t>(owner.tid) << 40U);
  return shared_node({NodeKind::lock, waiter.pid, id}, Needs::all, [&](NodeId node) {
    const Thread* holder = analysis_.thread(owner.tid);
    if (owner.state == model::OwnerState::alive && holder != nullptr &&
        (owner.pid == waiter.pid || is_readable(owner.pid))) {
      add_edge(node, graph_.threads.at(holder), seen("the lock names its owner"));
    } else if (owner.state == model::OwnerState::alive && owner.pid != waiter.pid && !is_readable(owner.pid)) {
      add_edge(node, process_exit(owner.pid), seen("the lock names its owner"));
    } else if (owner.state == model::OwnerState::alive) {
      add_escape(node, outside_);
    } else if (owner.state == model::OwnerState::left_at_fork) {
      // The thread that forked lives on as the child's main thread, under a new id, and may yet release what it held.
      const Thread* main = analysis_.thread(waiter.pid);
      if (main != nullptr && main->state != model::ThreadState::ended && main->wait.address != waiter.wait.address)
        add_escape(node, outside_);
    }
  });
}

NodeId GraphBuilder::recorded_lock(const Thread& waiter) {
  const record::Wait& wait = *analysis_.wait(waiter).recorded;
  const bool wants_to_read = wait.kind == record::WaitKind::shared_lock;
  return shared_node({NodeKind::lock, waiter.pid, wait.object + (wants_to_read ? 1 : 0)}, Needs::all, [&](NodeId node) {
    const auto held_by = [&](const record::Thread& slot) {
      return std::ranges::find(slot.locks, wait.object, &record::HeldLock::object);
    };
    const model::Process& process = analysis_.process_of(waiter);
    Threads blockers, readers;
    for (const Thread& thread : process.threads) {
      const auto held = held_by(thread.slot);
      if (held != thread.slot.locks.end()) (held->shared && wants_to_read ? readers : blockers).push_back(&thread);
    }
    // A reader is held up by other readers only through a writer that queues between them.
    const Evidence evidence = blockers.empty() ? inferred("it holds the lock as a reader, and a writer must be queuing")
                                               : seen("the flight record names the lock's holder");
    Threads& holders = blockers.empty() ? readers : blockers;
    analysis_.sort(holders);
    for (const Thread* holder : holders) add_edge(node, graph_.threads.at(holder), evidence);
    const bool holder_died =
        process.recording && std::ranges::any_of(process.recording->dead_threads, [&](const record::Thread& dead) {
          return held_by(dead) != dead.locks.end();
        });
    if (holders.empty() && !holder_died) add_escape(node, unidentified_thread(waiter.pid));
  });
}

// The stack is part of the key, because the ties of a wait depend on the code that it is in.
NodeId GraphBuilder::ownerless_object(const Thread& waiter) {
  const ResolvedWait& wait = analysis_.wait(waiter);
  const NodeKind kind =
      wait.what == Awaits::lock || wait.what == Awaits::initialiser ? NodeKind::lock : NodeKind::event;
  const std::uint64_t id = wait.object ^ (static_cast<std::uint64_t>(waiter.stack.value_or(0) + 1) << 44U);
  return shared_node({kind, waiter.pid, id}, Needs::all, [&](NodeId node) {
    const auto [holds, earlier_holds] = analysis_.holds_awaited(waiter);
    graph_.nodes[node].progresses = holds != nullptr && earlier_holds != nullptr && holds->count < earlier_holds->count;
    const Ties ties = find_ties(analysis_, waiter);
    for (const Thread* tied : ties.threads) add_edge(node, graph_.threads.at(tied), inferred(ties.evidence));
    if (ties.threads.empty()) add_escape(node, unidentified_thread(waiter.pid));
  });
}

NodeId GraphBuilder::condition_waiters(const Thread& destroyer) {
  constexpr std::uint64_t reach = 16;  // The waiters' futex words follow the count that the destroyer waits on.
  Threads waiters;
  for (const Thread& thread : analysis_.process_of(destroyer).threads) {
    if (thread.wait.kind == WaitKind::condition && thread.wait.address - destroyer.wait.address <= reach)
      waiters.push_back(&thread);
  }
  analysis_.sort(waiters);
  const NodeId node = add_node({.kind = NodeKind::event, .needs = Needs::all, .pid = destroyer.pid});
  for (const Thread* waiter : waiters)
    add_edge(node, graph_.threads.at(waiter), seen("it waits inside the condition variable that is being destroyed"));
  if (waiters.empty()) add_escape(node, unidentified_thread(destroyer.pid));
  return node;
}

WaitGraph build_graph(const Analysis& analysis) { return GraphBuilder(analysis).build(); }

}  // namespace poolstat::diagnose
