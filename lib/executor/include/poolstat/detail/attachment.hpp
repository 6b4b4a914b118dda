#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

namespace poolstat::detail {

struct Context;

// A task's detail, as a DetailArena has stored it. The text follows the entry in memory.
struct DetailEntry {
  std::uint16_t offset;  // from the start of the chunk that holds the entry
  std::uint16_t length;
  [[nodiscard]] std::string_view text() const { return {reinterpret_cast<const char*>(this + 1), length}; }
};

// Owns a task's detail, or one reference to a context, or nothing. The two share one pointer to keep a queued task
// small, and a task that has both keeps its detail in its Extras. It may outlive the arena.
class Attachment {
 public:
  Attachment() = default;
  explicit Attachment(DetailEntry* entry) noexcept : address_(reinterpret_cast<std::byte*>(entry)) {}
  explicit Attachment(Context* context) noexcept
      : address_(context != nullptr ? reinterpret_cast<std::byte*>(context) + context_tag : nullptr) {}
  Attachment(Attachment&& other) noexcept : address_(std::exchange(other.address_, nullptr)) {}
  Attachment& operator=(Attachment&& other) noexcept {
    reset();
    address_ = std::exchange(other.address_, nullptr);
    return *this;
  }
  ~Attachment() { reset(); }

  explicit operator bool() const { return address_ != nullptr; }
  [[nodiscard]] const DetailEntry* detail() const {
    return is_context() ? nullptr : reinterpret_cast<DetailEntry*>(address_);
  }
  [[nodiscard]] Context* context() const {
    return is_context() ? reinterpret_cast<Context*>(address_ - context_tag) : nullptr;
  }
  // Gives the reference to the context, if there is one, to the caller.
  [[nodiscard]] Context* release_context() noexcept {
    Context* released = context();
    if (released != nullptr) address_ = nullptr;
    return released;
  }
  void reset() noexcept {
    if (address_ != nullptr) is_context() ? drop_context() : drop_detail();
  }

 private:
  static constexpr std::uintptr_t context_tag = 1;  // both kinds are at even addresses
  [[nodiscard]] bool is_context() const { return (reinterpret_cast<std::uintptr_t>(address_) & context_tag) != 0; }
  void drop_detail() noexcept;
  void drop_context() noexcept;

  std::byte* address_ = nullptr;
};

}  // namespace poolstat::detail
