// Stores the details of a pool's tasks, without an allocation for each.
//
// Details are packed one after another into chunks, and a chunk is freed when its last detail is. So a task that
// stays queued for long keeps a whole chunk, which is why timers do not use the arena.
#pragma once

#include <cstddef>
#include <poolstat/detail/attachment.hpp>
#include <poolstat/detail/spin_lock.hpp>
#include <string_view>

namespace poolstat::detail {

class DetailArena {
 public:
  struct Chunk;

  // Large chunks suit a backlog only if its tasks leave in the order in which they came.
  explicit DetailArena(bool may_use_large_chunks) : may_use_large_chunks_(may_use_large_chunks) {}
  DetailArena(const DetailArena&) = delete;
  DetailArena& operator=(const DetailArena&) = delete;
  ~DetailArena();

  // Copies `text`, cut to the length that the record holds. Any thread may call it.
  [[nodiscard]] Attachment store(std::string_view text);

 private:
  void close_chunk() noexcept;
  void open_chunk();

  const bool may_use_large_chunks_;
  alignas(64) SpinLock lock_;  // guards the rest
  Chunk* chunk_ = nullptr;
  std::size_t capacity_ = 0, used_bytes_ = 0, entries_ = 0;
  std::size_t unread_chunks_ = 0;  // how many in a row were filled before any of their tasks had ended
};

}  // namespace poolstat::detail
