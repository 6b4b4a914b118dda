#include "record/ordering/hooks.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cstring>

namespace poolstat::test::ordering {
namespace {

constexpr Location in_a_file = Location{1} << 63U;

struct SharedMapping {
  std::uintptr_t start = 0, end = 0;
  Location location = 0;
};

struct Role {
  std::size_t thread = 0;
  std::vector<Access>* accesses = nullptr;
  MemoryModel* model = nullptr;
};

// The threads of a test take turns, so this needs no lock.
constinit std::array<SharedMapping, 32> mapping_slots{};
constinit std::span<SharedMapping> mappings(mapping_slots.data(), 0);
constinit thread_local Role role;

class ScopedRole {
 public:
  explicit ScopedRole(Role taken) { role = taken; }
  ScopedRole(const ScopedRole&) = delete;
  ScopedRole& operator=(const ScopedRole&) = delete;
  ~ScopedRole() { role = {}; }
};

bool is_acquire(int order) { return order == __ATOMIC_ACQUIRE || order >= __ATOMIC_ACQ_REL; }
bool is_release(int order) { return order >= __ATOMIC_RELEASE; }

void note(const volatile void* address, int order, Access access) {
  if (role.accesses == nullptr) return;
  access.thread = role.thread;
  access.location = location_of(address);
  access.acquires = is_acquire(order);
  access.releases = is_release(order);
  role.accesses->push_back(access);
}

template <class T>
T load(const volatile T* address, int order) {
  const T value = __atomic_load_n(address, __ATOMIC_SEQ_CST);
  note(address, order, {.loads = true});
  if (role.model == nullptr) return value;
  const Location location = location_of(address);
  return location >= in_a_file ? static_cast<T>(role.model->load(location, is_acquire(order), value)) : value;
}

template <class T>
T exchange(volatile T* address, T value, int order, bool loads) {
  const T before = __atomic_exchange_n(address, value, __ATOMIC_SEQ_CST);
  note(address, order, {.loads = loads, .stores = true, .before = before, .after = value});
  return before;
}

template <class T>
T add(volatile T* address, T amount, int order) {
  const T before = __atomic_fetch_add(address, amount, __ATOMIC_SEQ_CST);
  note(address, order, {.loads = true, .stores = true, .before = before, .after = static_cast<T>(before + amount)});
  return before;
}

// Returns the value that it found.
template <class T>
T compare_exchange(volatile T* address, T expected, T value, int order, int failure_order) {
  if (__atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    note(address, order, {.loads = true, .stores = true, .before = expected, .after = value});
  } else {
    note(address, failure_order, {.loads = true});
  }
  return expected;
}

}  // namespace

Location location_of(const volatile void* address) {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  for (const SharedMapping& mapping : mappings) {
    if (mapping.start <= number && number < mapping.end) return mapping.location + (number - mapping.start);
  }
  return number;
}

void run_as_writer(std::size_t thread, std::vector<Access>& accesses, const std::function<void()>& write) {
  const ScopedRole writer({.thread = thread, .accesses = &accesses});
  write();
}

bool run_as_reader(MemoryModel& model, const std::function<bool()>& read) {
  const ScopedRole reader({.model = &model});
  return read();
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-identifier-naming)
extern "C" {

// The linker's --wrap sends the program's calls here.
void* __real_mmap(void* wanted, std::size_t bytes, int protection, int flags, int file, off_t offset);
int __real_munmap(void* start, std::size_t bytes);

void* __wrap_mmap(void* wanted, std::size_t bytes, int protection, int flags, int file, off_t offset) {
  void* memory = __real_mmap(wanted, bytes, protection, flags, file, offset);
  struct stat status{};
  if (memory == MAP_FAILED || (flags & MAP_SHARED) == 0 || fstat(file, &status) != 0) return memory;
  const auto start = reinterpret_cast<std::uintptr_t>(memory);
  mapping_slots.at(mappings.size()) = {start, start + bytes,
                                       in_a_file | Location{status.st_ino} << 30U | static_cast<Location>(offset)};
  mappings = {mapping_slots.data(), mappings.size() + 1};
  return memory;
}

int __wrap_munmap(void* start, std::size_t bytes) {
  for (SharedMapping& mapping : mappings) {
    if (mapping.start != reinterpret_cast<std::uintptr_t>(start)) continue;
    mapping = mappings.back();
    mappings = mappings.first(mappings.size() - 1);
    break;
  }
  return __real_munmap(start, bytes);
}

#define POOLSTAT_HOOKS(bits, T)                                                                                      \
  T __tsan_atomic##bits##_load(const volatile T* at, int order) { return load(at, order); }                          \
  void __tsan_atomic##bits##_store(volatile T* at, T value, int order) { exchange(at, value, order, false); }        \
  T __tsan_atomic##bits##_exchange(volatile T* at, T value, int order) { return exchange(at, value, order, true); }  \
  T __tsan_atomic##bits##_fetch_add(volatile T* at, T amount, int order) { return add(at, amount, order); }          \
  T __tsan_atomic##bits##_fetch_sub(volatile T* at, T amount, int order) { return add<T>(at, -amount, order); }      \
  T __tsan_atomic##bits##_compare_exchange_val(volatile T* at, T expected, T value, int order, int failure) {        \
    return compare_exchange(at, expected, value, order, failure);                                                    \
  }                                                                                                                  \
  bool __tsan_atomic##bits##_compare_exchange_strong(volatile T* at, T* expected, T value, int order, int failure) { \
    const T wanted = *expected;                                                                                      \
    *expected = compare_exchange(at, wanted, value, order, failure);                                                 \
    return *expected == wanted;                                                                                      \
  }                                                                                                                  \
  bool __tsan_atomic##bits##_compare_exchange_weak(volatile T* at, T* expected, T value, int order, int failure) {   \
    return __tsan_atomic##bits##_compare_exchange_strong(at, expected, value, order, failure);                       \
  }
POOLSTAT_HOOKS(8, std::uint8_t)
POOLSTAT_HOOKS(32, std::uint32_t)
POOLSTAT_HOOKS(64, std::uint64_t)

// The compiler also reports calls and plain accesses, which the model has no use for.
#define POOLSTAT_IGNORE(bytes)                \
  void __tsan_read##bytes(void*) {}           \
  void __tsan_write##bytes(void*) {}          \
  void __tsan_unaligned_read##bytes(void*) {} \
  void __tsan_unaligned_write##bytes(void*) {}
POOLSTAT_IGNORE(1)
POOLSTAT_IGNORE(2)
POOLSTAT_IGNORE(4)
POOLSTAT_IGNORE(8)
POOLSTAT_IGNORE(16)
void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_read_range(void* /*start*/, std::size_t /*bytes*/) {}
void __tsan_write_range(void* /*start*/, std::size_t /*bytes*/) {}
void __tsan_vptr_read(void** /*pointer*/) {}
void __tsan_vptr_update(void** /*pointer*/, void* /*value*/) {}
void* __tsan_memcpy(void* to, const void* from, std::size_t bytes) { return std::memcpy(to, from, bytes); }
void* __tsan_memmove(void* to, const void* from, std::size_t bytes) { return std::memmove(to, from, bytes); }
void* __tsan_memset(void* to, int value, std::size_t bytes) { return std::memset(to, value, bytes); }

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-identifier-naming)

}  // namespace poolstat::test::ordering
