#include "support/allocations.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {
constinit std::atomic<bool> is_counting = false;
constinit std::atomic<std::size_t> count = 0;
}  // namespace

std::size_t poolstat::test::count_allocations(const std::function<void()>& action) {
  count = 0;
  is_counting = true;
  action();
  is_counting = false;
  return count;
}

void* operator new(std::size_t bytes) {
  if (is_counting) ++count;
  void* memory = std::malloc(bytes != 0 ? bytes : 1);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
