// A pool's threads: starts them, gives them tasks, puts them to sleep and ends them.
//
// A worker that has been woken and has not yet found a task is searching. A producer wakes a sleeper only when nobody
// is searching, and a searcher that finds a task wakes the next if more are ready. So a burst costs its producer one
// system call. A worker lists itself as asleep under the producer lock, so no post can slip past it. A post to a
// lane takes only that lane's lock, so such a worker then looks at the lanes once more.
#pragma once

#include <pthread.h>

#include <list>
#include <optional>
#include <stop_token>
#include <vector>

#include "executor/os/futex.hpp"
#include "executor/queue/lane.hpp"
#include "executor/task/activation.hpp"

namespace poolstat::detail {

class Runner;

class Workers {
 public:
  explicit Workers(Pool& pool) : pool_(pool) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  [[nodiscard]] std::size_t count() const { return count_; }  // changes only under all three locks

  // Call under the producer lock. Unless the result is null, the caller must futex_wake() it after unlocking.
  [[nodiscard]] Futex* claim_sleeper() { return searching_ == 0 && !sleepers_.empty() ? claim_last() : nullptr; }

  // Under no lock. The first is a hint for those who post to a lane, which is never false when it should be true.
  [[nodiscard]] bool has_sleeper_to_wake() const { return has_sleeper_to_wake_; }
  void wake_one();

  // ---- Under the control lock ----

  // If false, the workers of a closing pool leave although tasks are still registered.
  void set_awaits_registry(bool awaits) { awaits_registry_ = awaits; }
  // Starts a thread beyond the core size, if the ready tasks exceed the queue's capacity.
  void grow_if_saturated();
  // Starts a worker, and admits `first`, if given, as its first task. Returns false if the thread could not be started.
  bool start(Cell* first);
  // Finds workers for the ready tasks, starting threads up to the core size. Returns how many it started.
  std::size_t ensure_workers();
  void wake_all();
  // Registers a thread that runs one of the pool's tasks under the caller-runs policy, so that a shutdown can ask that
  // task to stop.
  void add_caller(Activation& activation) { callers_.push_back(&activation); }
  void remove_caller(Activation& activation) { std::erase(callers_, &activation); }

  // ---- Under all three locks ----

  [[nodiscard]] std::size_t idle_count() const;
  [[nodiscard]] std::size_t busy_count();  // running tasks, nested ones included
  [[nodiscard]] std::vector<TaskInfo> describe_running();
  // `sources` must have room for busy_count() more.
  void request_stops(StopCause cause, std::vector<std::stop_source>& sources);

  // Under no lock, once the workers have left: waits until their threads are gone.
  void join();

 private:
  struct Worker {
    explicit Worker(std::uint32_t pool_id) : activation(pool_id) {}
    alignas(64) Activation activation;
    Cell first;
    Lane* lane = nullptr;  // only with QueueOrder::any
    std::uint32_t takes = 0, takes_of_oldest = 0;
    std::size_t next_victim = 0;
    Ticks took_oldest_at = 0;
    bool has_left = false;
    bool has_caught_up = false;
    alignas(64) Futex woken = 0;
    bool is_searching = false;  // changes under the producer lock, by others only while the worker is listed asleep
  };
  using Entry = std::list<Worker>::iterator;
  enum class Leaving { unneeded, timed_out, regardless };

  Futex* claim_last();
  void run_thread(Entry worker);
  void work(Worker& worker);
  bool take(Worker& worker, Runner& runner, Cell& cell, Ticks now);
  bool take_shared(Worker& worker, Runner& runner, Cell& cell, Ticks now);
  bool take_in_any_order(Worker& worker, Runner& runner, Cell& cell, Ticks now);
  bool take_from(Lane& lane, Lane::Pick pick, Runner& runner, Cell& cell, Ticks now);
  void stop_searching(Worker& worker);
  void update_hint();
  bool wait_for_work(Worker& worker);
  bool sleep(Worker& worker, Time deadline);
  [[nodiscard]] bool should_leave(bool timed_out) const;
  bool leave(Worker& worker, Leaving why);
  void for_each_activation(const std::function<void(Activation&)>& visit);

  Pool& pool_;
  std::atomic<std::size_t> count_ = 0;
  std::atomic<bool> awaits_registry_ = true;
  alignas(64) std::atomic<bool> has_sleeper_to_wake_ = false;  // changes under the producer lock

  // Under the producer lock.
  alignas(64) std::vector<Worker*> sleepers_;  // the last to sleep wakes first, so that spare threads time out
  std::size_t searching_ = 0;

  // Under the control lock.
  alignas(64) std::list<Worker> workers_;
  std::vector<Activation*> callers_;
  std::size_t started_ = 0;
  std::optional<pthread_t> last_to_end_;  // each ending thread joins the one before it
};

}  // namespace poolstat::detail
