// The registers of a thread on arm64, from /proc, from ptrace and from a core.
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "capture/arch/aarch64_word.hpp"
#include "capture/arch/processor.hpp"
#include "capture/procfs/files.hpp"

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

template <class Request, class Value>
bool exchange_with_tracee(Request request, Pid tid, std::uintptr_t set, Value& value) {
  iovec buffer{&value, sizeof value};
  return ptrace(request, tid, set, &buffer) == 0;
}

// A signal's frame holds the stack pointer and the program counter side by side, and stays below the stack afterwards.
bool has_run_a_handler_here(const user_regs_struct& user, Memory& memory) {
  constexpr std::size_t words_searched = 2048;
  const auto below = memory.read_array<Address>(user.sp - words_searched * sizeof(Address), words_searched);
  return !std::ranges::search(below, std::array<Address, 2>{user.sp, user.pc}).empty();
}

// The result has overwritten the first argument. The kernel keeps a copy, but shows it only in /proc, and only while
// the thread has a system call's number, which it forgets before any stop.
std::optional<std::uint64_t> first_argument_of_call(Pid tid, int number) {
  if (!exchange_with_tracee(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, number)) return std::nullopt;
  const auto call = parse_syscall(read_record("/proc/" + std::to_string(tid) + "/syscall").value_or(""));
  int no_call = -1;
  exchange_with_tracee(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, no_call);
  return call && call->number == number ? std::optional(call->arguments[0]) : std::nullopt;
}

// Makes it as if the stop had come just before the call. close() has done its work even when it fails, and must not run
// twice. After a signal handler the kernel's copy of the argument is of no use, and EINTR was due anyway.
void restart_interrupted_call(Pid tid, user_regs_struct user, Memory& memory) {
  const auto number = static_cast<int>(user.regs[call_number_register]);
  if (static_cast<long long>(user.regs[0]) != -EINTR || number == SYS_close ||
      !is_system_call_at(user.pc - word_length, memory) || has_run_a_handler_here(user, memory))
    return;
  const auto argument = first_argument_of_call(tid, number);
  if (!argument) return;
  user.regs[0] = *argument;
  user.pc -= word_length;
  exchange_with_tracee(PTRACE_SETREGSET, tid, NT_PRSTATUS, user);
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

std::optional<Registers> take_registers(Pid tid, Memory& memory) {
  user_regs_struct user{};
  if (!exchange_with_tracee(PTRACE_GETREGSET, tid, NT_PRSTATUS, user)) return std::nullopt;
  restart_interrupted_call(tid, user, memory);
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
