#include "executor/timer/sleeping_coroutines.hpp"

#include "record/had_memory_for.hpp"

namespace poolstat::detail {

bool SleepingCoroutines::add(SleepSuspension& sleep) noexcept {
  const std::lock_guard lock(mutex_);
  bool is_added = false;
  record::had_memory_for([&] {
    if (!heap_) heap_.emplace();
    if (!alarm_.set(sleep.due_)) return;
    heap_->push_back(nullptr);
    move_into_order(sleep, heap_->size() - 1);
    is_added = true;
  });
  return is_added;
}

bool SleepingCoroutines::remove(SleepSuspension& sleep) {
  const std::lock_guard lock(mutex_);
  if (sleep.heap_index_ >= heap_->size() || (*heap_)[sleep.heap_index_] != &sleep) return false;
  erase(sleep.heap_index_);
  return true;
}

void SleepingCoroutines::wake_due() {
  std::unique_lock lock(mutex_);
  for (const Time now = record::monotonic_now(); !heap_->empty() && heap_->front()->due_ <= now; lock.lock()) {
    CoroutineTask& task = *heap_->front()->task_;
    erase(0);
    lock.unlock();
    task.wake();
  }
  alarm_.clear();
  if (!heap_->empty()) alarm_.set(heap_->front()->due_);
}

void SleepingCoroutines::erase(std::size_t index) {
  SleepSuspension& last = *heap_->back();
  heap_->pop_back();
  if (index != heap_->size()) move_into_order(last, index);
}

// Moves the hole up or down until `sleep` belongs in it.
void SleepingCoroutines::move_into_order(SleepSuspension& sleep, std::size_t hole) {
  std::deque<SleepSuspension*>& heap = *heap_;
  const auto fill_from = [&](std::size_t index) {
    heap[hole] = heap[index];
    heap[hole]->heap_index_ = hole;
    hole = index;
  };
  while (hole != 0 && sleep.due_ < heap[(hole - 1) / 2]->due_) fill_from((hole - 1) / 2);
  for (std::size_t child = 2 * hole + 1; child < heap.size(); child = 2 * hole + 1) {
    if (child + 1 < heap.size() && heap[child + 1]->due_ < heap[child]->due_) ++child;
    if (sleep.due_ <= heap[child]->due_) break;
    fill_from(child);
  }
  heap[hole] = &sleep;
  sleep.heap_index_ = hole;
}

}  // namespace poolstat::detail
