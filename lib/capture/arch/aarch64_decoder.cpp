// Capstone is not used here. Debian's version lacks the atomic instructions, and the encodings are regular.
#include "capture/arch/aarch64_steps.hpp"

namespace poolstat::capture::processor {
namespace {

// Compilers call a small function for each atomic operation, which uses one instruction if the processor has it:
// "adrp x16, page; ldrb w16, [x16, offset]; cbz w16, otherwise; OPERATION; ret".
std::optional<Word> operation_of_atomic_helper(Address function, Memory& code) {
  const auto helper = code.read<std::array<Word, 5>>(past_hint(function, code));
  const bool fits = helper && (*helper)[0].is(0x9f00001f, 0x90000010) && (*helper)[1].is(0xffc003ff, 0x39400210) &&
                    (*helper)[2].is(0xff00001f, 0x34000010) && (*helper)[3].is(0x0a000000, 0x08000000) &&
                    (*helper)[4].bits == 0xd65f03c0;
  return fits ? std::optional((*helper)[3]) : std::nullopt;
}

// cbz, cbnz, tbz and tbnz.
void decode_branch_on_register(Word word, Steps& steps) {
  const bool tests_one_bit = word.bit(25);
  const std::uint8_t size = word.bit(31) ? 8 : 4;
  const unsigned bit = word.field(31, 1) << 5U | word.field(19, 5);
  Instruction& jump =
      steps.branch(Operation::jump_if, steps.address() + word.signed_field(5, tests_one_bit ? 14 : 19) * word_length);
  jump.left = source_register(word.rd(), size);
  jump.condition = {Comparison::equal, word.bit(24), tests_one_bit ? std::uint64_t{1} << bit : UINT64_MAX};
  if (tests_one_bit && bit == size * 8U - 1) jump.condition = {Comparison::negative, !word.bit(24), UINT64_MAX};
}

void decode_branch_or_system(Word word, Steps& steps, Memory& code) {
  using enum Operation;
  if (word.is_direct_branch()) {
    const Address target = word.branch_target(steps.address());
    const auto atomic = word.is_direct_call() ? operation_of_atomic_helper(target, code) : std::nullopt;
    if (atomic) return decode_load_or_store(*atomic, steps);
    steps.branch(word.is_direct_call() ? call : jump, target);
  } else if (word.is(0x7c000000, 0x34000000)) {
    decode_branch_on_register(word, steps);
  } else if (word.is(0xff000000, 0x54000000)) {
    steps.branch(jump_if, steps.address() + word.signed_field(5, 19) * word_length).condition =
        condition_of(word.field(0, 4));
  } else if (word.is(0xfe9ff000, 0xd61f0000)) {  // br, blr and ret
    steps.add(std::array{jump, call, return_to_caller, trap}.at(word.field(21, 2)), {}, {}, in_register(word.rn(), 8));
  } else if (word.is(0xff000000, 0xd4000000)) {
    steps.add(word.is_system_call() ? system_call : trap, {}, {}, {});
  } else if (word.is(0xffe00000, 0xd5200000)) {  // mrs
    steps.forget(target_register(word.rd(), 8));
  } else if (word.is(0xffe00000, 0xd5000000)) {  // Hints, barriers, and writes to system registers.
    steps.add(nothing, {}, {}, {});
  }
}

// Vector registers are followed only as far as compilers use them to copy and to clear memory.
void decode_vector(Word word, Steps& steps) {
  constexpr std::uint8_t whole = 16;
  const bool is_conversion = word.is(0x5f20fc00, 0x1e200000) || word.is(0x5f200000, 0x1e000000);
  const unsigned conversion = word.field(16, 3);
  if (word.is(0xfffffc00, 0x9e670000)) {  // fmov d, x
    steps.move(vector_register(word.rd(), whole), source_register(word.rn(), 8));
  } else if (word.is(0xfffffc00, 0x9e660000)) {  // fmov x, d
    steps.move(target_register(word.rd(), 8), vector_register(word.rn(), 8));
  } else if (word.is(0xbfffffe0, 0x0f000400) || word.is(0x9fffffe0, 0x0f00e400)) {  // movi v, 0
    steps.move(vector_register(word.rd(), whole), immediate(0));
  } else if (word.is(0x5f203c00, 0x1e202000) || word.is(0x5f200c00, 0x1e200400)) {  // fcmp and fccmp
    steps.add(Operation::other, {}, {}, {}).sets_flags = true;
  } else if ((is_conversion && conversion != 2 && conversion != 3 && conversion != 7) ||
             word.is(0xbfe0ec00, 0x0e002c00)) {  // To an integer, or smov and umov.
    steps.forget(target_register(word.rd(), 8));
  } else {
    steps.forget(vector_register(word.rd(), 8));
    steps.forget(in_register(vector_register(word.rd(), 8).base + 1, 8));
  }
}

}  // namespace

struct Decoder::Library {};

Decoder::Decoder() = default;
Decoder::~Decoder() = default;

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): the decoder for x86-64 has state.
std::optional<Instruction> Decoder::decode(Address address, Memory& code) {
  Steps steps(address - address % word_length);
  const auto word = code.read<Word>(steps.address());
  if (!word) return std::nullopt;
  if (const auto slot = slot_of_stub(steps.address(), code)) {
    steps.add(Operation::jump, {}, {}, {.kind = Operand::Kind::in_memory, .number = *slot});
  } else if (word->is(0x1c000000, 0x10000000)) {
    decode_with_immediate(*word, steps);
  } else if (word->is(0x1c000000, 0x14000000)) {
    decode_branch_or_system(*word, steps, code);
  } else if (word->is(0x0a000000, 0x08000000)) {
    decode_load_or_store(*word, steps);
  } else if (word->is(0x0e000000, 0x0a000000)) {
    decode_with_registers(*word, steps);
  } else if (word->is(0x0e000000, 0x0e000000)) {
    decode_vector(*word, steps);
  }
  return steps.at(address);
}

}  // namespace poolstat::capture::processor
