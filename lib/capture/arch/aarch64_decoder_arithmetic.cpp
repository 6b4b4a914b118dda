// The instructions of arm64 that compute with the general registers.
#include <bit>
#include <utility>

#include "capture/arch/aarch64_steps.hpp"

namespace poolstat::capture::processor {
namespace {

std::uint8_t size_of(Word word) { return word.bit(31) ? 8 : 4; }
std::uint64_t lowest_bits(unsigned count) { return count >= 64 ? UINT64_MAX : (std::uint64_t{1} << count) - 1; }

// The number in a logical instruction: a run of ones, rotated within an element that is then repeated.
std::optional<std::uint64_t> bit_pattern_of(Word word) {
  const unsigned element = std::bit_floor(word.field(22, 1) << 6U | (~word.field(10, 6) & 63U));
  if (element < 2) return std::nullopt;
  std::uint64_t pattern = lowest_bits(word.field(10, 6) % element + 1);
  for (unsigned width = element; width < 64; width *= 2) pattern |= pattern << width;
  return std::rotr(pattern, static_cast<int>(word.field(16, 6))) & lowest_bits(size_of(word) * 8U);
}

// 1, 2 or 4 if the mask keeps just so many of the lowest bytes, or else 0.
std::uint8_t bytes_kept_by(std::uint64_t mask) {
  return mask == UINT8_MAX ? 1 : mask == UINT16_MAX ? 2 : mask == UINT32_MAX ? 4 : 0;
}

void add_or_subtract(Word word, Operand left, Operand right, bool may_write_stack_pointer, Steps& steps) {
  const bool subtracts = word.bit(30), sets_flags = word.bit(29);
  const Operand target = may_write_stack_pointer && !sets_flags ? in_register(word.rd(), size_of(word))
                                                                : target_register(word.rd(), size_of(word));
  Operation operation = subtracts ? Operation::subtract : Operation::add;
  if (sets_flags && !subtracts && right.kind == Operand::Kind::immediate && right.number != 0) {
    operation = Operation::subtract;  // This is how a negative number is compared with.
    right.number = -right.number;
  }
  steps.add(operation, target, left, right).sets_flags = sets_flags;
}

Operation logical_operation_of(Word word) {
  using enum Operation;
  return std::array{bit_and, bit_or, bit_xor, bit_and}.at(word.field(29, 2));
}

void decode_logical_with_immediate(Word word, Steps& steps) {
  const auto pattern = bit_pattern_of(word);
  if (!pattern) return;
  const bool sets_flags = word.field(29, 2) == 3;
  const Operand target = sets_flags ? target_register(word.rd(), size_of(word)) : in_register(word.rd(), size_of(word));
  if (logical_operation_of(word) == Operation::bit_and && bytes_kept_by(*pattern) != 0) {
    steps.move(target, source_register(word.rn(), bytes_kept_by(*pattern)));
    if (sets_flags) steps.add(Operation::compare, target, target, immediate(0)).sets_flags = true;
    return;
  }
  steps.add(logical_operation_of(word), target, source_register(word.rn(), size_of(word)), immediate(*pattern))
      .sets_flags = sets_flags;
}

// sbfm, bfm and ubfm, which stand for all shifts by a number, all extensions, and the moves of bit fields.
void decode_bit_field(Word word, Steps& steps) {
  using enum Operation;
  const std::uint8_t size = size_of(word);
  const unsigned width = size * 8U, rotation = word.field(16, 6), top = word.field(10, 6);
  if (rotation >= width || top >= width) return;
  const Operand target = target_register(word.rd(), size), source = source_register(word.rn(), size);
  const bool is_signed = word.field(29, 2) == 0, keeps_rest = word.field(29, 2) == 1, extracts = top >= rotation;
  const unsigned from = extracts ? rotation : 0, to = extracts ? 0 : width - rotation, length = top + 1 - from;
  const std::uint8_t bytes = from == 0 ? bytes_kept_by(lowest_bits(length)) : 0;
  const Operand field = temporary(0, size);
  if (extracts && top == width - 1) {
    steps.add(is_signed ? shift_right_signed : shift_right, keeps_rest ? field : target, source, immediate(from));
  } else if (!keeps_rest && to + length == width) {
    steps.add(shift_left, target, source, immediate(to));
  } else if (!keeps_rest && bytes != 0) {
    steps.add(is_signed ? move_signed : move, target, {}, source_register(word.rn(), bytes));
    if (to != 0) steps.add(shift_left, target, target, immediate(to));
  } else if (is_signed) {
    steps.add(shift_left, field, source, immediate(width - 1 - top));
    steps.add(shift_right_signed, target, field, immediate(width - length - to));
  } else {
    steps.add(extracts ? shift_right : shift_left, field, source, immediate(from + to));
    steps.add(bit_and, keeps_rest ? field : target, field, immediate(lowest_bits(length) << to));
  }
  if (!keeps_rest) return;
  steps.add(bit_and, target, target, immediate(~(lowest_bits(length) << to)));
  steps.add(bit_or, target, target, field);
}

// The second input of an instruction that may shift it first.
Operand shifted_register(Word word, Steps& steps) {
  using enum Operation;
  const Operand source = source_register(word.rm(), size_of(word)), shifted = temporary(0, size_of(word));
  if (word.field(10, 6) == 0) return source;
  if (word.field(22, 2) == 3) return {};  // A rotation.
  steps.add(std::array{shift_left, shift_right, shift_right_signed}.at(word.field(22, 2)), shifted, source,
            immediate(word.field(10, 6)));
  return shifted;
}

void decode_logical_with_registers(Word word, Steps& steps) {
  const std::uint8_t size = size_of(word);
  Operand right = shifted_register(word, steps);
  if (word.bit(21)) {
    steps.add(Operation::bit_xor, temporary(0, size), right, immediate(UINT64_MAX));
    right = temporary(0, size);
  }
  steps.add(logical_operation_of(word), target_register(word.rd(), size), source_register(word.rn(), size), right)
      .sets_flags = word.field(29, 2) == 3;
}

// ccmp is how `a && b` is compiled without a branch. It becomes a branch again here, so that each test is seen by
// itself.
void decode_conditional_compare(Word word, Steps& steps) {
  const std::uint8_t size = size_of(word);
  const Operand discarded = temporary(1, size);
  steps.branch(Operation::jump_if, steps.address() + 3).condition = condition_of(word.field(12, 4));

  // Otherwise the instruction gives the flags itself. These two numbers compare in the same way.
  const bool is_equal = word.bit(2), is_less = word.bit(3) != word.bit(0), is_below = !word.bit(1);
  using Pair = std::pair<std::uint64_t, std::uint64_t>;
  const Pair unequal = is_less ? (is_below ? Pair(0, 1) : Pair(UINT64_MAX, 0)) : Pair(1, is_below ? UINT64_MAX : 0);
  const auto [left, right] = is_equal ? Pair(0, 0) : unequal;
  steps.add(Operation::compare, discarded, immediate(left), immediate(right)).sets_flags = true;
  steps.branch(Operation::jump, steps.address() + word_length);

  const std::uint64_t number = word.field(16, 5);
  const Operand other = word.bit(11) ? immediate(word.bit(30) ? number : -number) : source_register(word.rm(), size);
  const Operation operation = word.bit(30) || word.bit(11) ? Operation::compare : Operation::add;
  steps.add(operation, discarded, source_register(word.rn(), size), other).sets_flags = true;
}

// csel, csinc, csinv and csneg.
void decode_select(Word word, Steps& steps) {
  using enum Operation;
  const std::uint8_t size = size_of(word);
  const Operand target = target_register(word.rd(), size), chosen = temporary(0, size);
  const Operand otherwise = source_register(word.rm(), size);
  if (word.is(0x401f07e0, 0x001f07e0)) {  // cset
    steps.add(set_if, target, {}, {}).condition = condition_of(word.field(12, 4) ^ 1U);
    return;
  }
  if (word.bit(30) && word.bit(10)) {
    steps.add(subtract, chosen, immediate(0), otherwise);
  } else {
    steps.add(word.bit(30) ? bit_xor : add, chosen, otherwise,
              immediate(word.bit(30) ? UINT64_MAX : word.field(10, 1)));
  }
  steps.add(move_if, chosen, {}, source_register(word.rn(), size)).condition = condition_of(word.field(12, 4));
  steps.move(target, chosen);
}

void decode_multiplication(Word word, Steps& steps) {
  using enum Operation;
  const std::uint8_t size = size_of(word);
  const bool is_unsigned = word.bit(23), is_widening = word.bit(21);
  const Operand target = target_register(word.rd(), size);
  Operand left = source_register(word.rn(), is_widening ? 4 : size);
  Operand right = source_register(word.rm(), is_widening ? 4 : size);
  if (word.bit(22)) {
    steps.add(is_unsigned ? multiply_high : multiply_high_signed, target, left, right);
    return;
  }
  if (is_widening && !is_unsigned) {
    steps.add(move_signed, temporary(0), {}, std::exchange(left, temporary(0)));
    steps.add(move_signed, temporary(1), {}, std::exchange(right, temporary(1)));
  }
  steps.add(multiply, temporary(0, size), left, right);
  steps.add(word.bit(15) ? subtract : add, target, source_register(word.ra(), size), temporary(0, size));
}

}  // namespace

Operand extend_register(int number, unsigned option, Steps& steps) {
  const Operand part = source_register(number, static_cast<std::uint8_t>(1U << (option % 4)));
  if (part.size == 8 && number != stack_pointer) return part;
  steps.add(option >= 4 ? Operation::move_signed : Operation::move, temporary(0), {}, part);
  return temporary(0);
}

void decode_with_immediate(Word word, Steps& steps) {
  const Operand target = target_register(word.rd(), size_of(word));
  switch (word.field(23, 3)) {
    case 0:
    case 1: return steps.move(target_register(word.rd(), 8), immediate(word.relative_address(steps.address())));
    case 2:
      return add_or_subtract(word, in_register(word.rn(), size_of(word)), immediate(word.added_number()), true, steps);
    case 4: return decode_logical_with_immediate(word, steps);
    case 5:
      if (word.field(29, 2) != 3) return steps.move(target, immediate(word.moved_number()));
      steps.add(Operation::bit_and, target, target, immediate(~(std::uint64_t{UINT16_MAX} << 16 * word.field(21, 2))));
      steps.add(Operation::bit_or, target, target, immediate(word.moved_number()));
      return;
    case 6: return decode_bit_field(word, steps);
    default: return steps.forget(target);
  }
}

void decode_with_registers(Word word, Steps& steps) {
  using enum Operation;
  const std::uint8_t size = size_of(word);
  const Operand target = target_register(word.rd(), size);
  const Operand left = source_register(word.rn(), size), right = source_register(word.rm(), size);
  if (word.is(0x1f000000, 0x0a000000)) {
    decode_logical_with_registers(word, steps);
  } else if (word.is(0x1f200000, 0x0b000000)) {
    add_or_subtract(word, left, shifted_register(word, steps), false, steps);
  } else if (word.is(0x1f200000, 0x0b200000)) {
    Operand extended = extend_register(word.rm(), word.field(13, 3), steps);
    if (word.field(10, 3) != 0)
      steps.add(shift_left, temporary(0), std::exchange(extended, temporary(0)), immediate(word.field(10, 3)));
    add_or_subtract(word, in_register(word.rn(), size), extended, true, steps);
  } else if (word.is(0x3fe00410, 0x3a400000)) {
    decode_conditional_compare(word, steps);
  } else if (word.is(0x3fe00800, 0x1a800000)) {
    decode_select(word, steps);
  } else if (word.is(0x7f000000, 0x1b000000)) {
    decode_multiplication(word, steps);
  } else if (word.is(0x7fe0f800, 0x1ac00800)) {
    steps.add(quotient, target, left, right);
  } else if (word.is(0x7fe0f000, 0x1ac02000) && word.field(10, 2) != 3) {
    steps.add(bit_and, temporary(0, size), right, immediate(size * 8U - 1));
    steps.add(std::array{shift_left, shift_right, shift_right_signed}.at(word.field(10, 2)), target, left,
              temporary(0, size));
  } else {
    steps.forget(target);
    if (word.bit(29)) steps.add(other, {}, {}, {}).sets_flags = true;
  }
}

}  // namespace poolstat::capture::processor
