#include "capture/waits/mutex_owner.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <map>
#include <set>

#include "capture/waits/live_threads.hpp"

namespace poolstat::capture {
namespace {

constexpr std::uint64_t library_frames_size = 512;

struct InheritingWait {
  Address word = 0;
  Pid owner = 0;
};

Pid thread_in_word(Address word, const WaitSite& site) {
  const auto id = static_cast<Pid>(site.space.memory().read<std::uint32_t>(word).value_or(0) & FUTEX_TID_MASK);
  return id != 0 ? site.threads.known_as(id).value_or(model::Owner{}).tid : 0;
}

std::map<Pid, InheritingWait> read_inheriting_waits(const WaitSite& site) {
  std::map<Pid, InheritingWait> waits;
  for (const Pid tid : site.proc->tids()) {
    const auto call = parse_syscall(site.proc->read(tid, "syscall"));
    if (call && call->number == SYS_futex && Futex(*call).inherits_priority())
      waits[tid] = {Futex(*call).address, thread_in_word(Futex(*call).address, site)};
  }
  return waits;
}

bool leads_to(Pid from, Pid to, const std::map<Pid, InheritingWait>& waits) {
  for (std::size_t steps = 0; steps < waits.size() && from != to && waits.contains(from); ++steps)
    from = waits.at(from).owner;
  return from == to;
}

// The wanted mutex may be in a register that cannot be read. If so, it can still be found among the global variables.
std::set<Address> possible_mutexes(const WaitSite& site) {
  constexpr std::uint64_t variables_limit = 64 << 10;
  auto words = site.space.memory().read_array<Address>(site.call.sp, 2 * library_frames_size / sizeof(Address));
  std::set<Address> addresses(words.begin(), words.end());
  addresses.insert(site.call.arguments.begin(), site.call.arguments.end());
  const Module* program = site.space.module_at(site.space.mappings().empty() ? 0 : site.space.mappings().front().start);
  for (const Elf64_Phdr& segment : program != nullptr ? program->segments : std::vector<Elf64_Phdr>()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    for (std::uint64_t at = 0; at < std::min(segment.p_memsz, variables_limit); at += alignof(Address))
      addresses.insert(program->bias + segment.p_vaddr + at);
  }
  // Reading a mapped device might have effects.
  std::erase_if(addresses, [&](Address address) {
    const Mapping* mapping = site.space.mapping_at(address);
    return address % alignof(Address) != 0 || mapping == nullptr || !mapping->writable || mapping->shared;
  });
  return addresses;
}

}  // namespace

std::optional<model::Owner> mutex_owner(Pid id, Address mutex, const WaitSite& site) {
  const auto owner = site.threads.lock_owner(id, mutex);
  // Containers hand out the same few ids, so a thread's own id in a shared mutex may well be another thread's.
  const Mapping* mapping = site.space.mapping_at(mutex);
  const bool is_doubtful =
      owner && owner->tid == site.tid && site.proc != nullptr && mapping != nullptr && may_have_unseen_users(*mapping);
  return is_doubtful ? std::nullopt : owner;
}

bool is_parked(const Futex& futex, const WaitSite& site) {
  return futex.waits_on_value() && futex.value == 0 && futex.address - site.call.sp < library_frames_size;
}

// The kernel has proved that the mutex's owner waits for this thread, through a chain of such mutexes. Of the mutexes
// whose owners do, those that are links of the chain are already accounted for.
void decode_refused_mutex(const WaitSite& site, InheritingWord word_of, model::Wait& wait) {
  wait.address = 0;
  if (site.proc == nullptr) return;
  const std::map<Pid, InheritingWait> waits = read_inheriting_waits(site);
  const bool is_waited_for = std::ranges::any_of(waits, [&](const auto& one) { return one.second.owner == site.tid; });
  CachedMemory memory(site.space.memory());
  std::map<Address, Pid> found;
  for (const Address address : possible_mutexes(site)) {
    const auto word = word_of(address, memory);
    const Pid owner = word ? thread_in_word(*word, site) : 0;
    if (owner == 0 || !leads_to(owner, site.tid, waits)) continue;
    // The kernel marks a mutex as wanted before it looks for a cycle, unless the thread holds that mutex itself.
    const bool is_wanted = (memory.read<std::uint32_t>(*word).value_or(0) & FUTEX_WAITERS) != 0;
    const bool is_link = std::ranges::any_of(waits, [&](const auto& one) { return one.second.word == *word; });
    if (owner == site.tid ? !is_waited_for : is_wanted && !is_link) found[address] = owner;
  }
  if (found.size() != 1) return;
  wait.address = found.begin()->first;
  wait.owner = model::Owner{site.proc->pid(), found.begin()->second};
}

}  // namespace poolstat::capture
