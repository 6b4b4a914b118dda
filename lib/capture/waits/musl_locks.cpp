#include "capture/waits/musl_locks.hpp"

#include <algorithm>
#include <cerrno>

#include "capture/waits/mutex_owner.hpp"

namespace poolstat::capture {
namespace {

using model::Wait;
using model::WaitKind;

constexpr std::uint32_t has_waiters = 0x8000'0000;
constexpr std::uint32_t sharing_flag = 128;

struct MuslMutex {
  std::uint32_t type, word;
  std::int32_t waiters, unused;

  static constexpr std::uint32_t records_owner = 15, inherits = 8;
};

// A read-write lock and a semaphore start alike. One sets the flag if it is shared, and the other if it is not.
struct CountingLock {
  std::uint32_t word;
  std::int32_t waiters;
  std::uint32_t flag;
};

// A condition variable has a list of these, each in the frame of one waiter.
struct ConditionWaiter {
  Address previous, next;
  std::uint32_t state, word;

  static constexpr std::uint32_t waiting = 0, signalled = 1;
};

struct MuslCondition {
  Address shared, first;
  std::array<std::uint32_t, 6> others;
  Address last;
};

// The word is the state in the joined thread's descriptor, which starts with its own address and has the id just
// before.
bool decode_musl_join(const Futex& futex, const WaitSite& site, Wait& wait) {
  constexpr std::uint32_t exiting = 1, joinable = 2;
  constexpr Address nearest = 40, furthest = 72;  // It depends on the processor and the version.
  if (!futex.is_private || (futex.value != joinable && futex.value != exiting)) return false;
  CachedMemory memory(site.space.memory());
  for (Address start = futex.address - nearest; futex.address - start <= furthest; start -= sizeof(Address)) {
    if (memory.read<Address>(start) != start) continue;
    const Pid id = memory.read<Pid>(futex.address - 2 * sizeof(Pid)).value_or(0);
    wait.owner = id > 0 ? site.threads.known_as(id) : std::nullopt;
    if (!wait.owner) continue;
    wait.kind = WaitKind::join;
    return true;
  }
  return false;
}

// The pointers to ordinary data that are saved near the top of the stack.
std::vector<Address> saved_pointers(const WaitSite& site) {
  constexpr std::size_t words_searched = 128;
  std::vector<Address> words = site.space.memory().read_array<Address>(site.call.sp, words_searched);
  std::erase_if(words, [&](Address word) {
    const Mapping* mapping = site.space.mapping_at(word);
    return mapping == nullptr || !mapping->writable || mapping->shared;
  });
  return words;
}

// The threads at a barrier sleep on a record in the frame of the first to arrive, and the barrier points to that.
Address find_barrier(const Futex& futex, const WaitSite& site) {
  constexpr Address record_offset = 24, record_size = 16;
  for (const Address start : saved_pointers(site)) {
    const auto record = site.space.memory().read<Address>(start + record_offset);
    const auto head = site.space.memory().read<std::array<std::int32_t, 4>>(start);  // lock, waiters, limit, count
    if (record && futex.address - *record < record_size && head && (*head)[0] == 0 && (*head)[1] == 0 &&
        (*head)[2] > 0 && (*head)[3] == 0)
      return start;
  }
  return 0;
}

// A waiter does not say whose list it is in. But the address of that condition variable is saved somewhere nearby.
std::optional<Address> find_condition(Address waiter, const WaitSite& site) {
  constexpr std::size_t list_limit = 100'000;
  CachedMemory memory(site.space.memory());
  Address last = waiter;
  for (std::size_t steps = 0; steps < list_limit; ++steps) {
    const Address next = memory.read<ConditionWaiter>(last).value_or(ConditionWaiter{}).next;
    if (next == 0) break;
    last = next;
  }
  for (const Address word : saved_pointers(site)) {
    // The address of its inner lock may have been saved instead.
    for (const Address start : {word, word - offsetof(MuslCondition, last) + sizeof(Address)}) {
      const auto condition = memory.read<MuslCondition>(start);
      if (condition && condition->shared == 0 && condition->last == last &&
          memory.read<ConditionWaiter>(condition->first).value_or(ConditionWaiter{1}).previous == 0)
        return start;
    }
  }
  return std::nullopt;
}

bool decode_musl_condition(const Futex& futex, bool is_named, const WaitSite& site, Wait& wait) {
  constexpr std::uint64_t frames_size = 512;
  const Address start = futex.address - offsetof(ConditionWaiter, word);
  if (futex.value != 2 || start % alignof(Address) != 0 || start - site.call.sp > frames_size) return false;
  const auto waiter = site.space.memory().read<ConditionWaiter>(start);
  if (!waiter) return false;
  // Those that were notified queue for the mutex one behind the other, each still on its own word.
  if (is_named && waiter->state == ConditionWaiter::signalled) {
    wait.kind = WaitKind::mutex;
    return true;
  }
  const auto condition = waiter->state == ConditionWaiter::waiting ? find_condition(start, site) : std::nullopt;
  if (!condition) return false;
  wait.kind = WaitKind::condition;
  wait.address = *condition;
  return true;
}

std::optional<Address> musl_inheriting_word(Address address, Memory& memory) {
  const auto mutex = memory.read<MuslMutex>(address);
  const bool fits = mutex && (mutex->type & ~(MuslMutex::records_owner | sharing_flag)) == 0 &&
                    (mutex->type & MuslMutex::inherits) != 0 && mutex->waiters == 0 && mutex->unused == 0;
  return fits ? std::optional(address + offsetof(MuslMutex, word)) : std::nullopt;
}

bool decode_musl_mutex(const Futex& futex, const WaitSite& site, Wait& wait) {
  const Address start = futex.address - offsetof(MuslMutex, word);
  const auto mutex = start % alignof(Address) == 0 ? site.space.memory().read<MuslMutex>(start) : std::nullopt;
  if (!mutex || (mutex->type & ~(MuslMutex::records_owner | sharing_flag)) != 0 || mutex->unused != 0 ||
      futex.is_private == ((mutex->type & sharing_flag) != 0) ||
      futex.inherits_priority() != ((mutex->type & MuslMutex::inherits) != 0))
    return false;
  if (!futex.inherits_priority() && (mutex->waiters <= 0 || futex.value <= has_waiters || futex.value == UINT32_MAX))
    return false;
  const bool records_owner = (mutex->type & MuslMutex::records_owner) != 0;
  if (!records_owner && futex.value != (has_waiters | EBUSY)) return false;
  wait.kind = WaitKind::mutex;
  wait.address = start;
  if (records_owner) wait.owner = mutex_owner(static_cast<Pid>(mutex->word & FUTEX_TID_MASK), start, site);
  return true;
}

bool decode_counting_lock(const Futex& futex, const WaitSite& site, Wait& wait) {
  const auto lock = site.space.memory().read<CountingLock>(futex.address);
  if (!lock || futex.value < has_waiters || lock->waiters <= 0 || (lock->flag & ~sharing_flag) != 0) return false;
  if (futex.is_private == (lock->flag == sharing_flag)) {
    if (futex.value != has_waiters && futex.value != UINT32_MAX) return false;
    wait.kind = WaitKind::semaphore;
    return true;
  }
  constexpr std::uint32_t written = ~has_waiters;
  if (futex.address % alignof(Address) != 0 || futex.value == has_waiters) return false;
  wait.kind = WaitKind::rwlock;
  if ((lock->word & written) != written) wait.readers = lock->word & written;
  return true;
}

// In a FILE, the lock is followed by the character that ends a buffered line, or by EOF.
bool decode_file_lock(const Futex& futex, const WaitSite& site, Wait& wait) {
  constexpr std::uint32_t may_have_waiters = 0x4000'0000;
  const auto fields = site.space.memory().read<std::array<std::int32_t, 2>>(futex.address);
  if (!futex.is_private || (futex.value & ~FUTEX_TID_MASK) != may_have_waiters || !fields ||
      ((*fields)[1] != '\n' && (*fields)[1] != EOF))
    return false;
  wait.kind = WaitKind::stdio_lock;
  wait.owner = site.threads.lock_owner((*fields)[0] & FUTEX_TID_MASK, futex.address);
  return true;
}

}  // namespace

void decode_musl_futex(const Futex& futex, const LibcEntry& entry, const WaitSite& site, Wait& wait) {
  wait.kind = entry.kind.value_or(WaitKind::futex);
  // musl makes only these two kinds of wait, and never through syscall().
  if ((futex.operation != FUTEX_WAIT && futex.operation != FUTEX_LOCK_PI) ||
      (!site.stack.frames.empty() && site.stack.frames.front().function == "syscall"))
    return;
  if (decode_musl_mutex(futex, site, wait) || futex.inherits_priority() || decode_musl_join(futex, site, wait) ||
      decode_musl_condition(futex, entry.kind == WaitKind::condition, site, wait) ||
      decode_counting_lock(futex, site, wait) || decode_file_lock(futex, site, wait))
    return;
  if (wait.kind == WaitKind::mutex && is_parked(futex, site)) decode_refused_mutex(site, musl_inheriting_word, wait);
  if (wait.kind == WaitKind::barrier && futex.is_private) wait.address = find_barrier(futex, site);
  // The word of one of musl's inner locks counts its holder and its waiters.
  const bool is_from_musl = !site.stack.frames.empty() && site.stack.frames.front().function_offset == 0;
  if (!entry.kind && is_from_musl && futex.is_private && futex.value > has_waiters + 1) wait.kind = WaitKind::libc_lock;
}

}  // namespace poolstat::capture
