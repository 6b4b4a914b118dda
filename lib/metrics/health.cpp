#include "metrics/health.hpp"

#include <algorithm>
#include <map>

#include "metrics/exposition.hpp"

namespace poolstat::metrics {
namespace {

using record::PoolId;
using record::Thread;
using record::WaitKind;

// Threads' slots are read one after another, so only waits that began well before the reading are sure to be
// simultaneous.
constexpr auto shortest_hang = std::chrono::seconds(1);

// Finds the threads that can never wake. Starts from every thread in a long, untimed wait, and repeatedly removes those
// that a thread outside the set could wake.
class StarvationAnalysis {
 public:
  explicit StarvationAnalysis(const record::Contents& contents) {
    for (const record::Pool& pool : contents.pools) pools_[pool.id] = &pool;
    for (const Thread& thread : contents.threads) {
      if (thread.died) continue;
      workers_[thread.worker_of].push_back(&thread);
      for (const record::Task& task : thread.tasks) runners_[task.id] = &thread;
      for (const record::HeldLock& lock : thread.locks) holders_[lock.object].push_back(&thread);
      if (thread.wait.kind != WaitKind::none && !thread.wait.deadline &&
          contents.read_at - thread.wait.since >= shortest_hang) {
        stuck_.insert(&thread);
      }
    }
    while (std::erase_if(stuck_, [this](const Thread* thread) { return may_wake(thread->wait); }) != 0) {
    }
  }

  bool is_starved(PoolId id) {
    const auto pool = pools_.find(id);
    if (pool == pools_.end() || workers_[id].empty() || workers_[id].size() < pool->second->threads) return false;
    const auto wants_room = [id](const Thread* thread) {
      return thread->wait.kind == WaitKind::queue_space && thread->wait.pool == id;
    };
    const record::Ledger& ledger = pool->second->ledger;
    const bool cannot_resume = ledger.suspended > 0 && pool->second->threads >= pool->second->max_threads;
    return std::ranges::all_of(workers_[id], [this](const Thread* worker) { return stuck_.contains(worker); }) &&
           (record::count_ready(ledger) > 0 || cannot_resume || std::ranges::any_of(stuck_, wants_room));
  }

 private:
  bool may_wake(const record::Wait& wait) {
    switch (wait.kind) {
      case WaitKind::future:
        return runners_.contains(wait.task) ? !stuck_.contains(runners_[wait.task]) : !is_starved(wait.pool);
      case WaitKind::queue_space: return !is_starved(wait.pool);
      case WaitKind::lock:
        return std::ranges::none_of(holders_[wait.object],
                                    [this](const Thread* held) { return stuck_.contains(held); });
      default: return true;
    }
  }

  std::map<PoolId, const record::Pool*> pools_;
  std::map<PoolId, std::vector<const Thread*>> workers_;
  std::map<record::TaskId, const Thread*> runners_;
  std::map<std::uint64_t, std::vector<const Thread*>> holders_;
  std::set<const Thread*> stuck_;
};

}  // namespace

std::set<PoolId> starved_pools(const record::Contents& contents) {
  StarvationAnalysis analysis(contents);
  std::set<PoolId> starved;
  for (const record::Pool& pool : contents.pools) {
    if (analysis.is_starved(pool.id)) starved.insert(pool.id);
  }
  return starved;
}

Problems why_not_ready(const record::Contents& contents, bool says_ready) {
  if (contents.lifecycle) {
    if (contents.lifecycle->status != record::ShutdownStatus::running) return {"shutdown has begun"};
    return says_ready ? Problems{} : Problems{"the service has not said that it is ready"};
  }
  if (std::ranges::all_of(contents.pools, &record::Pool::destroyed)) return {"there is no pool"};
  Problems problems;
  for (const record::Pool& pool : contents.pools) {
    if (!pool.destroyed && pool.state != record::PoolState::running) {
      problems.push_back("shutdown of pool " + in_quotes(pool.name) + " has begun");
    }
  }
  return problems;
}

Problems why_not_healthy(const record::Contents& contents) {
  const std::set<PoolId> starved = starved_pools(contents);
  Problems problems;
  for (const record::Pool& pool : contents.pools) {
    if (starved.contains(pool.id)) {
      problems.push_back("pool-starvation: no worker of pool " + in_quotes(pool.name) + " will ever be free again");
    }
    if (!pool.ledger.balanced) {
      problems.push_back("ledger-imbalance: pool " + in_quotes(pool.name) + " lost a task, or counted one twice");
    }
  }
  return problems;
}

std::string to_text(const Problems& problems) {
  std::string text;
  for (const std::string& problem : problems) text += problem + '\n';
  return text.empty() ? "ok\n" : text;
}

}  // namespace poolstat::metrics
