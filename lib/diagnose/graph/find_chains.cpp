// From paths of nodes to chains of threads.
#include <algorithm>
#include <deque>
#include <span>

#include "diagnose/graph/chain.hpp"
#include "diagnose/graph/root_causes.hpp"
#include "diagnose/graph/ties.hpp"
#include "diagnose/threads/services.hpp"

namespace poolstat::diagnose {
namespace {

using model::Certainty;

constexpr std::size_t chain_limit = 128;  // Distinct root causes, of the exits and again of the rest.
constexpr std::size_t variant_limit = 8;  // Chains that differ only in the descriptors at their ends.

// The main thread of a descendant, in a wait that names no thread. Such processes are alike whatever their ids.
bool is_resting_worker(const Analysis& analysis, const Step& step) {
  const Thread* thread = step.thread;
  return thread != nullptr && thread->tid == thread->pid && step.next == nullptr && thread->slot.tasks.empty() &&
         !is_stopped(*thread) && analysis.process_of(*thread).surroundings.parent != 0 &&
         thread->pid != analysis.target().pid && is_in_tree(analysis, thread->pid);
}

// What makes two chains the same to a reader. A thousand workers that are stuck alike are one chain.
auto shape_of(const Analysis& analysis, const Chain& chain) {
  std::vector<std::tuple<std::optional<std::size_t>, Awaits, Pid, std::string, bool, record::PoolId>> shape;
  for (const Step& step : chain.steps) {
    if (is_resting_worker(analysis, step)) {
      const model::Process& worker = analysis.process_of(*step.thread);
      // A title may name the client, so the program's name stands for it.
      shape.emplace_back(std::nullopt, step.awaits, worker.surroundings.parent,
                         worker.name + " " + step.thread->wait.call, waits_on_listener(analysis, *step.thread),
                         worker.surroundings.sockets.count > 0 ? 1 : 0);
      continue;
    }
    const bool has_task = step.thread != nullptr && !step.thread->slot.tasks.empty();
    const record::Task* task = has_task ? &step.thread->slot.tasks.back() : nullptr;
    // A thread that runs is caught with another stack each time, so its task says more.
    const bool by_task = has_task && analysis.progress(*step.thread) >= Progress::spinning;
    shape.emplace_back(step.thread != nullptr && !by_task ? step.thread->stack : std::nullopt, step.awaits,
                       step.thread != nullptr ? step.thread->pid : 0,
                       has_task ? task->name + task->site.file + std::to_string(task->site.line) : "",
                       has_task && task->stop_seen_at, step.pool != nullptr ? step.pool->id : 0);
  }
  return std::tuple(shape, chain.outlook, chain.last().process, chain.end_await());
}

std::vector<int> descriptors_at_end(const Analysis& analysis, const Chain& chain) {
  std::vector<int> numbers;
  if (chain.last_thread() == nullptr || is_resting_worker(analysis, chain.last())) return numbers;
  for (const model::Descriptor& descriptor : chain.last_thread()->wait.descriptors)
    numbers.push_back(descriptor.number);
  return numbers;
}

class ChainFinder {
 public:
  explicit ChainFinder(const Analysis& analysis)
      : analysis_(analysis),
        graph_(build_graph(analysis)),
        liveness_(find_liveness(analysis, graph_)),
        search_(graph_, liveness_) {}

  Chains find() && {
    const std::vector<ExitStart> starts = find_starts(analysis_);
    std::vector<NodeId> origins;
    for (const ExitStart& start : starts) {
      origins.push_back(start.thread != nullptr ? graph_.threads.at(start.thread)
                                                : graph_.pools.at({analysis_.target().pid, start.pool->id}));
      add_chains_from(origins.back(), start.why, chains_.exits);
    }
    add_proven_chains();
    find_missing_processes(origins);
    return std::move(chains_);
  }

 private:
  void add_chains_from(NodeId origin, Start start, std::vector<Chain>& chains) {
    for (const Path& path : search_.search_from(origin)) {
      Chain chain = chain_along(path, start);
      if (counts(chain) && !fold_into_twin(chain, chains)) {
        if (chains.size() == chain_limit) {
          ++chains_.left_out;
          continue;
        }
        add_possibly_related(chain);
        twins_[{&chains, shape_of(analysis_, chain)}].push_back(chains.size());
        chains.push_back(std::move(chain));
      }
    }
  }

  // A descendant, or a process that the exit's chains reach, may be stuck for good in threads that no chain leads to.
  void add_proven_chains() {
    Threads in_cycles, others;
    for (const model::Process& process : analysis_.snapshot().processes) {
      const auto was_reached = [&](const Thread& thread) { return search_.has_reached(graph_.threads.at(&thread)); };
      if (!is_in_tree(analysis_, process.pid) && std::ranges::none_of(process.threads, was_reached)) continue;
      for (const Thread& thread : process.threads) {
        const NodeId node = graph_.threads.at(&thread);
        const bool wants_abandoned_lock = liveness_.proven_stuck[node] && analysis_.wait(thread).what == Awaits::lock &&
                                          graph_.nodes[graph_.nodes[node].edges.front().to].edges.empty();
        if (search_.is_in_deadlock(node)) in_cycles.push_back(&thread);
        if (wants_abandoned_lock) others.push_back(&thread);
      }
    }
    analysis_.sort(in_cycles);
    analysis_.sort(others);
    for (const Threads* threads : {&in_cycles, &others}) {
      for (const Thread* thread : *threads) add_chains_from(graph_.threads.at(thread), Start::none, chains_.proven);
    }
    for (const AwaitNode& await : awaits_of(analysis_.target())) {
      const NodeId node = graph_.awaits.at(&await);
      if (search_.is_in_deadlock(node)) add_chains_from(node, Start::none, chains_.proven);
    }
  }

  // With no exit under way, an idle server looks just like a stuck one, so only what is proven counts. A cycle that
  // is kept from being proven only by a long time-out, or by a file lock that names no thread, counts too.
  [[nodiscard]] bool counts(const Chain& chain) const {
    if (chain.start == Start::none) {
      const auto is_frozen = [&](const Step& step) {
        const bool is_tied = step.evidence.certainty == Certainty::seen || step.awaits == Awaits::file_lock;
        return is_tied && step.thread != nullptr && analysis_.wait(*step.thread).proven &&
               analysis_.progress(*step.thread) == Progress::blocked;
      };
      return chain.outlook == Outlook::proven || (chain.is_deadlock && std::ranges::all_of(chain.steps, is_frozen));
    }
    // Drop a chain that ends in poolstat's own wait, unless it has a seen lock edge: no other chain reports that.
    const Step* wanting = chain.find({Awaits::lock});
    return chain.last_thread() == nullptr || !waits_for_poolstat_thread(analysis_, *chain.last_thread()) ||
           (wanting != nullptr && wanting->evidence.certainty == Certainty::seen);
  }

  bool fold_into_twin(const Chain& chain, std::vector<Chain>& chains) {
    const std::vector<std::size_t>& variants = twins_[{&chains, shape_of(analysis_, chain)}];
    auto twin = std::ranges::find(variants, descriptors_at_end(analysis_, chain),
                                  [&](std::size_t index) { return descriptors_at_end(analysis_, chains[index]); });
    if (twin == variants.end() && variants.size() < variant_limit) return false;
    Chain& kept = chains[twin != variants.end() ? *twin : variants.back()];
    const auto differing = std::ranges::mismatch(kept.steps, chain.steps, {}, &Step::thread, &Step::thread);
    if (differing.in2 != chain.steps.end() && differing.in2->thread != nullptr)
      kept.same_for.push_back(differing.in2->thread);
    return true;
  }

  [[nodiscard]] Chain chain_along(const Path& path, Start start) const {
    const bool cycle_has_no_thread = path.cycle_from && graph_.nodes[path.hops.back().node].thread == nullptr;
    Chain chain{.start = start, .is_deadlock = path.is_deadlock && !cycle_has_no_thread};
    for (std::size_t index = 0; index < path.hops.size() - (cycle_has_no_thread ? 1 : 0); ++index) {
      const Node& node = graph_.nodes[path.hops[index].node];
      if (index == 0 && node.thread == nullptr)
        chain.steps.push_back({.awaits = node.await != nullptr ? Awaits::nothing : Awaits::pool_termination});
      if (index == path.cycle_from && cycle_has_no_thread)
        chain.steps.back().path_cycle_from = chain.steps.back().path.size();
      if (!chain.steps.empty()) extend(chain.steps.back(), path, index);
      if (index == path.cycle_from && !cycle_has_no_thread) chain.cycle_from = chain.steps.size();
      if (node.thread == nullptr || (path.cycle_from && index + 1 == path.hops.size())) continue;
      const ResolvedWait& wait = analysis_.wait(*node.thread);
      chain.steps.push_back(
          {.thread = node.thread, .awaits = wait.lasted && !node.progresses ? wait.what : Awaits::nothing});
    }
    // Locks that change hands can be read as a cycle that never was, unless all its waits held at one instant.
    for (const Step& step : std::span(chain.steps).subspan(chain.cycle_from.value_or(chain.steps.size()))) {
      if (step.thread->wait.owner && !analysis_.wait(*step.thread).proven) chain.is_deadlock = false;
    }
    chain.outlook = outlook_of(path);
    chain.root = find_root(chain);
    return chain;
  }

  // Adds to a step what the path's hop says of the step's wait.
  void extend(Step& step, const Path& path, std::size_t index) const {
    const auto [id, edge] = path.hops[index];
    const Node& node = graph_.nodes[id];
    step.next = node.thread;
    if (node.pool != nullptr && step.pool == nullptr) step.pool = node.pool;
    if (node.kind == NodeKind::children) step.awaits = Awaits::child;
    if (node.kind == NodeKind::queue) step.queue = node.pool;
    if (node.await != nullptr) step.path.push_back(node.await);
    if (step.thread != nullptr && node.pid != step.thread->pid) step.process = node.pid;
    if (edge == nullptr || edge->evidence.text.empty() || step.evidence.certainty == Certainty::inferred) return;
    step.evidence = edge->evidence;
    if (edge->evidence.certainty != Certainty::inferred || edge->use == Use::cause_if_stuck) return;
    for (const Edge& other : graph_.nodes[path.hops[index - 1].node].edges) {
      const Thread* thread = graph_.nodes[other.to].thread;
      if (&other != edge && thread != nullptr && !liveness_.draining[other.to]) step.alternatives.push_back(thread);
    }
  }

  [[nodiscard]] Outlook outlook_of(const Path& path) const {
    const auto last_waiter = std::find_if(path.hops.rbegin(), path.hops.rend(), [&](const Path::Hop& hop) {
      return graph_.nodes[hop.node].thread != nullptr || graph_.nodes[hop.node].await != nullptr;
    });
    if (liveness_.draining[path.hops.back().node]) return Outlook::draining;
    if (last_waiter == path.hops.rend()) return Outlook::undecided;
    if (liveness_.proven_stuck[last_waiter->node]) return Outlook::proven;
    return liveness_.may_clear[last_waiter->node] ? Outlook::undecided : Outlook::stuck;
  }

  // The last step of the cycle whose source file is known. Any thread of a cycle could break it, but the reader cannot
  // change one that is in another program, such as gzip.
  [[nodiscard]] std::size_t last_step_with_source(const Chain& chain) const {
    for (std::size_t step = chain.steps.size(); step > *chain.cycle_from; --step) {
      const model::Frame* place = analysis_.place(*chain.steps[step - 1].thread);
      if (place != nullptr && place->application && (!place->file.empty() || place->is_interpreted())) return step - 1;
    }
    return chain.steps.size() - 1;
  }

  // Nobody can change a library's own thread. The root is then the program's thread that called the library.
  [[nodiscard]] std::size_t find_root(const Chain& chain) const {
    std::size_t root = chain.steps.size() - 1;
    if (chain.cycle_from) return last_step_with_source(chain);
    if (chain.outlook == Outlook::draining || chain.end_await() != nullptr) return root;
    for (; root > 0; --root) {
      const Thread& thread = *chain.steps[root].thread;
      const Thread* caller = chain.steps[root - 1].thread;
      const bool is_library_thread = analysis_.facts(thread).runs_only_library_code() && thread.slot.tasks.empty();
      if (!is_library_thread || caller == nullptr || caller->pid != thread.pid) break;
    }
    return root;
  }

  void add_possibly_related_to_await(Chain& chain) const {
    const Thread* waiter =
        chain.last_thread() != nullptr ? chain.last_thread() : analysis_.thread(analysis_.target().pid);
    if (waiter == nullptr || analysis_.progress_of(*chain.end_await()).state != AwaitState::pending) return;
    chain.possibly_related = find_possibly_related(analysis_, *waiter, chain.threads());
    std::erase_if(chain.possibly_related, [&](const Thread* thread) {
      return !thread->stack || waits_for_poolstat_thread(analysis_, *thread);
    });
    chain.untied_work = find_untied_work(analysis_, *waiter, chain.possibly_related, true);
  }

  void add_possibly_related(Chain& chain) const {
    const Step& last = chain.last();
    if (chain.end_await() != nullptr) return add_possibly_related_to_await(chain);
    if (last.thread == nullptr || last.next != nullptr || last.pool != nullptr || chain.outlook == Outlook::draining)
      return;
    const Awaits what = analysis_.wait(*last.thread).what;
    const bool awaits_a_thread = what == Awaits::event || what == Awaits::library_tasks ||
                                 what == Awaits::library_thread ||
                                 (what == Awaits::lock && chain.outlook != Outlook::proven);
    if (!awaits_a_thread && what != Awaits::time) return;
    Threads named = chain.threads();
    for (const Step& step : chain.steps) named.insert(named.end(), step.alternatives.begin(), step.alternatives.end());
    chain.possibly_related = find_possibly_related(analysis_, *last.thread, named);
    if (!awaits_a_thread) return;
    // A worker that is being joined, and is never woken, most often waits for its joiner and not for other work.
    const bool is_joined = chain.steps.size() > 1 && chain.steps[chain.steps.size() - 2].awaits == Awaits::thread;
    const bool only_bulk = is_joined && analysis_.progress(*last.thread) == Progress::blocked;
    chain.untied_work = find_untied_work(analysis_, *last.thread, chain.possibly_related, only_bulk);
  }

  // Every edge but an escape is followed here, since a process must be read before it can be found to be stuck. With no
  // exit under way, a wait for a lock that another process holds may still be part of a deadlock.
  void find_missing_processes(std::vector<NodeId> origins) {
    for (const model::Process* process : analysis_.subjects()) {
      for (const Thread& thread : process->threads) {
        const Awaits what = analysis_.wait(thread).what;
        if (what == Awaits::file_lock ||
            (what == Awaits::lock && thread.wait.owner && thread.wait.owner->pid != thread.pid))
          origins.push_back(graph_.threads.at(&thread));
      }
    }
    NodeSet reached(graph_.nodes.size());
    for (std::deque<NodeId> queue(origins.begin(), origins.end()); !queue.empty(); queue.pop_front()) {
      const Node& node = graph_.nodes[queue.front()];
      if (node.kind == NodeKind::process && analysis_.process(node.pid) == nullptr)
        chains_.missing_processes.push_back(node.pid);
      // The threads of a process that is merely connected do not lead on to further processes.
      if (node.kind == NodeKind::process && !node.edges.empty() && node.edges.back().use == Use::cause_if_stuck)
        continue;
      for (const Edge& edge : node.edges) {
        if (edge.use == Use::escape || reached[edge.to]) continue;
        reached[edge.to] = true;
        queue.push_back(edge.to);
      }
    }
  }

  using Shape = decltype(shape_of(std::declval<const Analysis&>(), Chain{}));

  const Analysis& analysis_;
  WaitGraph graph_;
  Liveness liveness_;
  RootCauseSearch search_;
  Chains chains_;
  // The indexes of the chains with each shape, in `chains_.exits` or in `chains_.proven`.
  std::map<std::pair<const std::vector<Chain>*, Shape>, std::vector<std::size_t>> twins_;
};

}  // namespace

Chains find_chains(const Analysis& analysis) { return ChainFinder(analysis).find(); }

}  // namespace poolstat::diagnose
