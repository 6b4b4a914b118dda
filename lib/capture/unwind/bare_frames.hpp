// musl is built without unwind information, and so are some functions in the libpthread of old versions of glibc. Such
// frames are left by reading their code. No frame is guessed from the stack's contents alone: the code must put the
// return address in that very word.
#pragma once

#include "capture/unwind/frame_rules.hpp"
#include "capture/unwind/unwinder.hpp"

namespace poolstat::capture {

class BareFrames {
 public:
  BareFrames(AddressSpace& space, Symbols& symbols) : space_(space), symbols_(symbols) {}

  // Whether the frame has no unwind information, and is of libpthread or of a program that uses musl.
  bool covers(const RawFrame& frame);

  struct Step {
    std::optional<processor::Registers> caller;
    bool is_thread_start = false;  // There is no caller, for this is what runs main or the thread's function.
    bool lacks_register = false;   // The thread's full registers would give the caller, or settle which call it is in.
    bool used_register = false;    // The return address was not in memory.
  };
  Step step(const RawFrame& frame, const processor::Registers& registers, Memory& stack);

 private:
  std::optional<processor::Registers> apply(const FrameRule& rule, const processor::Registers& registers,
                                            Memory& stack);
  // Tries the function that each return address above `sp` was left for, until `fits` accepts one.
  bool search_calls(Address sp, Memory& stack, const std::function<bool(Address function, Address slot)>& fits);
  Step leave_by_prologue(const RawFrame& frame, const processor::Registers& registers, Memory& stack);
  Step leave_leaf(const RawFrame& frame, const FrameRule& rule, processor::Registers registers, Memory& stack);

  AddressSpace& space_;
  Symbols& symbols_;
  std::optional<FrameRules> rules_;  // Made on first use.
  std::map<const Module*, bool> is_go_;
};

}  // namespace poolstat::capture
