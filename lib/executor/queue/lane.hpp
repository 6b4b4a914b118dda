// A share of a pool's tasks and counts, with a lock of its own.
//
// A pool with QueueOrder::any has a lane for each core thread. A worker runs the tasks of its own lane, and takes from
// the others only when that is empty, so workers that have work share no cache line. Every other pool has one lane,
// and uses only its registry.
//
// The registry lists what the pool must wait for although it is in no ready queue and may be on no thread: waiting
// continuations, coroutines from their first suspension, the later tasks of serial queues, and asio's outstanding work.
#pragma once

#include <atomic>
#include <deque>
#include <poolstat/detail/suspended_task.hpp>

#include "executor/queue/cell_ring.hpp"
#include "record/pool_writer.hpp"

namespace poolstat::detail {

struct alignas(Registration::chunk_alignment) RegistryChunk {
  static constexpr std::size_t size = record::SuspendedBlock::size;
  static_assert(size <= Registration::chunk_alignment);

  RegistryChunk(Lane& owner, record::Lease<record::SuspendedBlock> lease);

  Lane& lane;
  record::Lease<record::SuspendedBlock> block;
  RegistryChunk* next_with_room = nullptr;
  std::uint8_t free_count = size;
  std::array<std::uint8_t, size> free_indices{};
  std::array<StateRef, size> tasks;
};

// Every call needs `lock`, unless it says otherwise.
class alignas(64) Lane {
 public:
  enum class Poster { owner, other };

  Lane(Pool& owner, std::size_t position) : pool(owner), rank(position) {}

  // ---- Ready tasks ----

  // The load pairs with the store in push(). It needs no lock.
  [[nodiscard]] std::size_t ready_count() const { return ready_; }
  void reserve(Poster poster) { ring_of(poster).reserve(); }
  // A worker lists itself as asleep and then looks at each lane; a poster pushes and then looks for a sleeper. Both
  // orders must hold, so the store that ends the lane's emptiness is sequentially consistent.
  Cell& push(Cell& cell, Poster poster) noexcept {
    Cell& stored = ring_of(poster).push(cell);
    if (const std::size_t before = ready_; before == 0) {
      ready_ = 1;
    } else {
      set_ready_count(before + 1);
    }
    return stored;
  }

  // The owner's newest task is the one most likely to be in its cache, and the oldest is likely to lead to most work.
  enum class Pick { own_newest, own_oldest, from_others, to_steal };
  // Takes the task that `pick` names, or if there is none, one of the other kind. The lane must have a ready task.
  void pop(Cell& cell, Pick pick) {
    if (own_.empty() || ((pick == Pick::from_others || pick == Pick::to_steal) && !from_others_.empty())) {
      from_others_.pop_oldest(cell);
    } else if (pick == Pick::own_newest || pick == Pick::from_others) {
      own_.pop_newest(cell);
    } else {
      own_.pop_oldest(cell);
    }
    set_ready_count(ready_ - 1);
  }
  [[nodiscard]] Cell* own_newest() { return own_.empty() ? nullptr : &own_.newest(); }
  [[nodiscard]] Cell* own_oldest() { return own_.empty() ? nullptr : &own_.oldest(); }
  void note_hole(const Cell& moved_from) {
    (own_.holds(moved_from) ? own_ : from_others_).note_hole();
    set_ready_count(ready_ - 1);
  }
  void for_each_ready(const std::function<void(Cell&)>& visit) {
    from_others_.for_each(visit);
    own_.for_each(visit);
  }
  // These two take the lock themselves.
  [[nodiscard]] bool is_large();
  void trim();

  // ---- The registry ----

  [[nodiscard]] std::size_t registered_count() const { return registered_; }  // needs no lock
  [[nodiscard]] Registration add(RegisteredTask& task);                       // may throw std::bad_alloc
  [[nodiscard]] StateRef remove(Registration registration) noexcept;          // returns the registry's reference
  // `visit` may remove the task that it is given.
  void for_each_registered(const std::function<void(RegisteredTask&)>& visit);

  Pool& pool;
  const std::size_t rank;                // the locks of several lanes are taken in this order
  record::LaneWriter* record = nullptr;  // set by TaskQueue::open_lanes()
  SpinLock lock;
  std::size_t owners = 0;  // the workers whose lane this is; under the pool's control lock

 private:
  CellRing& ring_of(Poster poster) { return poster == Poster::owner ? own_ : from_others_; }
  // Relaxed: without the lock, only a change from 0 matters to a reader, and push() orders that.
  void set_ready_count(std::size_t count) { ready_.store(count, std::memory_order_relaxed); }
  void set_registered_count(std::size_t count) {
    registered_.store(count, std::memory_order_release);  // pairs with the load in registered_count
  }

  std::atomic<std::size_t> ready_ = 0, registered_ = 0;
  CellRing own_, from_others_;
  std::vector<std::unique_ptr<RegistryChunk>> chunks_;
  RegistryChunk* first_with_room_ = nullptr;
};

}  // namespace poolstat::detail
