#include <sys/ucontext.h>

#include <csignal>

#include "capture/arch/musl.hpp"

namespace poolstat::capture::processor {

using namespace std::string_view_literals;

// msr tpidr_el0, x0; mov w0, 0; ret
const std::string_view musl_signature = "\x40\xd0\x1b\xd5\0\0\x80\x52\xc0\x03\x5f\xd6"sv;

std::optional<Registers> registers_in_signal_frame(Address sp, Memory& stack) {
  const Address context = sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);
  // The general registers are followed by the stack pointer and the program counter, as in DWARF's numbering.
  const auto saved = stack.read<std::array<std::uint64_t, program_counter + 1>>(context + offsetof(mcontext_t, regs));
  if (!saved) return std::nullopt;
  Registers registers;
  std::ranges::copy(*saved, registers.begin());
  return registers;
}

}  // namespace poolstat::capture::processor
