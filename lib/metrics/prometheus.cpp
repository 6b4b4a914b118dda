#include "metrics/prometheus.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <map>
#include <set>

#include "metrics/exposition.hpp"
#include "metrics/health.hpp"

namespace poolstat::metrics {
namespace {

using record::Ledger;
using record::Pool;
using Reading = std::function<double(const Pool&)>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::array bucket_ends = {0.00001, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,    0.1,
                                    0.25,    0.5,    1.0,     2.5,    5.0,   10.0,   30.0,  60.0, 300.0, infinity};

double seconds(record::Span span) { return std::max(0.0, std::chrono::duration<double>(span).count()); }

// A series may appear only once, so pools of one name are added up. A name is listed for as long as it has a pool.
class PoolSeries {
 public:
  PoolSeries(const record::Contents& contents, std::span<const Pool> totals, Exposition& out) : out_(out) {
    for (const Pool& pool : contents.pools) by_label_[label("name", pool.name)].push_back(&pool);
    for (const Pool& sum : totals) {
      if (const auto found = by_label_.find(label("name", sum.name)); found != by_label_.end())
        found->second.push_back(&sum);
    }
  }

  void counter(std::string_view name, std::string_view help, const Reading& read) {
    out_.family(name, MetricType::counter, help);
    sums("", read);
  }
  void gauge(std::string_view name, std::string_view help, const Reading& read) {
    out_.family(name, MetricType::gauge, help);
    sums("", read, exists);
  }
  // A gauge that only an Executor can supply, so PoolProbes are left out.
  void executor_gauge(std::string_view name, std::string_view help, const Reading& read) {
    out_.family(name, MetricType::gauge, help);
    sums("", read, is_executor);
  }
  void longest(std::string_view name, std::string_view help, const Reading& read) {
    out_.family(name, MetricType::gauge, help);
    for (const auto& [labels, pools] : by_label_) {
      double most = 0;
      for (const Pool* pool : pools) most = std::max(most, read(*pool));
      out_.sample(labels, most);
    }
  }

  void histogram(std::string_view name, std::string_view help, record::Histogram Pool::* member) {
    out_.family(name, MetricType::histogram, help);
    for (const auto& [labels, pools] : by_label_) {
      std::array<std::uint64_t, bucket_ends.size()> counts{};
      double total = 0;
      for (const Pool* pool : pools) {
        total += seconds((pool->*member).total);
        for (const auto& bucket : (pool->*member).buckets) {
          const double middle = seconds(bucket.from / 2 + bucket.to / 2);
          counts.at(std::ranges::lower_bound(bucket_ends, middle) - bucket_ends.begin()) += bucket.count;
        }
      }
      double so_far = 0;
      for (std::size_t i = 0; i < counts.size(); ++i) {
        so_far += static_cast<double>(counts[i]);
        out_.sample(labels + ',' + label("le", format_number(bucket_ends[i])), so_far, "_bucket");
      }
      out_.sample(labels, total, "_sum");
      out_.sample(labels, so_far, "_count");
    }
  }

  static bool any(const Pool& /*pool*/) { return true; }
  static bool exists(const Pool& pool) { return !pool.destroyed; }
  static bool is_executor(const Pool& pool) { return !pool.destroyed && !pool.is_probe; }

  void sums(const std::string& more_labels, const Reading& read, bool (*counts)(const Pool&) = any) {
    for (const auto& [labels, pools] : by_label_) {
      std::optional<double> sum;
      for (const Pool* pool : pools) {
        if (counts(*pool)) sum = sum.value_or(0) + read(*pool);
      }
      if (sum) out_.sample(more_labels.empty() ? labels : (labels + ',').append(more_labels), *sum);
    }
  }

 private:
  Exposition& out_;
  std::map<std::string, std::vector<const Pool*>> by_label_;
};

Reading of_ledger(std::uint64_t Ledger::* count) {
  return [count](const Pool& pool) { return pool.ledger.*count; };
}

// Delayed and suspended tasks take no capacity, and are no backlog.
std::uint64_t ready_tasks(const Pool& pool) { return record::count_ready(pool.ledger); }

double as_limit(std::uint64_t limit) {
  return limit == std::numeric_limits<std::uint64_t>::max() ? infinity : static_cast<double>(limit);
}

double queue_remaining(const Pool& pool) {
  if (!pool.queue_capacity) return infinity;
  return as_limit(*pool.queue_capacity - std::min(ready_tasks(pool), *pool.queue_capacity));
}

void add_micrometer_metrics(PoolSeries& pools) {
  pools.counter("executor_completed_tasks_total", "Tasks that have an outcome.", of_ledger(&Ledger::completed));
  pools.gauge("executor_active_threads", "Threads that are running a task.", of_ledger(&Ledger::active));
  pools.gauge("executor_queued_tasks", "Tasks that are ready and wait for a thread.", ready_tasks);
  pools.executor_gauge("executor_queue_remaining_tasks", "Room left in the queue.", queue_remaining);
  pools.executor_gauge("executor_pool_size_threads", "Threads in the pool.", &Pool::threads);
  pools.executor_gauge("executor_pool_core_threads", "The core_threads setting.", &Pool::core_threads);
  pools.executor_gauge("executor_pool_max_threads", "The max_threads setting.",
                       [](const Pool& pool) { return as_limit(pool.max_threads); });
  pools.histogram("executor_seconds", "How long tasks ran.", &Pool::run_time);
  pools.histogram("executor_idle_seconds", "How long tasks waited in the queue.", &Pool::queue_time);
}

void add_ledgers(PoolSeries& pools, Exposition& out) {
  pools.counter("executor_submitted_tasks_total", "Tasks that were accepted.", of_ledger(&Ledger::submitted));
  pools.gauge("executor_delayed_tasks", "Tasks that wait for their time.", of_ledger(&Ledger::delayed));
  pools.gauge("executor_suspended_tasks", "Suspended coroutines and waiting continuations.",
              of_ledger(&Ledger::suspended));

  out.family("executor_task_outcomes_total", MetricType::counter, "Completed tasks, by outcome.");
  pools.sums(label("outcome", "succeeded"), of_ledger(&Ledger::succeeded));
  pools.sums(label("outcome", "failed"), of_ledger(&Ledger::failed));
  pools.sums(label("outcome", "interrupted"), of_ledger(&Ledger::interrupted));
  pools.sums(label("outcome", "cancelled"), of_ledger(&Ledger::cancelled));
  pools.sums(label("outcome", "discarded"), of_ledger(&Ledger::discarded));
  pools.sums(label("outcome", "returned"), of_ledger(&Ledger::returned));

  out.family("executor_rejected_tasks_total", MetricType::counter, "Tasks that were refused, by reason.");
  pools.sums(label("reason", "saturated"), [](const Pool& pool) { return pool.rejections.saturated; });
  pools.sums(label("reason", "shut_down"), [](const Pool& pool) { return pool.rejections.shut_down; });
  pools.sums(label("reason", "no_thread"), [](const Pool& pool) { return pool.rejections.no_thread; });

  out.family("executor_dropped_tasks_total", MetricType::counter, "Accepted tasks that were lost, by reason.");
  pools.sums(label("reason", "discarded"), of_ledger(&Ledger::discarded));
  pools.sums(label("reason", "abandoned"), of_ledger(&Ledger::abandoned));

  pools.counter("executor_thread_start_failures_total", "Threads that could not be started.",
                &Pool::thread_start_failures);
  pools.gauge("executor_ledger_unbalanced", "1 if a task was lost or counted twice.",
              [](const Pool& pool) { return pool.ledger.balanced ? 0 : 1; });
}

record::Time oldest_suspension(const Pool& pool, record::Time oldest) {
  using enum record::AwaitKind;
  for (const record::SuspendedGroup& group : pool.suspended) {
    if (group.awaits != sleep && group.awaits != turn && group.awaits != outside_work && group.awaits != other_pool)
      oldest = std::min(oldest, group.since);
  }
  return oldest;
}

void add_waiting(PoolSeries& pools, const record::Contents& contents) {
  std::map<record::PoolId, double> running, asked_to_stop;
  for (const record::Thread& thread : contents.threads) {
    for (const record::Task& task : thread.tasks) {
      running[task.pool] = std::max(running[task.pool], seconds(contents.read_at - task.started_at));
      const double asked = seconds(contents.read_at - task.stop_requested_at.value_or(contents.read_at));
      asked_to_stop[task.pool] = std::max(asked_to_stop[task.pool], asked);
    }
  }
  pools.longest("executor_oldest_running_task_seconds", "The age of the oldest running task.",
                [&](const Pool& pool) { return running[pool.id]; });
  pools.longest("executor_oldest_stop_request_seconds", "The age of the oldest stop request whose task runs on.",
                [&](const Pool& pool) { return asked_to_stop[pool.id]; });
  pools.longest("executor_oldest_queued_task_seconds", "How long the oldest ready task has waited.",
                [&](const Pool& pool) {
                  record::Time oldest = contents.read_at;
                  for (const auto& group : pool.queued)
                    oldest = std::min(oldest, group.oldest_submitted_at.value_or(oldest));
                  for (const auto& group : pool.suspended) {
                    if (group.awaits == record::AwaitKind::turn) oldest = std::min(oldest, group.since);
                  }
                  return seconds(contents.read_at - oldest);
                });
  pools.longest(
      "executor_oldest_suspended_task_seconds", "How long the oldest suspended task has awaited, sleeps apart.",
      [&](const Pool& pool) { return seconds(contents.read_at - oldest_suspension(pool, contents.read_at)); });
  const std::set<record::PoolId> starved = starved_pools(contents);
  pools.executor_gauge("executor_starved", "1 if every worker waits for work that none is left to run.",
                       [&](const Pool& pool) { return starved.count(pool.id); });
}

void add_shutdowns(PoolSeries& pools, Exposition& out, record::Time now) {
  out.family("executor_state", MetricType::gauge, "1 for the state that the pool is in.");
  constexpr std::array states = {"running", "shutdown", "stop", "tidying", "terminated"};
  for (std::size_t state = 0; state < states.size(); ++state) {
    const auto is_in_state = [&](const Pool& pool) { return static_cast<std::size_t>(pool.state) == state; };
    pools.sums(label("state", states[state]), is_in_state, PoolSeries::is_executor);
  }
  pools.longest("executor_shutdown_seconds", "How long the shutdown took, or has taken so far.", [&](const Pool& pool) {
    return pool.shutdown_at ? seconds(pool.terminated_at.value_or(now) - *pool.shutdown_at) : 0;
  });
  pools.histogram("executor_stop_response_seconds", "From a stop request to the end of its task.", &Pool::stop_time);
  out.family("executor_shutdown_timeouts_total", MetricType::counter, "Waits of close() that ran out, by stage.");
  pools.sums(label("stage", "drain"), &Pool::drain_timeouts);
  pools.sums(label("stage", "cancel"), &Pool::cancel_timeouts);
}

void add_lifecycle(Exposition& out, const record::Lifecycle& lifecycle, record::Time now) {
  const auto gauge = [&](std::string_view name, std::string_view help, double value) {
    out.family(name, MetricType::gauge, help);
    out.sample("", value);
  };
  gauge("lifecycle_budget_seconds", "The time allowed for a shutdown.", seconds(lifecycle.budget));
  gauge("lifecycle_shutdown_seconds", "The time since the shutdown began, or 0.",
        seconds(now - lifecycle.began_at.value_or(now)));
  out.family("lifecycle_phase_timeouts_total", MetricType::counter, "Phases that ran past their share of the budget.");
  out.sample("", static_cast<double>(std::ranges::count(lifecycle.phases, record::PhaseOutcome::overran,
                                                        &record::ShutdownPhase::outcome)));
}

}  // namespace

std::string PrometheusWriter::write(const record::Contents& contents, std::span<const Pool> totals) {
  Exposition out(counters_);
  PoolSeries pools(contents, totals, out);
  add_micrometer_metrics(pools);
  add_ledgers(pools, out);
  add_waiting(pools, contents);
  add_shutdowns(pools, out, contents.read_at);
  if (contents.lifecycle) add_lifecycle(out, *contents.lifecycle, contents.read_at);
  counters_ = out.take_counters();
  return out.take();
}

std::string to_prometheus(const record::Contents& contents) { return PrometheusWriter().write(contents, {}); }

}  // namespace poolstat::metrics
