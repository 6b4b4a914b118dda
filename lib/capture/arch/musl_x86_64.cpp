#include <sys/ucontext.h>

#include "capture/arch/musl.hpp"

namespace poolstat::capture::processor {

using namespace std::string_view_literals;

// mov %rdi,%rsi; mov $ARCH_SET_FS,%edi; mov $SYS_arch_prctl,%eax; syscall; ret
const std::string_view musl_signature = "\x48\x89\xfe\xbf\x02\x10\0\0\xb8\x9e\0\0\0\x0f\x05\xc3"sv;

std::optional<Registers> registers_in_signal_frame(Address sp, Memory& stack) {
  constexpr std::array in_dwarf_order{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                                      REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  const auto context = stack.read<mcontext_t>(sp + offsetof(ucontext_t, uc_mcontext));
  if (!context) return std::nullopt;
  Registers registers;
  for (std::size_t number = 0; number < in_dwarf_order.size(); ++number)
    registers.at(number) = context->gregs[in_dwarf_order.at(number)];
  return registers;
}

}  // namespace poolstat::capture::processor
