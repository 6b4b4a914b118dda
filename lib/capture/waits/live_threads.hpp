#pragma once

#include <map>

#include "capture/elf/module.hpp"
#include "capture/waits/thread_directory.hpp"

namespace poolstat::capture {

// Whether a process that the tool cannot see may have this memory too. Only the outermost PID namespace shows them all.
bool may_have_unseen_users(const Mapping& mapping);

class LiveThreads final : public ThreadDirectory {
 public:
  LiveThreads(const Proc& proc, AddressSpace& space) : proc_(proc), space_(space) {}

  std::optional<model::Owner> known_as(Pid id) override;
  std::optional<model::Owner> lock_owner(Pid id, Address lock) override;
  std::optional<model::Owner> with_descriptor(Address descriptor) override;

 private:
  const Proc& proc_;
  AddressSpace& space_;
  std::optional<std::map<Address, Pid>> robust_lists_;
  std::map<std::pair<Pid, Address>, std::optional<model::Owner>> sharers_;  // By id and lock.
  std::map<Pid, model::Owner> found_;                                       // Many threads may wait for one owner.
};

}  // namespace poolstat::capture
