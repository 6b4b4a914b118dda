// Calls and prologues on arm64.
#include <sys/syscall.h>

#include <algorithm>

#include "capture/arch/aarch64_word.hpp"
#include "capture/arch/processor.hpp"

namespace poolstat::capture::processor {
namespace {

// Follows the numbers that a straight run of code moves into registers. Any other instruction makes the registers that
// it may write unknown.
void follow_constants(std::span<const Word> run, Registers& known) {
  for (const Word word : run) {
    const bool moves_number = word.is(0x1f800000, 0x12800000) && word.field(29, 2) != 3;
    const bool moves_register = word.is(0x7fe0ffe0, 0x2a0003e0);
    if (moves_number) {
      known.at(word.rd()) = word.moved_number();
    } else if (moves_register) {
      known.at(word.rd()) = word.rm() != stack_pointer ? known.at(word.rm()) : 0;
    } else if (!word.is_hint()) {
      known.at(word.rd()).reset();
      if (word.is(0x3a400000, 0x28400000)) known.at(word.ra()).reset();  // ldp
    }
  }
}

}  // namespace

Address past_stub(Address address, Memory& code) {
  const auto slot = slot_of_stub(past_hint(address, code), code);
  return slot ? code.read<Address>(*slot).value_or(address) : address;
}

std::optional<Call> call_before(Address return_address, Memory& code) {
  const Address address = return_address - word_length;
  const auto word = address % word_length == 0 ? code.read<Word>(address) : std::nullopt;
  if (word && word->is_direct_call()) return Call{past_stub(word->branch_target(address), code)};
  return word && word->is_indirect_call() ? std::optional(Call{}) : std::nullopt;
}

std::vector<DirectBranch> direct_branches_in(Address start, Address end, Memory& code) {
  std::vector<DirectBranch> branches;
  Address address = start;
  for (const Word word : code.read_array<Word>(start, (end - start) / word_length)) {
    if (word.is_direct_branch())
      branches.push_back({address + word_length, word.branch_target(address), word.is_direct_call()});
    address += word_length;
  }
  return branches;
}

bool may_have_set_registers(Address return_address, Address function_start, const Registers& now, Memory& code) {
  constexpr std::size_t longest_run = 16;
  const Address pc = now[program_counter].value_or(0);
  const auto inside = code.read_array<Word>(function_start, std::min((pc - function_start) / word_length, longest_run));
  if (inside.empty() || std::ranges::find_if(inside, &Word::may_leave) != inside.end() - 1 ||
      !inside.back().is_system_call())
    return true;
  const auto before = code.read_array<Word>(return_address - (longest_run + 1) * word_length, longest_run);
  const auto run_start = std::find_if(before.rbegin(), before.rend(), std::mem_fn(&Word::may_leave)).base();
  Registers known;
  follow_constants({run_start, before.end()}, known);
  follow_constants(std::span(inside).first(inside.size() - 1), known);
  for (int number = 0; number < frame_pointer; ++number) {
    if (known.at(number) && now.at(number) && static_cast<std::uint32_t>(*known.at(number) ^ *now.at(number)) != 0)
      return false;
  }
  return true;
}

bool is_signal_trampoline(Address pc, Memory& code) {
  const auto next = code.read<std::array<Word, 2>>(pc);  // mov x8, number; svc 0
  return next && (*next)[0].bits == (0xd2800008 | SYS_rt_sigreturn << 5U) && (*next)[1].is_system_call();
}

FrameShape frame_shape(Address function_start, Address pc, Memory& code) {
  constexpr std::size_t scan_limit = 16384;
  std::optional<std::uint64_t> distance;
  bool is_in_prologue = true, fixed = true;
  for (const Word word :
       code.read_array<Word>(function_start, std::min((pc - function_start) / word_length, scan_limit))) {
    if (!distance) {
      if (word.is(0xff8003ff, 0x910003fd)) distance = word.added_number();  // add x29, sp, number
    } else if (word.is(0xff8003ff, 0xd10003ff)) {                           // sub sp, sp, number
      *distance += is_in_prologue ? word.added_number() : 0;
      fixed = fixed && is_in_prologue;
    } else if (word.may_leave()) {
      is_in_prologue = false;
    } else if (word.rd() == stack_pointer) {
      // sub sp, sp, register; and sp, register, number; mov sp, register
      const bool is_moved = word.is(0xff800000, 0x91000000) && word.rn() != stack_pointer && word.rn() != frame_pointer;
      if (word.is(0xffe00000, 0xcb200000) || word.is(0xff800000, 0x92000000) || is_moved) fixed = false;
    }
  }
  return {.least = distance.value_or(0), .most = distance.value_or(0), .fixed = fixed && distance};
}

}  // namespace poolstat::capture::processor
