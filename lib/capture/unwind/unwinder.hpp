// Walks a stack with libunwind, over memory that is read from outside. No thread is stopped here.
#pragma once

#include <compare>
#include <memory>
#include <vector>

#include "capture/arch/processor.hpp"
#include "capture/elf/module.hpp"
#include "capture/symbols/symbols.hpp"

namespace poolstat::capture {

inline constexpr std::size_t frame_limit = 1024;

struct RawFrame {
  Address pc = 0;
  Address function_start = 0;  // 0 where there is no unwind information
  bool returned_to = false;    // `pc` is a return address, so the call is the instruction before it
  bool signal_trampoline = false;
  auto operator<=>(const RawFrame&) const = default;
};

struct RawStack {
  std::vector<RawFrame> frames;
  bool complete = false, recovered = false;
  bool lacks_register = false;  // The stack ends early or is in doubt, and the thread's full registers would settle it.
  auto operator<=>(const RawStack&) const = default;
};

class Unwinder {
 public:
  Unwinder(AddressSpace& space, Symbols& symbols);
  ~Unwinder();

  // Needs at least the stack pointer and the program counter.
  RawStack unwind(const processor::Registers& registers, Memory& stack);

  struct FrameWithRegisters {
    RawFrame frame;
    processor::Registers registers;  // The stack pointer, and those that are known to have survived the frame's call.
  };
  // This is several times slower, and gives at most `count` frames.
  std::vector<FrameWithRegisters> unwind_with_registers(const processor::Registers& registers, Memory& stack,
                                                        std::size_t count);

 private:
  class Walker;
  std::unique_ptr<Walker> walker_;
};

}  // namespace poolstat::capture
