// Cells in order of arrival, which can be taken from either end. Not thread-safe.
#pragma once

#include <bit>
#include <functional>
#include <poolstat/detail/cell.hpp>
#include <vector>

namespace poolstat::detail {

// A moved-from cell is a hole, and is skipped. The owner must call note_hole() for each one that it makes.
class CellRing {
 public:
  [[nodiscard]] bool empty() const { return size_ == 0; }

  // Call reserve(), which may throw, before each push(), which cannot.
  void reserve() {
    if (tail_ - head_ == mask_ + 1) relocate();
  }
  Cell& push(Cell& cell) noexcept {
    ++size_;
    return at(tail_++) = std::move(cell);
  }

  // The ring must not be empty.
  [[nodiscard]] Cell& newest() {
    while (!at(tail_ - 1).callable) --tail_;
    return at(tail_ - 1);
  }
  void pop_newest(Cell& cell) {
    cell = std::move(newest());
    --tail_;
    --size_;
  }
  [[nodiscard]] Cell& oldest() {
    while (!at(head_).callable) ++head_;
    return at(head_);
  }
  void pop_oldest(Cell& cell) {
    cell = std::move(oldest());
    ++head_;
    --size_;
  }

  [[nodiscard]] bool holds(const Cell& cell) const {
    return !std::less()(&cell, cells_.data()) && std::less()(&cell, cells_.data() + cells_.size());
  }
  void note_hole() { --size_; }
  void for_each(const std::function<void(Cell&)>& visit) {
    for (std::size_t i = head_; i != tail_; ++i) {
      if (at(i).callable) visit(at(i));
    }
  }

  [[nodiscard]] bool is_large() const { return cells_.size() > kept_capacity; }
  // Gives up the memory of a ring that has grown large and is empty again, for the caller to free under no lock.
  [[nodiscard]] std::vector<Cell> trim() {
    if (size_ != 0 || !is_large()) return {};
    head_ = tail_ = 0;
    mask_ = ~std::size_t{0};
    return std::exchange(cells_, {});
  }

 private:
  static constexpr std::size_t first_capacity = 32, kept_capacity = 2048;

  Cell& at(std::size_t position) { return cells_[position & mask_]; }

  // Moves the cells to a ring that they fill at most half of, and tells each cell's state where it now is.
  [[gnu::noinline]] void relocate() {
    std::vector<Cell> cells(std::max(first_capacity, std::bit_ceil(2 * size_)));
    std::size_t count = 0;
    for (; head_ != tail_; ++head_) {
      if (!at(head_).callable) continue;
      Cell& moved = cells[count++] = std::move(at(head_));
      if (moved.state) moved.state->queued_cell = &moved;
    }
    cells_ = std::move(cells);
    mask_ = cells_.size() - 1;
    head_ = 0;
    tail_ = count;
  }

  std::vector<Cell> cells_;
  std::size_t mask_ = ~std::size_t{0};  // the capacity, less one
  std::size_t head_ = 0, tail_ = 0, size_ = 0;
};

}  // namespace poolstat::detail
