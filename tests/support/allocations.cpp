#include "support/allocations.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

constinit std::atomic<bool> is_counting = false;
constinit std::atomic<std::size_t> count = 0, first_failure = 0, failures = 0;

void* allocate(std::size_t bytes, std::size_t alignment) {
  if (is_counting) {
    if (const std::size_t number = count++; number >= first_failure && number - first_failure < failures)
      throw std::bad_alloc();
  }
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes != 0 ? bytes : 1) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

std::size_t poolstat::test::fail_allocations(std::size_t first, std::size_t length,
                                             const std::function<void()>& action) {
  count = 0;
  first_failure = first;
  failures = length;
  is_counting = true;
  action();
  is_counting = false;
  return count;
}

std::size_t poolstat::test::count_allocations(const std::function<void()>& action) {
  return fail_allocations(0, 0, action);
}

void* operator new(std::size_t bytes) { return allocate(bytes, alignof(std::max_align_t)); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return allocate(bytes, static_cast<std::size_t>(alignment));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
