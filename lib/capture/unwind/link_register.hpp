// On arm64 a function that calls no other keeps its return address in the link register, which /proc does not show.
// syscall() is such a function, and most futex waits go through it. Its caller is found by trying each call that leads
// to it, and keeping those from which the stack unwinds to the thread's entry point.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "capture/unwind/unwinder.hpp"

namespace poolstat::capture {

class CallerSearch {
 public:
  struct Range {
    Address start = 0, end = 0;
    auto operator<=>(const Range&) const = default;
  };
  // `function_around` gives an empty range where there is no unwind information.
  CallerSearch(AddressSpace& space, std::function<Range(Address)> function_around)
      : space_(space), function_around_(std::move(function_around)) {}

  struct Found {
    Address return_address = 0;
    bool is_only_call = true;     // If not, another call in the same function fits as well.
    bool is_confirmed = true;     // The call in the next frame names the function. If not, it goes through a pointer.
    bool used_registers = false;  // The answer depends on the system call's arguments.
  };
  // `unwind_from` gives the frames from a return address on, or none if they do not reach the entry point.
  // There is no answer unless just one function fits.
  std::optional<Found> find(const RawFrame& leaf, const processor::Registers& registers, Memory& stack,
                            const std::function<std::vector<RawFrame>(Address)>& unwind_from);

 private:
  const std::vector<Address>& calls_in(Range range, Address callee);
  bool leads_to(Address target, Address function, int jumps_left = 2);
  const std::vector<Address>& tail_calls_of(Address function);
  std::vector<Range> functions_on(Address sp, Memory& stack);
  std::vector<Range> all_code() const;

  AddressSpace& space_;
  std::function<Range(Address)> function_around_;
  std::map<std::pair<Range, Address>, std::vector<Address>> calls_;
  std::unordered_map<Address, std::vector<Address>> tail_calls_;
};

}  // namespace poolstat::capture
