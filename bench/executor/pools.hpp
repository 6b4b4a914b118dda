// Each pool behind the same two calls, with its default options and its own way to post a task from any thread.
#pragma once

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <future>
#include <poolstat/executor.hpp>

#ifdef HAS_TASKFLOW
#include <taskflow/taskflow.hpp>
#endif
#ifdef HAS_FOLLY
#include <folly/executors/CPUThreadPoolExecutor.h>
#endif

#include "table.hpp"

namespace poolstat::bench {

class OurPool {
 public:
  static constexpr const char* name = "poolstat";
  explicit OurPool(std::size_t workers) : OurPool({.core_threads = workers}) {}
  explicit OurPool(ExecutorOptions options) : pool_(std::move(options)) { pool_.prestart(); }
  void post(auto task) { pool_.post(std::move(task)); }
  Future<int> submit(auto task) { return pool_.submit(std::move(task)); }

 private:
  Executor pool_;
};

class OurBoundedPool : public OurPool {
 public:
  explicit OurBoundedPool(std::size_t workers)
      : OurPool({.core_threads = workers,
                 .queue_capacity = 1024,
                 .on_rejection = RejectionPolicy::block(Duration::forever())}) {}
};

class OurUnorderedPool : public OurPool {
 public:
  explicit OurUnorderedPool(std::size_t workers) : OurPool({.core_threads = workers, .queue_order = QueueOrder::any}) {}
};

template <class Pool>
class Peer {
 public:
  std::future<int> submit(auto task) {
    // oneTBB calls its tasks as const, and asio would take a bare packaged_task for a completion token.
    struct Wrapper {
      mutable std::packaged_task<int()> packaged;
      void operator()() const { packaged(); }
    } wrapper{std::packaged_task<int()>(std::move(task))};
    std::future<int> future = wrapper.packaged.get_future();
    static_cast<Pool*>(this)->post(std::move(wrapper));
    return future;
  }

 private:
  friend Pool;
  Peer() = default;
};

class AsioPool : public Peer<AsioPool> {
 public:
  static constexpr const char* name = "asio";
  explicit AsioPool(std::size_t workers) : pool_(workers) {}
  void post(auto task) { asio::post(pool_, std::move(task)); }

 private:
  asio::thread_pool pool_;
};

class TbbPool : public Peer<TbbPool> {
 public:
  static constexpr const char* name = "oneTBB";
  explicit TbbPool(std::size_t workers)
      : allowance_(tbb::global_control::max_allowed_parallelism, workers + 1), arena_(static_cast<int>(workers), 0) {}
  void post(auto task) { arena_.enqueue(std::move(task)); }

 private:
  tbb::global_control allowance_;  // or it would start fewer threads than asked for
  tbb::task_arena arena_;
};

// oneTBB's fastest way for tasks to post tasks, in which a worker keeps those that it posts.
class TbbGroupPool {
 public:
  static constexpr const char* name = "oneTBB";
  explicit TbbGroupPool(std::size_t workers)
      : allowance_(tbb::global_control::max_allowed_parallelism, workers + 1), arena_(static_cast<int>(workers), 0) {}
  TbbGroupPool(const TbbGroupPool&) = delete;
  TbbGroupPool& operator=(const TbbGroupPool&) = delete;
  ~TbbGroupPool() {
    arena_.execute([this] { group_.wait(); });
  }
  // Only the first post may come from outside.
  void post(auto task) {
    if (has_begun_) return group_.run(std::move(task));
    has_begun_ = true;
    arena_.enqueue(group_.defer(std::move(task)));
  }

 private:
  tbb::global_control allowance_;
  tbb::task_arena arena_;
  alignas(64) bool has_begun_ = false;
  alignas(64) tbb::task_group group_;
};

#ifdef HAS_TASKFLOW
class TaskflowPool {
 public:
  static constexpr const char* name = "Taskflow";
  explicit TaskflowPool(std::size_t workers) : pool_(workers) {}
  void post(auto task) { pool_.silent_async(std::move(task)); }
  std::future<int> submit(auto task) { return pool_.async(std::move(task)); }  // it takes no move-only task

 private:
  tf::Executor pool_;
};
#endif

#ifdef HAS_FOLLY
class FollyPool : public Peer<FollyPool> {
 public:
  static constexpr const char* name = "folly";
  explicit FollyPool(std::size_t workers) : pool_(workers) {}
  void post(auto task) { pool_.add(std::move(task)); }

 private:
  folly::CPUThreadPoolExecutor pool_;
};
#endif

// `workload` is given a fresh pool for each sample.
template <class Pool>
Contender contender(std::size_t workers, auto workload) {
  return {Pool::name, [=] {
            Pool pool(workers);
            return workload(pool);
          }};
}

// Ours comes first.
template <class Ours = OurPool, class Tbb = TbbPool>
std::vector<Contender> all_pools(std::size_t workers, auto workload) {
  return {
      contender<Ours>(workers, workload),         contender<AsioPool>(workers, workload),
      contender<Tbb>(workers, workload),
#ifdef HAS_TASKFLOW
      contender<TaskflowPool>(workers, workload),
#endif
#ifdef HAS_FOLLY
      contender<FollyPool>(workers, workload),
#endif
  };
}

}  // namespace poolstat::bench
