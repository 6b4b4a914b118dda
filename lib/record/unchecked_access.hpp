// Keeps ThreadSanitizer from checking accesses whose ordering it cannot see.
//
// In a program that is built with the sanitizer while this library is not, the sanitizer still intercepts the library's
// calls to malloc, free and memcpy. It does not see the atomics that order those calls, such as a reference count.
#pragma once

#include <memory>
#include <utility>

namespace poolstat::record {

// These are null unless the program has the sanitizer.
[[gnu::weak]] void tsan_ignore_begin(const char* file, int line) noexcept __asm__("AnnotateIgnoreWritesBegin");
[[gnu::weak]] void tsan_ignore_end(const char* file, int line) noexcept __asm__("AnnotateIgnoreWritesEnd");

// While it lives, the sanitizer checks none of the calling thread's reads and writes.
class UncheckedAccess {
 public:
  UncheckedAccess() {
    if (tsan_ignore_begin != nullptr) tsan_ignore_begin(__builtin_FILE(), __LINE__);
  }
  UncheckedAccess(const UncheckedAccess&) = delete;
  UncheckedAccess& operator=(const UncheckedAccess&) = delete;
  ~UncheckedAccess() {
    if (tsan_ignore_end != nullptr) tsan_ignore_end(__builtin_FILE(), __LINE__);
  }
};

template <class T>
struct UncheckedAllocator {
  using value_type = T;

  UncheckedAllocator() = default;
  template <class Other>
  UncheckedAllocator(const UncheckedAllocator<Other>& /*other*/) noexcept {}

  T* allocate(std::size_t count) { return std::allocator<T>().allocate(count); }
  void deallocate(T* memory, std::size_t count) noexcept {
    const UncheckedAccess unchecked;
    std::allocator<T>().deallocate(memory, count);
  }
  template <class Object>
  void destroy(Object* object) noexcept {
    const UncheckedAccess unchecked;
    std::destroy_at(object);
  }
  bool operator==(const UncheckedAllocator&) const = default;
};

// As std::make_shared, for an object whose last owner may be on any thread. Its destruction is not checked.
template <class T, class... Arguments>
[[nodiscard]] std::shared_ptr<T> make_shared_unchecked(Arguments&&... arguments) {
  return std::allocate_shared<T>(UncheckedAllocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace poolstat::record
