#include "executor/queue/fifo_queue.hpp"

#include <sys/mman.h>

#include <mutex>

namespace poolstat::detail {

class FifoQueue::Segment {
 public:
  static constexpr std::size_t bytes = std::size_t{64} << 10U;

  // The first segment of a queue is touched only as far as it is used. Later ones will be filled, and faulting all
  // their pages in at once is cheaper.
  static Segment* map(bool populate) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (populate ? MAP_POPULATE : 0);
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    return ::new (memory) Segment;
  }

  Cell* begin() { return reinterpret_cast<Cell*>(reinterpret_cast<std::byte*>(this) + header_bytes); }
  Cell* end() { return begin() + capacity; }

  Segment* next = nullptr;

 private:
  static constexpr std::size_t header_bytes = 64;
  static constexpr std::size_t capacity = (bytes - header_bytes) / sizeof(Cell);
};

FifoQueue::TrimmedSegments::~TrimmedSegments() {
  while (first_ != nullptr) munmap(std::exchange(first_, first_->next), Segment::bytes);
}

FifoQueue::~FifoQueue() {
  const TrimmedSegments chain(head_segment_ != nullptr ? head_segment_ : first_segment_);
  const TrimmedSegments spares(spares_);
}

[[gnu::noinline]] void FifoQueue::extend() {
  Segment* segment = nullptr;
  if (const std::lock_guard lock(spare_lock_); spares_ != nullptr) {
    segment = std::exchange(spares_, spares_->next);
    segment->next = nullptr;
    --spare_count_;
  }
  if (segment == nullptr) segment = Segment::map(tail_segment_ != nullptr);
  (tail_segment_ != nullptr ? tail_segment_->next : first_segment_) = segment;
  tail_segment_ = segment;
  tail_ = segment->begin();
  tail_end_ = segment->end();
}

[[gnu::noinline]] void FifoQueue::advance() {
  Segment* spent = head_segment_;
  head_segment_ = spent != nullptr ? spent->next : first_segment_;
  head_ = head_segment_->begin();
  head_end_ = head_segment_->end();
  if (spent != nullptr) add_spare(spent);
}

void FifoQueue::add_spare(Segment* segment) {
  const std::lock_guard lock(spare_lock_);
  segment->next = std::exchange(spares_, segment);
  ++spare_count_;
}

[[gnu::noinline]] FifoQueue::TrimmedSegments FifoQueue::trim(std::size_t keep) {
  const std::lock_guard lock(spare_lock_);
  if (spare_count_ <= keep) return TrimmedSegments(nullptr);
  Segment** link = &spares_;
  for (std::size_t kept = 0; kept < keep; ++kept) link = &(*link)->next;
  spare_count_ = keep;
  return TrimmedSegments(std::exchange(*link, nullptr));
}

void FifoQueue::for_each(const std::function<void(Cell&)>& visit) {
  if (tail_segment_ == nullptr) return;
  if (head_segment_ == nullptr) advance();
  for (Segment* segment = head_segment_; segment != nullptr; segment = segment->next) {
    Cell* end = segment == tail_segment_ ? tail_ : segment->end();
    for (Cell* cell = segment == head_segment_ ? head_ : segment->begin(); cell != end; ++cell) {
      if (cell->callable) visit(*cell);
    }
  }
}

void FifoQueue::compact() noexcept {
  if (tail_segment_ == nullptr) return;
  if (head_segment_ == nullptr) advance();
  struct {
    Segment* segment;
    Cell* cell;
  } to{head_segment_, head_};
  for_each([&to](Cell& cell) {
    if (to.cell == to.segment->end()) to = {to.segment->next, to.segment->next->begin()};
    if (to.cell != &cell) *to.cell = std::move(cell);
    if (to.cell->state) to.cell->state->queued_cell = to.cell;
    ++to.cell;
  });
  for (Segment* spent = std::exchange(to.segment->next, nullptr); spent != nullptr;) {
    add_spare(std::exchange(spent, spent->next));
  }
  tail_segment_ = to.segment;
  tail_ = to.cell;
  tail_end_ = to.segment->end();
  holes_ = 0;
}

}  // namespace poolstat::detail
