#include "executor/task/detail_arena.hpp"

#include <sys/mman.h>

#include <cstring>
#include <mutex>

#include "executor/os/instructions.hpp"
#include "record/layout.hpp"
#include "record/unchecked_access.hpp"

namespace poolstat::detail {

constexpr std::size_t unread_chunks_in_backlog = 4;
constexpr std::size_t lookahead_bytes = 512;  // several entries of any length

// The entries follow the Chunk in memory.
struct DetailArena::Chunk {
  static constexpr std::size_t small_bytes = std::size_t{4} << 10U;
  static constexpr std::size_t large_bytes = std::size_t{64} << 10U;
  static constexpr std::size_t header_bytes = 64;  // keeps the workers' writes to `references` away from the texts

  // A backlog needs fresh memory, and faulting a large chunk's pages in at once is much cheaper than one at a time.
  static Chunk* make(std::size_t bytes) {
    if (bytes == small_bytes) return ::new (::operator new(bytes)) Chunk{bytes};
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    return ::new (memory) Chunk{bytes};
  }

  void release(std::size_t count) noexcept {
    if (references.fetch_sub(count) != count) return;
    const record::UncheckedAccess unchecked;
    if (bytes == small_bytes) return ::operator delete(this);
    munmap(this, bytes);
  }

  const std::size_t bytes;
  // Starts higher than the number of entries can be, so that storing an entry need not change it. The arena gives up
  // the excess when it closes the chunk.
  std::atomic<std::size_t> references = bytes;
};

DetailArena::~DetailArena() { close_chunk(); }

void DetailArena::close_chunk() noexcept {
  if (Chunk* chunk = std::exchange(chunk_, nullptr)) chunk->release(chunk->bytes - entries_);
}

[[gnu::noinline]] void DetailArena::open_chunk() {
  const bool is_unread = chunk_ != nullptr && chunk_->references == chunk_->bytes;
  unread_chunks_ = is_unread ? unread_chunks_ + 1 : 0;
  close_chunk();
  const bool is_large = may_use_large_chunks_ && unread_chunks_ >= unread_chunks_in_backlog;
  capacity_ = 0;
  chunk_ = Chunk::make(is_large ? Chunk::large_bytes : Chunk::small_bytes);
  capacity_ = chunk_->bytes;
  used_bytes_ = Chunk::header_bytes;
  entries_ = 0;
}

Attachment DetailArena::store(std::string_view text) {
  using Entry = DetailEntry;
  text = record::cut(text, record::max_text_bytes);
  const std::size_t bytes = sizeof(Entry) + text.size() + text.size() % alignof(Entry);

  std::unique_lock lock(lock_);
  if (used_bytes_ + bytes > capacity_) open_chunk();
  const std::size_t offset = std::exchange(used_bytes_, used_bytes_ + bytes);
  ++entries_;
  std::byte* place = reinterpret_cast<std::byte*>(chunk_) + offset;
  const std::size_t chunk_bytes = capacity_;
  lock.unlock();

  if (offset + lookahead_bytes < chunk_bytes) prefetch_cache_line(place + lookahead_bytes);
  std::memcpy(place + sizeof(Entry), text.data(), text.size());
  return Attachment(::new (place) Entry{static_cast<std::uint16_t>(offset), static_cast<std::uint16_t>(text.size())});
}

[[gnu::noinline]] void Attachment::drop_detail() noexcept {
  const DetailEntry* entry = detail();
  std::byte* place = std::exchange(address_, nullptr);
  auto* chunk = reinterpret_cast<DetailArena::Chunk*>(place - entry->offset);
  // In a backlog the next tasks' details were written long ago, and have left the cache.
  if (chunk->bytes == DetailArena::Chunk::large_bytes && entry->offset + 2 * lookahead_bytes < chunk->bytes) {
    __builtin_prefetch(place + lookahead_bytes);
    __builtin_prefetch(place + lookahead_bytes + 64);
  }
  chunk->release(1);
}

}  // namespace poolstat::detail
