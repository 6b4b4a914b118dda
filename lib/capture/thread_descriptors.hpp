// Where glibc keeps each thread's descriptor. A pthread_t points to it, and a join waits on a word inside it.
// Found with no knowledge of its layout, which changes between versions.
#pragma once

#include <map>
#include <optional>

#include "capture/memory.hpp"

namespace poolstat::capture {

class ThreadDescriptors {
 public:
  ThreadDescriptors(const Proc& proc, Memory& memory) : proc_(proc), memory_(memory) {}

  std::optional<Pid> thread_at(Address descriptor);
  std::optional<Pid> thread_holding(Address word);

 private:
  const std::map<Address, Pid>& all();

  const Proc& proc_;
  Memory& memory_;
  std::optional<std::map<Address, Pid>> by_inner_address_;
};

// The start of the descriptor that this address lies in, if it lies in one.
std::optional<Address> descriptor_around(Address address, Memory& memory);

}  // namespace poolstat::capture
