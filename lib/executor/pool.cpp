#include "executor/pool.hpp"

#include "record/unchecked_access.hpp"

namespace poolstat::detail {

Pool::Pool(ExecutorOptions chosen)
    : sizes(sizes_from(chosen)),
      record(record::PoolWriter::make(chosen.name, false)),
      callbacks(record::make_shared_unchecked<Callbacks>(chosen.name, std::exchange(chosen.hooks, {}))),
      admission(*this, std::exchange(chosen.on_rejection, RejectionPolicy::abort())),
      options(std::move(chosen)),
      queue(*this, *record, options.queue_order, sizes.core_threads) {
  queue.set_capacity(sizes.queue_capacity);
  record->set_sizes(sizes);
}

void Pool::resize(const Sizes& to) {
  const TaskQueue::BothLocks locks(queue);
  sizes = to;
  queue.set_capacity(sizes.queue_capacity);
  record->set_sizes(sizes);
  record->reconfigured(sizes, true);
}

void Pool::allow_more_threads(std::size_t count) {
  Sizes wider = sizes;
  wider.core_threads = std::max<std::size_t>({sizes.core_threads, workers.count(), 1});
  wider.core_threads += std::min(count, unbounded / 2 - wider.core_threads);
  wider.max_threads = std::max(sizes.max_threads, wider.core_threads);
  resize(wider);
}

std::optional<pthread_t> Pool::start_thread(std::string_view suffix, std::function<void()> body) {
  const std::optional<pthread_t> thread = detail::start_thread(thread_name(options.name, suffix), signal_mask,
                                                               [pin = shared_from_this(), body = std::move(body)] {
                                                                 pin->scheduling.apply();
                                                                 body();
                                                               });
  if (!thread) record->thread_start_failed();
  return thread;
}

std::vector<TaskInfo> Pool::describe_started() {
  std::vector<TaskInfo> started = workers.describe_running();
  const auto running = static_cast<std::ptrdiff_t>(started.size());
  queue.for_each_registered([&](RegisteredTask& task) {
    std::optional<TaskInfo> info = task.describe_if_started();
    const auto is_same = [&](const TaskInfo& other) { return other.id == info->id; };
    if (info && std::none_of(started.begin(), started.begin() + running, is_same)) started.push_back(std::move(*info));
  });
  return started;
}

[[gnu::noinline]] void Pool::settle(Cell& cell, Outcome outcome, std::optional<RejectReason> reason) {
  timers.unwatch(cell);
  callbacks->settle(cell, outcome, reason);
}

}  // namespace poolstat::detail
