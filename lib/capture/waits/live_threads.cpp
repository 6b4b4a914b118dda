#include "capture/waits/live_threads.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "capture/procfs/files.hpp"

namespace poolstat::capture {
namespace {

using model::Owner;
using model::OwnerState;

constexpr Pid highest_id = 1 << 22;  // PID_MAX_LIMIT

// A lock in shared memory may be held by a thread of any process that maps the same object. The id is that of the
// holder's own PID namespace, so several threads may have it.
std::optional<Owner> find_sharer(Pid id, const Mapping& shared, const Proc& proc) {
  bool ruled_out = !may_have_unseen_users(shared);
  std::vector<Owner> found;
  for (const Pid pid : other_processes()) {
    const auto other = Proc::find(pid);
    const auto tid = other ? other->thread_known_as(id) : std::nullopt;
    if (!tid) continue;
    const std::vector<Mapping> mappings = parse_maps(other->read("maps"));
    if (std::ranges::any_of(mappings, [&](const Mapping& mapping) {
          return mapping.shared && mapping.inode == shared.inode && mapping.device == shared.device;
        })) {
      found.push_back({pid, *tid});
    }
    if (mappings.empty()) ruled_out = false;  // it has that id, and is closed to us
  }
  if (!found.empty()) return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
  return ruled_out ? std::optional(Owner{proc.pid(), id, OwnerState::exited}) : std::nullopt;
}

}  // namespace

bool may_have_unseen_users(const Mapping& mapping) {
  constexpr std::string_view outermost = "pid:[4026531836]";  // The kernel fixes this number.
  // Anonymous memory is shared only with relatives.
  return mapping.shared && mapping.path != "/dev/zero" && read_link("/proc/self/ns/pid") != outermost;
}

std::optional<Owner> LiveThreads::known_as(Pid id) {
  if (const auto known = found_.find(id); known != found_.end()) return known->second;
  const auto tid = proc_.thread_known_as(id);
  return tid ? std::optional(found_[id] = Owner{proc_.pid(), *tid}) : std::nullopt;
}

// Each thread tells the kernel of its robust list, whose head is a member of its descriptor.
std::optional<Owner> LiveThreads::with_descriptor(Address descriptor) {
  if (!robust_lists_) {
    robust_lists_.emplace();
    for (const Pid tid : proc_.tids()) {
      Address head = 0;
      std::size_t length = 0;
      if (syscall(SYS_get_robust_list, tid, &head, &length) == 0 && head != 0) (*robust_lists_)[head] = tid;
    }
  }
  const auto found = robust_lists_->lower_bound(descriptor);
  if (found == robust_lists_->end() || descriptor_around(found->first, space_.memory()) != descriptor)
    return std::nullopt;
  return Owner{proc_.pid(), found->second};
}

std::optional<Owner> LiveThreads::lock_owner(Pid id, Address lock) {
  if (id <= 0 || id > highest_id) return std::nullopt;
  const Mapping* mapping = space_.mapping_at(lock);
  if (mapping != nullptr && mapping->shared) {
    const auto [known, is_new] = sharers_.try_emplace({id, lock});
    if (is_new && proc_.is_alive()) known->second = find_sharer(id, *mapping, proc_);
    return known->second;
  }
  if (const auto owner = known_as(id)) return owner;
  if (mapping == nullptr || !proc_.is_alive()) return std::nullopt;

  if (proc_.first_stat().forked) {
    // Ids are handed out in order, so one below the child's own was in use before the fork.
    const auto parent = Proc::find(proc_.first_stat().parent);
    if ((parent && parent->thread_known_as(id)) || id < proc_.inner_id(proc_.pid())) {
      return Owner{proc_.pid(), id, OwnerState::left_at_fork};
    }
  }
  return Owner{proc_.pid(), id, OwnerState::exited};
}

}  // namespace poolstat::capture
