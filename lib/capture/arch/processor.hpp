// All that capture knows about the processor: registers, call instructions, prologues and system call numbers.
// The files named x86_64* and aarch64* implement it. The header of each defines these constants:
//
//   frame_pointer, stack_pointer, program_counter   Registers, by their DWARF numbers.
//   link_register                                   Where a call leaves its return address, if not on the stack.
//   argument_registers, preserved_registers         A called function leaves the preserved ones as they were.
//   call_lengths                                    How many bytes a call instruction may have, the commonest first.
//   red_zone                                        The bytes below the stack pointer that a function may use.
//   frame_alignment                                 What a frame pointer is a multiple of.
//   descriptor_alignment, thread_id_offset          Of glibc's thread descriptor. Verify the id before relying on it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "capture/memory/memory.hpp"

#ifdef __aarch64__
#include "capture/arch/aarch64.hpp"
#else
#include "capture/arch/x86_64.hpp"
#endif

namespace poolstat::capture::processor {

using Registers = std::array<std::optional<std::uint64_t>, std::max(general_register_count, program_counter + 1)>;

// By how much a call lowers the stack pointer.
inline constexpr std::uint64_t pushed_by_call = link_register ? 0 : sizeof(Address);

// The registers that /proc/PID/syscall shows: the call's arguments, the stack pointer and the program counter.
Registers registers_of(const SystemCall& call);

// Reads the registers of a thread in a ptrace stop. If the stop interrupted a system call with EINTR, sets the call to
// restart, where the processor allows that.
std::optional<Registers> take_registers(Pid tid, Memory& memory);

// A thread as a core's NT_PRSTATUS note has it.
struct CoreThread {
  Pid tid = 0;
  int signal = 0;
  Registers registers;
  std::optional<SystemCall> call;  // the system call that the thread was blocked in
  Address descriptor = 0;
};
std::optional<CoreThread> parse_thread_note(std::span<const std::byte> note);
// Adds what the notes leave out, and only the core's memory shows. `descriptor` may hold the thread pointer until then.
void complete_core_thread(CoreThread& thread, Memory& memory);

// The call instruction that ends at a return address.
struct Call {
  std::optional<Address> target;  // past any PLT stub; empty for a call through a register
};
std::optional<Call> call_before(Address return_address, Memory& code);

// Where a call to `address` arrives, if that is a PLT stub.
Address past_stub(Address address, Memory& code);

// These two exist only where there is a link register. All instructions have the same length there.
struct DirectBranch {
  Address end = 0, target = 0;
  bool is_call = false;  // If not, it is a jump with no condition.
};
std::vector<DirectBranch> direct_branches_in(Address start, Address end, Memory& code);
// For a thread in a function that makes its system call at once: false if the call before `return_address` passes
// other constants than the registers now show.
bool may_have_set_registers(Address return_address, Address function_start, const Registers& now, Memory& code);

// Whether the code at `pc` returns from a signal handler.
bool is_signal_trampoline(Address pc, Memory& code);

// What a function's code says of the distance from its stack pointer to its frame pointer.
struct FrameShape {
  std::uint64_t least = 0, most = 0;
  bool fixed = false;  // false if it may be larger than `most`: alloca, realignment, or code that was not understood
};
FrameShape frame_shape(Address function_start, Address pc, Memory& code);
inline constexpr std::uint64_t return_address_offset = 8;  // from the frame pointer

// Whether a glibc thread descriptor, which is what a pthread_t points to, starts here.
bool is_thread_descriptor(Address address, Memory& memory);

// "futex", or "syscall 999" for one that is not known.
std::string system_call_name(long number);
// Whether the system call, if interrupted partway, returns the bytes transferred so far instead of EINTR.
bool is_transfer(long number);

}  // namespace poolstat::capture::processor
