// The registers of a thread on arm64, from /proc, from ptrace and from a core.
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "capture/arch/aarch64_word.hpp"
#include "capture/arch/processor.hpp"

namespace poolstat::capture::processor {
namespace {

constexpr int call_number_register = 8;

Registers registers_of(const user_regs_struct& user) {
  Registers registers;
  std::ranges::copy(user.regs, registers.begin());
  registers[stack_pointer] = user.sp;
  registers[program_counter] = user.pc;
  return registers;
}

bool is_system_call_at(Address address, Memory& code) {
  return code.read<Word>(address).value_or(Word{}).is_system_call();
}

}  // namespace

Registers registers_of(const SystemCall& call) {
  Registers registers;
  registers[stack_pointer] = call.sp;
  registers[program_counter] = call.pc;
  if (call.number < 0) return registers;
  std::ranges::copy(call.arguments, registers.begin());
  registers[call_number_register] = call.number;
  return registers;
}

// A call that failed with EINTR is not restarted. Its result has overwritten its first argument, and the kernel does
// not give that back. To restart it with a guess could do far more harm than the EINTR.
std::optional<Registers> take_registers(Pid tid, Memory& memory) {
  user_regs_struct user{};
  iovec buffer{&user, sizeof user};
  if (ptrace(PTRACE_GETREGSET, tid, std::uintptr_t{NT_PRSTATUS}, &buffer) != 0) return std::nullopt;
  // The kernel has already set a call that it will restart back by one instruction. /proc shows the place after it.
  if (is_system_call_at(user.pc, memory)) user.pc += word_length;
  return registers_of(user);
}

std::optional<CoreThread> parse_thread_note(std::span<const std::byte> note) {
  elf_prstatus status{};
  if (note.size() < sizeof status) return std::nullopt;
  std::memcpy(&status, note.data(), sizeof status);
  return CoreThread{.tid = status.pr_pid,
                    .signal = status.pr_cursig,
                    .registers = registers_of(std::bit_cast<user_regs_struct>(status.pr_reg))};
}

void complete_core_thread(CoreThread& thread, Memory& memory) {
  // The descriptor ends at the thread pointer, and its size depends on the version of glibc.
  constexpr Address largest_descriptor = 4096;
  for (Address size = 0; size < largest_descriptor; size += descriptor_alignment) {
    if (!is_thread_descriptor(thread.descriptor - size, memory)) continue;
    thread.descriptor -= size;
    break;
  }

  // A call that the core dump interrupted is set to restart, has failed with EINTR, or has written only a part.
  const auto value = [&](int number) { return thread.registers.at(number).value_or(0); };
  SystemCall call{static_cast<long>(value(call_number_register)),
                  {value(0), value(1), value(2), value(3), value(4), value(5)},
                  value(stack_pointer),
                  value(program_counter)};
  if (is_system_call_at(call.pc, memory)) {
    thread.registers[program_counter] = call.pc += word_length;
    thread.call = call;
  } else if (is_system_call_at(call.pc - word_length, memory) &&
             (static_cast<long>(value(0)) == -EINTR || is_transfer(call.number))) {
    call.arguments[0] = UINT64_MAX;  // The result has overwritten it.
    thread.call = call;
  }
}

// Unlike that of x86-64, it does not point to itself. But its table of thread-specific data starts with a pointer to
// the first block, which is one of its own members.
bool is_thread_descriptor(Address address, Memory& memory) {
  constexpr Address first_block = 0x110, table = 0x310;
  return memory.read<Address>(address + table) == address + first_block;
}

}  // namespace poolstat::capture::processor
