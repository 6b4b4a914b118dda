// Turns each thread's wait into nodes and edges. Only the files that build the graph include this.
#pragma once

#include <functional>

#include "diagnose/graph/wait_graph.hpp"

namespace poolstat::diagnose {

constexpr Evidence seen(std::string_view text = {}) { return {model::Certainty::seen, text}; }
constexpr Evidence inferred(std::string_view text) { return {model::Certainty::inferred, text}; }

class GraphBuilder {
 public:
  explicit GraphBuilder(const Analysis& analysis);
  WaitGraph build() &&;

 private:
  // Threads that wait for the same thing share its node. A key is the node's kind, its process, and an address or id.
  using Key = std::tuple<NodeKind, Pid, std::uint64_t>;

  // wait_graph.cpp: threads, locks and events.
  NodeId add_node(Node node);
  // The node for `key`. `add_edges` is called only when the node is new.
  NodeId shared_node(const Key& key, Needs needs, const std::function<void(NodeId)>& add_edges);
  void add_edge(NodeId from, NodeId to, Evidence evidence = seen(), Use use = Use::cause);
  void add_escape(NodeId from, NodeId to) { add_edge(from, to, seen(), Use::escape); }
  void add_wait(const Thread& thread);
  std::optional<Edge> edge_for_wait(const Thread& thread);
  NodeId unidentified_thread(Pid pid);
  NodeId non_daemon_threads(const Thread& waiter);
  NodeId owned_lock(const Thread& waiter);
  NodeId recorded_lock(const Thread& waiter);
  NodeId ownerless_object(const Thread& waiter);
  NodeId condition_waiters(const Thread& destroyer);

  // pool_edges.cpp: the executor's pools, queues and tasks.
  NodeId pool_termination(Pid pid, const record::Pool& pool);
  NodeId pool_queue(Pid pid, const record::Pool& pool);
  NodeId running_task(const Thread& runner, const record::Pool* pool);
  NodeId awaited_task(const Thread& runner, record::TaskId id, const record::Pool* pool);
  std::optional<Edge> edge_to_unnamed_task(const Thread& waiter, const record::Pool& pool);
  std::optional<Edge> edge_into_pool(const Thread& waiter);
  std::optional<Edge> edge_for_foreign_future(const Thread& worker);

  // await_edges.cpp: suspended tasks, and what they await.
  void add_await_nodes(const model::Process& process);
  void add_await_edges(const model::Process& process);
  void add_edges_by_state(NodeId node, const AwaitNode& await, const record::Pool* pool);
  void add_edges_to_suspended(NodeId node, Pid pid, const record::Pool& pool, bool is_draining);
  [[nodiscard]] std::optional<Edge> edge_to_await(Pid pid, record::AwaitId id) const;
  [[nodiscard]] bool has_only_waiting_workers(Pid pid, const record::Pool& pool) const;

  // process_edges.cpp: descriptors, file locks and other processes.
  [[nodiscard]] bool is_readable(Pid pid) const;
  NodeId process_exit(Pid pid);
  NodeId stuck_threads_of(Pid pid);
  NodeId holder_of_descriptors(Pid pid, const std::set<int>& descriptors, bool of_file_lock);
  NodeId descriptor(const Thread& waiter, const model::Descriptor& waited);
  NodeId descriptors(const Thread& waiter);
  NodeId file_lock(const Thread& waiter);
  NodeId children(const Thread& waiter);
  bool add_edge_to_awaited_children(const Thread& thread);
  void add_edges_to_stuck_peers(const Thread& thread);
  void add_edges_to_stuck_children(const Thread& thread);
  void add_edges_to_stuck_writers(const Thread& reader);

  const Analysis& analysis_;
  WaitGraph graph_;
  std::map<Key, NodeId> shared_;
  std::map<std::pair<Pid, record::AwaitId>, NodeId> awaits_by_id_;
  NodeId timer_ = 0, outside_ = 0;
};

}  // namespace poolstat::diagnose
