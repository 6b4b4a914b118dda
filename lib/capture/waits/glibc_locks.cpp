#include "capture/waits/glibc_locks.hpp"

#include <bit>

#include "capture/arch/processor.hpp"
#include "capture/waits/mutex_owner.hpp"
#include "model/format.hpp"

namespace poolstat::capture {
namespace {

using model::Wait;
using model::WaitKind;

constexpr std::uint32_t contended = 2;  // the word of a plain lock that has waiters

// These layouts are part of glibc's ABI.
struct Mutex {
  std::uint32_t word, count;
  Pid owner;
  std::uint32_t users, kind, spins;
  Address previous, next;  // in the owner's robust list

  static constexpr std::uint32_t robust = 16, inherit = 32, protect = 64, shared = 128;
  static constexpr std::uint32_t known_kinds = 3 | robust | inherit | protect | shared | 256 | 512;  // with elision
};

struct StdioLock {
  std::uint32_t word;
  std::int32_t count;
  Address owner;  // a pthread_t
};

// From glibc 2.25.
struct Rwlock {
  std::uint32_t state, writers, phase_word, writer_word;
  std::array<std::uint32_t, 2> padding;
  Pid writer;

  static constexpr std::uint32_t write_phase = 1, write_locked = 2, reader_shift = 3;
};

// Before that. It counts its waiters where the new one has padding.
struct OldRwlock {
  std::uint32_t lock, readers, reader_word, writer_word, readers_waiting, writers_waiting;
  Pid writer;
};

// Before glibc 2.25. Later ones have their futex words further on.
struct OldCondition {
  std::uint32_t lock, word;
  std::uint64_t waits_begun, waits_signalled, waits_ended;
  Address mutex;
  std::uint32_t waiters, broadcasts;
};

// The id in a mutex whose every field is as a held mutex has it.
std::optional<Pid> mutex_holder(const Futex& futex, Memory& memory) {
  const auto mutex = memory.read<Mutex>(futex.address);
  if (!mutex || (mutex->kind & ~Mutex::known_kinds) != 0 || mutex->users == 0) return std::nullopt;
  if (futex.inherits_priority() != ((mutex->kind & Mutex::inherit) != 0)) return std::nullopt;
  if ((mutex->kind & (Mutex::robust | Mutex::inherit)) != 0) return static_cast<Pid>(mutex->word & FUTEX_TID_MASK);
  const bool is_private = (mutex->kind & Mutex::shared) == 0;
  if ((mutex->word & 3) == 0 || mutex->previous != 0 || mutex->next != 0 || is_private != futex.is_private)
    return std::nullopt;
  return mutex->owner;
}

std::optional<Address> inheriting_word(Address address, Memory& memory) {
  const auto mutex = memory.read<Mutex>(address);
  const bool is_held = mutex && (mutex->kind & ~Mutex::known_kinds) == 0 && (mutex->kind & Mutex::inherit) != 0 &&
                       mutex->users != 0 && mutex->owner == static_cast<Pid>(mutex->word & FUTEX_TID_MASK);
  return is_held ? std::optional(address) : std::nullopt;
}

bool is_in_loader(Address address, AddressSpace& space) {
  const Module* module = space.module_at(address);
  return module != nullptr && model::base_name(module->path()).starts_with("ld-");
}

void decode_mutex(const Futex& futex, const WaitSite& site, Wait& wait) {
  if (is_in_loader(futex.address, site.space)) wait.kind = WaitKind::loader_lock;
  if (const auto id = mutex_holder(futex, site.space.memory())) {
    wait.owner = mutex_owner(*id, futex.address, site);
  } else if (is_parked(futex, site)) {
    decode_refused_mutex(site, inheriting_word, wait);
  }
}

// A condition wait ends by taking its mutex back. Up to glibc 2.32 the wait itself is a FUTEX_WAIT too, but for a value
// of zero or, before 2.25, on a word at which no mutex can start.
bool takes_mutex_back(const Futex& futex) {
  return futex.inherits_priority() ||
         (futex.operation == FUTEX_WAIT && futex.value != 0 && futex.address % alignof(Mutex) == 0);
}

// An old glibc's broadcast has the kernel move the waiters to the mutex, and their system calls do not show that.
std::optional<Address> mutex_after_broadcast(const Futex& futex, Memory& memory) {
  const Address base = futex.address - offsetof(OldCondition, word);
  const auto condition = base % alignof(OldCondition) == 0 ? memory.read<OldCondition>(base) : std::nullopt;
  const bool are_all_moved = condition && condition->broadcasts != 0 && condition->waiters > 1 &&
                             condition->word != futex.value && condition->waits_begun == condition->waits_signalled &&
                             condition->word == static_cast<std::uint32_t>(2 * condition->waits_begun);
  return are_all_moved ? std::optional(condition->mutex) : std::nullopt;
}

void decode_condition(Futex futex, const WaitSite& site, Wait& wait) {
  if (!takes_mutex_back(futex)) {
    const auto mutex = mutex_after_broadcast(futex, site.space.memory());
    if (!mutex) return;
    futex.address = *mutex;
    if (!mutex_holder(futex, site.space.memory())) return;
    wait.address = *mutex;
  }
  wait.kind = WaitKind::mutex;
  decode_mutex(futex, site, wait);
}

// A FILE's lock is the only one inside libc that records its owner.
void decode_libc_lock(const Futex& futex, const WaitSite& site, Wait& wait) {
  const auto lock = site.space.memory().read<StdioLock>(futex.address);
  if (!lock || lock->count < 0 || !processor::is_thread_descriptor(lock->owner, site.space.memory())) return;
  wait.kind = WaitKind::stdio_lock;
  wait.owner = site.threads.with_descriptor(lock->owner);
}

void decode_rwlock(const Futex& futex, const WaitSite& site, Wait& wait) {
  // Both layouts have their two futex words in the second eight bytes.
  const Address base = futex.address - futex.address % alignof(Address) - offsetof(Rwlock, phase_word);
  const auto lock = site.space.memory().read<Rwlock>(base);
  if (!lock) return;
  if (lock->padding != std::array<std::uint32_t, 2>{}) {
    const auto old = std::bit_cast<OldRwlock>(*lock);
    const bool reads = futex.address == base + offsetof(OldRwlock, reader_word);
    if ((reads ? old.readers_waiting : old.writers_waiting) == 0 || (old.readers != 0 && old.writer != 0)) return;
    wait.readers = old.readers;
    wait.owner = site.threads.lock_owner(old.writer, base);
  } else if ((futex.value | 1) != 3) {
    return;
  } else if ((lock->state & Rwlock::write_phase) == 0) {
    wait.readers = lock->state >> Rwlock::reader_shift;
  } else if ((lock->state & Rwlock::write_locked) != 0) {
    wait.owner = site.threads.lock_owner(lock->writer, base);
  }
}

// The word that a join waits on is in the joined thread's descriptor. Up to glibc 2.42 it holds that thread's id.
std::optional<model::Owner> joined_thread(const Futex& futex, const WaitSite& site) {
  const auto descriptor = futex.is_private ? std::nullopt : descriptor_around(futex.address, site.space.memory());
  if (!descriptor) return std::nullopt;
  const auto joined = site.threads.with_descriptor(*descriptor);
  return !joined && futex.value > 3 ? site.threads.known_as(static_cast<Pid>(futex.value)) : joined;  // not yet started
}

// With no name to go by, as in a stripped static program, only a structure that leads to a live thread counts.
void decode_nameless(const Futex& futex, const WaitSite& site, Wait& wait) {
  wait.owner = joined_thread(futex, site);
  if (wait.owner) {
    wait.kind = WaitKind::join;
    return;
  }
  if (futex.value != contended && !futex.inherits_priority() && (futex.value & FUTEX_WAITERS) == 0) return;
  Wait attempt = wait;
  attempt.kind = WaitKind::mutex;
  decode_mutex(futex, site, attempt);
  if (!attempt.owner) decode_libc_lock(futex, site, attempt);
  if (attempt.owner && attempt.owner->state == model::OwnerState::alive) wait = attempt;
}

}  // namespace

void decode_glibc_futex(const Futex& futex, const LibcEntry& entry, const WaitSite& site, Wait& wait) {
  wait.kind = entry.kind.value_or(WaitKind::futex);
  switch (wait.kind) {
    case WaitKind::mutex: decode_mutex(futex, site, wait); break;
    case WaitKind::condition: decode_condition(futex, site, wait); break;
    case WaitKind::libc_lock: decode_libc_lock(futex, site, wait); break;
    case WaitKind::rwlock: decode_rwlock(futex, site, wait); break;
    case WaitKind::join: wait.owner = joined_thread(futex, site); break;
    case WaitKind::futex:
      if (!entry.own_system_call) decode_nameless(futex, site, wait);
      break;
    default: break;
  }
}

std::optional<Wait> decode_glibc_pause(const WaitSite& site) {
  if (find_libc_entry(site.stack).kind != WaitKind::mutex) return std::nullopt;
  Wait wait{.kind = WaitKind::mutex, .timed = false};
  decode_refused_mutex(site, inheriting_word, wait);
  return wait;
}

}  // namespace poolstat::capture
