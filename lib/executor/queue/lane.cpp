#include "executor/queue/lane.hpp"

#include <numeric>

#include "executor/pool.hpp"

namespace poolstat::detail {

Lane& Registration::lane() const { return chunk().lane; }
Pool& Registration::pool() const { return lane().pool; }
record::SuspendedSlot& Registration::slot() const { return chunk().block->slots[index()]; }

RegistryChunk::RegistryChunk(Lane& owner, record::Lease<record::SuspendedBlock> lease)
    : lane(owner), block(std::move(lease)) {
  std::iota(free_indices.rbegin(), free_indices.rend(), 0);
}

bool Lane::is_large() {
  const std::lock_guard held(lock);
  return own_.is_large() || from_others_.is_large();
}

void Lane::trim() {
  std::array<std::vector<Cell>, 2> spent;  // freed after the lock is released
  const std::lock_guard held(lock);
  spent = {own_.trim(), from_others_.trim()};
}

Registration Lane::add(RegisteredTask& task) {
  if (first_with_room_ == nullptr) {
    first_with_room_ =
        chunks_.emplace_back(std::make_unique<RegistryChunk>(*this, pool.record->lease_suspended_block())).get();
  }
  RegistryChunk& chunk = *first_with_room_;
  const std::size_t index = chunk.free_indices[--chunk.free_count];
  if (chunk.free_count == 0) first_with_room_ = chunk.next_with_room;
  chunk.tasks[index] = StateRef(task);
  set_registered_count(registered_ + 1);
  return {chunk, index};
}

StateRef Lane::remove(Registration registration) noexcept {
  record::hide_suspended(registration.slot());
  RegistryChunk& chunk = registration.chunk();
  if (chunk.free_count == 0) chunk.next_with_room = std::exchange(first_with_room_, &chunk);
  chunk.free_indices[chunk.free_count++] = static_cast<std::uint8_t>(registration.index());
  set_registered_count(registered_ - 1);
  return std::move(chunk.tasks[registration.index()]);
}

void Lane::for_each_registered(const std::function<void(RegisteredTask&)>& visit) {
  for (const std::unique_ptr<RegistryChunk>& chunk : chunks_) {
    for (const StateRef& task : chunk->tasks) {
      if (task) visit(static_cast<RegisteredTask&>(*task));
    }
  }
}

}  // namespace poolstat::detail
