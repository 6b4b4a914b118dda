// Holds every task that a pool has accepted and not started, and updates the ledger as tasks enter and leave.
//
// A task is ready (in order of arrival or of priority), delayed, or kept: set aside at shutdown to be handed back. The
// producers' end and the workers' end of the ready queue have a lock each, so that admit() and take() never wait for
// one another. Everything else needs both locks. Locks keep capacity, eviction and order exact, and measured no slower
// than a lock-free queue.
//
// With QueueOrder::any most ready tasks are in lanes instead. "Both locks" includes the lock of every lane.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "executor/queue/fifo_queue.hpp"
#include "executor/queue/lane.hpp"
#include "executor/task/extras.hpp"
#include "record/task_recorder.hpp"

namespace poolstat::detail {

// How a task comes to the ready queue. Only the first way adds it to the ledger.
enum class Arrival { submitted, woken, has_its_turn };

class TaskQueue {
 public:
  class BothLocks {
   public:
    explicit BothLocks(TaskQueue& queue)
        : producer_(queue.producer_lock), consumer_(queue.consumer_lock), lanes_(queue.lanes_) {
      for (const std::unique_ptr<Lane>& lane : lanes_) lane->lock.lock();
    }
    BothLocks(const BothLocks&) = delete;
    BothLocks& operator=(const BothLocks&) = delete;
    ~BothLocks() {
      for (const std::unique_ptr<Lane>& lane : lanes_) lane->lock.unlock();
    }

   private:
    std::lock_guard<SpinLock> producer_, consumer_;
    std::span<const std::unique_ptr<Lane>> lanes_;
  };

  TaskQueue(Pool& pool, record::PoolWriter& record, QueueOrder order, std::size_t core_threads);

  // ---- Under the producer lock ----

  [[nodiscard]] std::size_t ready_count() const {  // only an estimate if no lock is held
    std::size_t count = shared_ready_count();
    if (order_ == QueueOrder::any) {
      for (const std::unique_ptr<Lane>& lane : lanes_) count += lane->ready_count();
    }
    return count;
  }
  [[nodiscard]] std::size_t shared_ready_count() const {  // without those in lanes
    const std::uint64_t popped = popped_;
    return pushed_ - popped;
  }
  // Reads `popped_`, which the workers write, only when its cached value makes the queue look full.
  [[nodiscard]] bool has_fewer_ready_than(std::size_t limit) {
    if (pushed_ - known_popped_ >= limit) known_popped_ = popped_;
    return pushed_ - known_popped_ < limit;
  }
  // Adds a ready task. With QueueOrder::priority the caller must hold both locks. If admit() throws, nothing has
  // changed. It cannot throw just after reserve(), if the cell has a state.
  void reserve();
  void admit(Cell& cell, Arrival arrival = Arrival::submitted) {
    if (order_ == QueueOrder::priority) return admit_by_priority(cell, arrival);
    record::Group& group = *cell.group;
    const Ticks queued_at = cell.queued_at;
    fifo_.reserve();
    if (arrival == Arrival::submitted) record_.begin_admission();
    Cell& stored = fifo_.push(cell);
    if (stored.state) track_position(stored, Place::ready);
    group.enter(queued_at);
    if (arrival == Arrival::submitted) record_.end_admission();
    if (arrival == Arrival::woken) record_.count_woken();
    publish();
  }
  // Counts a task that bypasses the queue, going straight to a thread or straight to its outcome.
  void admit_unqueued(Cell& cell);

  // ---- Under the consumer lock ----

  [[nodiscard]] bool has_ready() {
    if (known_pushed_ <= popped_) {
      known_pushed_ = pushed_;
      sanitizer_acquire(&pushed_);
    }
    return known_pushed_ > popped_;
  }
  // True if every task that has_ready() last saw has been taken.
  [[nodiscard]] bool has_caught_up() const { return known_pushed_ <= popped_; }
  // There must be a ready task, and `cell` must be empty.
  void take(Cell& cell, record::TaskRecorder& task_recorder) {
    task_recorder.take();
    if (order_ != QueueOrder::priority) {
      cell = std::move(fifo_.front());
      fifo_.pop_front(known_pushed_ - popped_);
    } else {
      cell = std::move(by_priority_.begin()->second);
      by_priority_.erase(by_priority_.begin());
    }
    if (cell.state) cell.state->place = Place::none;
    count_out_of_ready(cell);
  }
  static void take_unqueued(Cell& cell, record::TaskRecorder& task_recorder);
  void retire_unqueued(Cell& cell, Outcome outcome);

  // ---- Under a lane's lock ----

  // The cell's group must be the lane's, and the lane must have room.
  void admit_to_lane(Cell& cell, Lane& lane, Lane::Poster poster, Arrival arrival) noexcept {
    if (arrival == Arrival::submitted) lane.record->admit(false);
    if (arrival == Arrival::woken) lane.record->count_woken();
    cell.group->enter(cell.queued_at);
    Cell& stored = lane.push(cell, poster);
    if (stored.state) track_position(stored, Place::ready);
  }
  static void take_from_lane(Lane& lane, Lane::Pick pick, Cell& cell, record::TaskRecorder& task_recorder) {
    task_recorder.take(*lane.record);
    lane.pop(cell, pick);
    if (cell.state) cell.state->place = Place::none;
    cell.group->leave();
  }

  // ---- Under both locks ----

  void take_out_of_turn(Cell& stored, Cell& cell, record::TaskRecorder& task_recorder);
  void for_each_registered(const std::function<void(RegisteredTask&)>& visit);
  [[nodiscard]] static int priority_in_queue(const Cell& stored);  // for a ready task of a priority pool
  void admit_delayed(Cell& cell);
  [[nodiscard]] Time next_due() const;
  [[nodiscard]] Cell& next_delayed() { return delayed_.begin()->second; }
  void make_ready(Cell& delayed);
  void keep(Cell& cell);

  // Removes `cell`, which must be stored in this queue, and counts it with `outcome`.
  [[nodiscard]] Cell retire(Cell& cell, Outcome outcome);
  // Retires the tasks in `place` that `choose` accepts, or all if `choose` is empty. Appends them to `retired` in the
  // order in which they would have started.
  void retire_if(Place place, Outcome outcome, std::vector<Cell>& retired,
                 const std::function<bool(const Cell&)>& choose = {});
  // `visit` may retire or keep the cell that it is given.
  void for_each(Place place, const std::function<void(Cell&)>& visit);
  void close_holes();

  [[nodiscard]] Cell* least_urgent();  // null if none is ready
  void set_priorities(const std::map<std::uint64_t, int>& by_task);

  [[nodiscard]] std::size_t count_of(Place place) {
    return place == Place::ready ? ready_count() : ordered(place).size();
  }
  [[nodiscard]] bool has_work() const { return ready_count() != 0 || !delayed_.empty() || registered_count() != 0; }
  [[nodiscard]] bool has_seen_shutdown_options() const { return has_seen_shutdown_options_; }

  // ---- Under no lock ----

  // Gives the lanes their blocks in the record. Call before registering a task.
  void open_lanes() {
    if (!are_lanes_open_) open_lanes_now();
  }
  [[nodiscard]] std::span<const std::unique_ptr<Lane>> lanes() const { return lanes_; }
  // Consecutive tasks go to the same lane, so that a producer writes to few at a time.
  [[nodiscard]] Lane& lane_for(std::uint64_t task_id) const { return *lanes_[task_id / 64 % lanes_.size()]; }
  // Lanes cannot keep an exact capacity, and leave options that concern the queue to the shared one.
  [[nodiscard]] bool lanes_may_hold(const Extras* extras) const {
    return order_ == QueueOrder::any && is_unbounded_ &&
           (extras == nullptr || !(extras->skips_drain() || extras->queue_limit || extras->timing));
  }
  void set_capacity(std::size_t capacity) { is_unbounded_ = capacity == unbounded; }
  [[nodiscard]] std::size_t registered_count() const;
  [[nodiscard]] std::uint64_t arrivals() const { return pushed_; }
  [[nodiscard]] QueueOrder order() const { return order_; }
  [[nodiscard]] FifoQueue& memory() { return fifo_; }

 private:
  using Key = std::pair<std::int64_t, std::uint64_t>;  // rank, then order of arrival
  struct OrderedCell : Cell {
    Key key;
  };
  using Ordered = std::map<Key, OrderedCell>;

  // Release: pairs with the load in has_ready, and hands the cell over.
  void publish() {
    sanitizer_release(&pushed_);
    pushed_.store(pushed_ + 1, std::memory_order_release);
  }
  void count_out_of_ready(const Cell& cell) {
    cell.group->leave();
    popped_.store(popped_ + 1, std::memory_order_release);  // pairs with the producers' loads, which only count
  }
  void open_lanes_now();
  void admit_by_priority(Cell& cell, Arrival arrival);
  void track_position(Cell& stored, Place place);
  Ordered& ordered(Place place);
  Ordered::node_type make_node();
  Cell& store(Ordered::node_type node, Cell& cell, Place place, std::int64_t rank);
  Cell extract(Cell& cell);
  void record_delayed(record::Group& group, std::uint64_t count);

  Pool& pool_;
  record::PoolWriter& record_;
  const QueueOrder order_;
  std::vector<std::unique_ptr<Lane>> lanes_;  // never changes
  std::atomic<bool> are_lanes_open_ = false, is_unbounded_ = true;
  FifoQueue fifo_;

 public:
  alignas(64) SpinLock producer_lock;

 private:
  std::uint64_t known_popped_ = 0;
  bool has_seen_shutdown_options_ = false;
  alignas(64) std::atomic<std::uint64_t> pushed_ = 0;

 public:
  alignas(64) SpinLock consumer_lock;

 private:
  std::uint64_t known_pushed_ = 0;
  alignas(64) std::atomic<std::uint64_t> popped_ = 0;

  alignas(64) Ordered by_priority_, delayed_, kept_;
  std::multiset<std::pair<const record::Group*, Time>> due_by_group_;
  std::uint64_t next_sequence_ = 0;
  Ordered::node_type spare_node_;
};

}  // namespace poolstat::detail
