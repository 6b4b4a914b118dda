#include <poolstat/task_group.hpp>

#include "executor/pool.hpp"

namespace poolstat::detail {
namespace {

// Taking a run of indices costs about 50 ns, so runs of this length waste under one per cent. A run is also at most a
// fraction of each worker's share of what is left, so that no worker is left with a long run at the end.
constexpr Ticks wanted_run_ticks = Ticks{1} << 15U;  // 10 to 30 microseconds
constexpr std::uint64_t runs_in_a_share = 8;

class Indices {
 public:
  Indices(std::uint64_t count, std::uint64_t workers) : count_(count), workers_(workers) {}

  void work_through(const ParallelLoop::Body& body) {
    record::ThreadWriter::LoopScope progress(record::ThreadWriter::current(), record::now(), count_ - next_);
    std::uint64_t length = 1;
    for (Ticks before = record::now();;) {
      std::uint64_t from = next_;
      do {
        if (from == count_) return;
        length = std::min(length, std::max<std::uint64_t>((count_ - from) / (workers_ * runs_in_a_share), 1));
      } while (!next_.compare_exchange_weak(from, from + length));
      progress.set_left(count_ - from);
      this_task::throw_if_stopped();
      body(from, from + length);
      const Ticks took = record::now() - before;
      before += took;
      length = took < wanted_run_ticks ? 2 * length : std::max<std::uint64_t>(length / (took / wanted_run_ticks), 1);
    }
  }
  [[nodiscard]] bool are_all_taken() const { return next_ == count_; }

 private:
  const std::uint64_t count_, workers_;
  alignas(64) std::atomic<std::uint64_t> next_ = 0;
};

}  // namespace

void ParallelLoop::run(Executor& pool, const TaskOptions& options, std::uint64_t count, const Body& body, Site site) {
  const std::uint64_t workers =
      std::clamp<std::uint64_t>(std::max(*pool.settings().core_threads, pool.thread_count()), 1, count);
  Indices indices(count, workers);
  TaskGroup group(pool, options);
  // One task is enough to do all the work, so only the first must be admitted.
  for (std::uint64_t worker = 0; worker < workers; ++worker) {
    Cell cell = make_cell<void>([&] { indices.work_through(body); });
    if (!group.admit(cell, group.options_, site, worker == 0)) break;
  }
  group.wait();
  if (!indices.are_all_taken()) throw Rejected(RejectReason::saturated, pool.name());  // a handler has dropped the task
}

}  // namespace poolstat::detail
