#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <span>

#include "capture/arch/processor.hpp"

namespace poolstat::capture::processor {
namespace {

using Bytes = std::span<const std::uint8_t>;

bool starts_with(Bytes code, std::initializer_list<std::uint8_t> prefix) {
  return code.size() >= prefix.size() && std::ranges::equal(code.first(prefix.size()), prefix);
}

std::uint64_t displacement(Bytes four_bytes) {
  std::int32_t value = 0;
  std::memcpy(&value, four_bytes.data(), sizeof value);
  return static_cast<std::uint64_t>(value);
}

// The length of "call *operand" (opcode ff /2), given the two bytes after the opcode; 0 if it is something else.
std::size_t indirect_call_length(std::uint8_t modrm, std::uint8_t sib) {
  if ((modrm >> 3 & 7) != 2) return 0;
  const int mode = modrm >> 6;
  const int base = modrm & 7;
  if (mode == 3) return 2;
  const std::size_t length = base == 4 ? 3 : 2;
  if (mode == 1) return length + 1;
  const bool absolute = base == 5 || (base == 4 && (sib & 7) == 5);
  return mode == 2 || absolute ? length + 4 : length;
}

// "sub $n,%rsp", or the "add $-128,%rsp" that stands for it.
std::optional<std::uint64_t> reserved_bytes(Bytes code) {
  if (code.size() >= 4 && starts_with(code, {0x48, 0x83, 0xec}) && code[3] < 0x80) return code[3];
  if (code.size() >= 7 && starts_with(code, {0x48, 0x81, 0xec}) && code[6] < 0x80) return displacement(code.subspan(3));
  if (starts_with(code, {0x48, 0x83, 0xc4, 0x80})) return 128;
  return std::nullopt;
}

// "sub %reg,%rsp", "mov %reg,%rsp" or "and $n,%rsp".
bool moves_stack_freely(Bytes code) {
  if (code.size() < 3 || (code[0] != 0x48 && code[0] != 0x4c)) return false;
  if (code[1] == 0x29 || code[1] == 0x89) return (code[2] & 0xc7) == 0xc4;
  return (code[1] == 0x83 || code[1] == 0x81) && code[2] == 0xe4;
}

Registers registers_of(const user_regs_struct& user) {
  return Registers{user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp, user.rsp, user.r8,
                   user.r9,  user.r10, user.r11, user.r12, user.r13, user.r14, user.r15, user.rip};
}

}  // namespace

Registers registers_of(const SystemCall& call) {
  Registers registers;
  registers[stack_pointer] = call.sp;
  registers[program_counter] = call.pc;
  // vfork keeps its return address in one of these.
  constexpr std::array system_call_registers{5, 4, 1, 10, 8, 9};  // rdi, rsi, rdx, r10, r8, r9
  for (std::size_t i = 0; call.number >= 0 && i < system_call_registers.size(); ++i) {
    registers.at(system_call_registers.at(i)) = call.arguments.at(i);
  }
  return registers;
}

std::optional<Registers> take_registers(Pid tid, Memory& /*memory*/) {
  user_regs_struct user{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &user) != 0) return std::nullopt;
  // With -ERESTARTNOHAND the kernel restarts the call, unless a signal handler runs first, in which case EINTR was due
  // anyway. close() has done its work even when it fails, and must not run twice.
  constexpr long long restart_unless_handler = -514;  // -ERESTARTNOHAND
  const auto call = static_cast<long long>(user.orig_rax);
  if (call >= 0 && call != SYS_close && static_cast<long long>(user.rax) == -EINTR) {
    ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rax), restart_unless_handler);
  }
  return registers_of(user);
}

std::optional<CoreThread> parse_thread_note(std::span<const std::byte> note) {
  elf_prstatus status{};
  if (note.size() < sizeof status) return std::nullopt;
  std::memcpy(&status, note.data(), sizeof status);
  const auto user = std::bit_cast<user_regs_struct>(status.pr_reg);
  CoreThread thread{
      .tid = status.pr_pid, .signal = status.pr_cursig, .registers = registers_of(user), .descriptor = user.fs_base};
  // A system call that the core dump interrupted has failed with EINTR, or is marked to restart.
  const auto number = static_cast<long>(user.orig_rax);
  const auto error = -static_cast<long>(static_cast<int>(user.rax));
  if (number >= 0 && (error == EINTR || (error >= 512 && error <= 516) || is_transfer(number))) {
    thread.call = SystemCall{number, {user.rdi, user.rsi, user.rdx, user.r10, user.r8, user.r9}, user.rsp, user.rip};
  }
  return thread;
}

void complete_core_thread(CoreThread& /*thread*/, Memory& /*memory*/) {}

// A PLT stub is "[endbr64] [bnd] jmp *slot(%rip)".
Address past_stub(Address address, Memory& code) {
  const auto stub = code.read_array<std::uint8_t>(address, 11);
  Bytes rest = stub;
  if (starts_with(rest, {0xf3, 0x0f, 0x1e, 0xfa})) rest = rest.subspan(4);
  if (starts_with(rest, {0xf2})) rest = rest.subspan(1);
  if (rest.size() < 6 || !starts_with(rest, {0xff, 0x25})) return address;
  const Address next = address + (stub.size() - rest.size()) + 6;
  return code.read<Address>(next + displacement(rest.subspan(2))).value_or(address);
}

std::optional<Call> call_before(Address return_address, Memory& code) {
  constexpr std::size_t longest = 7;
  const auto before = code.read<std::array<std::uint8_t, longest + 1>>(return_address - longest);
  if (!before) return std::nullopt;
  const auto last = [&](std::size_t count) { return Bytes(*before).subspan(longest - count); };
  const Address relative = return_address + displacement(last(4));

  if (starts_with(last(6), {0xff, 0x15})) return Call{code.read<Address>(relative)};
  // The byte e8 also occurs inside other instructions, but then its apparent target is not mapped.
  if (starts_with(last(5), {0xe8}) && code.read<std::uint8_t>(relative)) return Call{past_stub(relative, code)};
  for (std::size_t length = 2; length <= longest; ++length) {
    const Bytes call = last(length);
    if (call[0] == 0xff && indirect_call_length(call[1], call[2]) == length) return Call{};
  }
  return std::nullopt;
}

bool is_signal_trampoline(Address pc, Memory& code) {
  const auto next = code.read_array<std::uint8_t>(pc, 9);
  return starts_with(next, {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05});  // mov $15,%rax; syscall
}

FrameShape frame_shape(Address function_start, Address pc, Memory& code) {
  constexpr std::size_t prologue_length = 64, scan_limit = 65536, probe_step = 4096;
  constexpr std::uint64_t saved_registers = 48;  // five pushes, and one for alignment
  const auto body =
      code.read_array<std::uint8_t>(function_start, std::min<std::size_t>(pc - function_start, scan_limit));

  std::optional<std::size_t> frame_set_at;
  std::optional<std::uint64_t> reserved;
  bool fixed = true;
  for (std::size_t at = 0; at < body.size(); ++at) {
    const Bytes rest = Bytes(body).subspan(at);
    if (!frame_set_at && starts_with(rest, {0x48, 0x89, 0xe5})) frame_set_at = at;  // mov %rsp,%rbp
    if (frame_set_at && !reserved && at < *frame_set_at + prologue_length) reserved = reserved_bytes(rest);
    if (moves_stack_freely(rest)) fixed = false;
  }
  // Stack-clash protection takes a large frame a page at a time, in a loop that may not have run at all.
  if (reserved == probe_step) return {};
  const std::uint64_t least = reserved.value_or(0);
  return {.least = least, .most = least + saved_registers, .fixed = fixed && frame_set_at};
}

bool is_thread_descriptor(Address address, Memory& memory) {
  const auto header = memory.read<std::array<Address, 3>>(address);  // tcb, dtv, self
  return header && (*header)[0] == address && (*header)[2] == address;
}

}  // namespace poolstat::capture::processor
