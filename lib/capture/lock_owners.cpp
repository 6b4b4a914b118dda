#include "capture/lock_owners.hpp"

#include <algorithm>

namespace poolstat::capture {
namespace {

using model::Owner;
using model::OwnerState;

constexpr Pid highest_id = 1 << 22;  // PID_MAX_LIMIT

// A lock in shared memory may be held by a thread of any process that maps the same object.
std::optional<Owner> find_sharer(Pid id, const Mapping& shared, const Proc& proc) {
  bool ruled_out = true;
  for (const Pid pid : other_processes()) {
    const auto other = pid != proc.pid() ? Proc::find(pid) : std::nullopt;
    const auto tid = other ? other->thread_known_as(id) : std::nullopt;
    if (!tid) continue;
    const std::vector<Mapping> mappings = parse_maps(other->read("maps"));
    if (std::ranges::any_of(mappings, [&](const Mapping& mapping) {
          return mapping.shared && mapping.inode == shared.inode && mapping.device == shared.device;
        })) {
      return Owner{pid, *tid};
    }
    if (mappings.empty()) ruled_out = false;  // it has that id, and is closed to us
  }
  return ruled_out ? std::optional(Owner{proc.pid(), id, OwnerState::exited}) : std::nullopt;
}

}  // namespace

std::optional<Owner> find_lock_owner(Pid id, Address lock, const Proc& proc, const AddressSpace& space) {
  if (id <= 0 || id > highest_id) return std::nullopt;
  if (const auto tid = proc.thread_known_as(id)) return Owner{proc.pid(), *tid};
  if (!proc.is_alive()) return std::nullopt;

  const Mapping* mapping = space.mapping_at(lock);
  if (mapping == nullptr) return std::nullopt;
  if (mapping->shared) return find_sharer(id, *mapping, proc);

  if (proc.first_stat().forked) {
    // Ids are handed out in order, so one below the child's own was in use before the fork.
    const auto parent = Proc::find(proc.first_stat().parent);
    if ((parent && parent->thread_known_as(id)) || id < proc.inner_id(proc.pid())) {
      return Owner{proc.pid(), id, OwnerState::left_at_fork};
    }
  }
  return Owner{proc.pid(), id, OwnerState::exited};
}

}  // namespace poolstat::capture
