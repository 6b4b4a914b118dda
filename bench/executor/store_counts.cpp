// Stands in for ThreadSanitizer's runtime. The compiler calls these functions before each access to memory, and in
// place of each atomic operation. Locking a mutex counts as a store to it. Stores inside malloc are not seen.
#include "store_counts.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <shared_mutex>
#include <unordered_map>

namespace poolstat::bench {
namespace {

// Templates that are instantiated here and in instrumented code might be linked in their instrumented form. These are
// all of local types, and the locks are of a kind that the library does not use.
struct Line {
  std::uintptr_t number;
  bool operator==(const Line&) const = default;
};
struct HashOfLine {
  std::size_t operator()(Line line) const { return line.number; }
};
struct ThreadCounts {
  std::shared_mutex mutex;
  std::unordered_map<Line, std::uint64_t, HashOfLine> stores;
};

bool is_counting = false;
std::shared_mutex threads_mutex;
std::list<ThreadCounts> threads;
constinit thread_local ThreadCounts* own_counts = nullptr;
constinit thread_local bool is_inside = false;

void count_store(const volatile void* address) {
  if (is_inside || !__atomic_load_n(&is_counting, __ATOMIC_SEQ_CST)) return;
  is_inside = true;
  if (own_counts == nullptr) {
    const std::lock_guard lock(threads_mutex);
    own_counts = &threads.emplace_back();
  }
  {
    const std::lock_guard lock(own_counts->mutex);
    ++own_counts->stores[{reinterpret_cast<std::uintptr_t>(address) / 64}];
  }
  is_inside = false;
}

}  // namespace

void begin_counting_stores() { __atomic_store_n(&is_counting, true, __ATOMIC_SEQ_CST); }

SharedLine end_counting_stores() {
  __atomic_store_n(&is_counting, false, __ATOMIC_SEQ_CST);
  struct Sum {
    SharedLine line;
    std::uint64_t most = 0;
  };
  std::unordered_map<Line, Sum, HashOfLine> sums;
  const std::lock_guard lock(threads_mutex);
  for (ThreadCounts& thread : threads) {
    const std::lock_guard thread_lock(thread.mutex);
    for (const auto& [line, stores] : thread.stores) {
      Sum& sum = sums[line];
      ++sum.line.writers;
      sum.line.stores += std::min(stores, sum.most);
      sum.most = std::max(stores, sum.most);
    }
    thread.stores.clear();
  }
  SharedLine worst;
  for (const auto& [line, sum] : sums) worst = sum.line.stores > worst.stores ? sum.line : worst;
  return worst;
}

}  // namespace poolstat::bench

using poolstat::bench::count_store;

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): the compiler and the linker choose the names
#define PLAIN_ACCESSES(bytes)                   \
  void __tsan_read##bytes(void* /*address*/) {} \
  void __tsan_write##bytes(void* address) { count_store(address); }

#define ATOMIC_UPDATE(bits, name, builtin)                                                                             \
  std::uint##bits##_t __tsan_atomic##bits##_##name(volatile std::uint##bits##_t* at, std::uint##bits##_t value, int) { \
    count_store(at);                                                                                                   \
    return builtin(at, value, __ATOMIC_SEQ_CST);                                                                       \
  }

#define ATOMIC_COMPARISON(bits, name)                                                                   \
  bool __tsan_atomic##bits##_##name(volatile std::uint##bits##_t* at, std::uint##bits##_t* expected,    \
                                    std::uint##bits##_t value, int, int) {                              \
    count_store(at);                                                                                    \
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
  }

#define ATOMIC_ACCESSES(bits)                                                                          \
  std::uint##bits##_t __tsan_atomic##bits##_load(const volatile std::uint##bits##_t* at, int) {        \
    return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                                      \
  }                                                                                                    \
  void __tsan_atomic##bits##_store(volatile std::uint##bits##_t* at, std::uint##bits##_t value, int) { \
    count_store(at);                                                                                   \
    __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                                     \
  }                                                                                                    \
  ATOMIC_UPDATE(bits, exchange, __atomic_exchange_n)                                                   \
  ATOMIC_UPDATE(bits, fetch_add, __atomic_fetch_add)                                                   \
  ATOMIC_UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                                   \
  ATOMIC_UPDATE(bits, fetch_or, __atomic_fetch_or)                                                     \
  ATOMIC_COMPARISON(bits, compare_exchange_strong)                                                     \
  ATOMIC_COMPARISON(bits, compare_exchange_weak)

extern "C" {
PLAIN_ACCESSES(1)
PLAIN_ACCESSES(2)
PLAIN_ACCESSES(4)
PLAIN_ACCESSES(8)
PLAIN_ACCESSES(16)
ATOMIC_ACCESSES(8)
ATOMIC_ACCESSES(32)
ATOMIC_ACCESSES(64)
void __tsan_init() {}
void __tsan_read_range(void* /*address*/, long /*bytes*/) {}
void __tsan_write_range(void* address, long bytes) {
  for (long offset = 0; offset < bytes; offset += 64) count_store(static_cast<char*>(address) + offset);
}
void __tsan_vptr_update(void* address, void* /*value*/) { count_store(address); }
void __tsan_atomic_thread_fence(int /*order*/) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  count_store(mutex);
  return __real_pthread_mutex_lock(mutex);
}
}
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
