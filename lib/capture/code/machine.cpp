#include "capture/code/machine.hpp"

#include <algorithm>
#include <bit>

namespace poolstat::capture {
namespace {

using processor::Instruction;
using processor::Operand;
using processor::Operation;

constexpr std::uint8_t word_size = 8;
constexpr int for_no_register = processor::register_count;  // Labels an unknown that is not a register's new value.

Form form_of(Operation operation) {
  switch (operation) {
    case Operation::add: return Form::add;
    case Operation::multiply: return Form::multiply;
    case Operation::bit_and:
    case Operation::test_bits: return Form::bit_and;
    case Operation::bit_or: return Form::bit_or;
    case Operation::bit_xor: return Form::bit_xor;
    case Operation::shift_left: return Form::shift_left;
    case Operation::shift_right: return Form::shift_right;
    case Operation::shift_right_signed: return Form::shift_right_signed;
    case Operation::multiply_high: return Form::product_high;
    case Operation::multiply_high_signed: return Form::product_high_signed;
    default: return Form::subtract;
  }
}

// One 8-byte half of a vector operand. The upper half of a narrower operand is zero.
Operand lane_of(Operand operand, int lane) {
  if (operand.size <= word_size && lane > 0) return {.kind = Operand::Kind::immediate};
  operand.size = std::min(operand.size, word_size);
  if (operand.kind == Operand::Kind::in_register) operand.base += lane;
  if (operand.kind == Operand::Kind::in_memory) operand.number += static_cast<std::uint64_t>(lane) * word_size;
  return operand;
}

}  // namespace

ExpressionId Machine::address_of(const Operand& operand) {
  if (operand.kind != Operand::Kind::in_memory) return surroundings_.unknown(for_no_register);
  ExpressionId sum =
      operand.base != Operand::no_register ? state_.registers.at(operand.base) : expressions_.constant(0);
  if (operand.index != Operand::no_register) {
    const ExpressionId scale = expressions_.constant(operand.scale);
    sum = expressions_.combine(Form::add, sum,
                               expressions_.combine(Form::multiply, state_.registers.at(operand.index), scale));
  }
  return expressions_.plus(sum, operand.number);
}

ExpressionId Machine::read(const Operand& operand) {
  switch (operand.kind) {
    case Operand::Kind::immediate: return expressions_.constant(operand.number);
    case Operand::Kind::in_register: return expressions_.truncate(state_.registers.at(operand.base), operand.size);
    case Operand::Kind::in_memory: return surroundings_.load(address_of(operand), std::min(operand.size, word_size));
    default: return surroundings_.unknown(for_no_register);
  }
}

// A write to the lowest byte of a register clears the rest here. Compilers rely on the rest only when it is zero.
void Machine::write(const Operand& operand, ExpressionId value) {
  value = expressions_.truncate(value, operand.size);
  if (operand.kind == Operand::Kind::in_register) state_.registers.at(operand.base) = value;
  if (operand.kind == Operand::Kind::in_memory) surroundings_.store(address_of(operand), operand.size, value);
}

Test Machine::test(processor::Condition condition) {
  using processor::Comparison;
  const Flags& flags = state_.flags;
  const bool needs_carry = condition.comparison == Comparison::below || condition.comparison == Comparison::above;
  if (flags.is_known && condition.comparison != Comparison::unknown && (flags.has_carry || !needs_carry))
    return expressions_.test(condition, flags.left, flags.right, flags.size);
  return expressions_.test({Comparison::equal}, surroundings_.unknown(for_no_register), expressions_.constant(0), 8);
}

Test Machine::test_of_jump(const Instruction& jump) {
  if (jump.condition.bits == 0) return test(jump.condition);
  ExpressionId value = read(jump.left);
  if (jump.condition.bits != ~std::uint64_t{0})
    value = expressions_.combine(Form::bit_and, value, expressions_.constant(jump.condition.bits));
  return expressions_.test(jump.condition, value, expressions_.constant(0), jump.left.size);
}

void Machine::leave_return_address(Address address) {
  if (!processor::link_register) return push(expressions_.constant(address));
  state_.registers.at(*processor::link_register) = expressions_.constant(address);
}

void Machine::push(ExpressionId value) {
  ExpressionId& sp = state_.registers[processor::stack_pointer];
  sp = expressions_.plus(sp, -std::uint64_t{word_size});
  surroundings_.store(sp, word_size, value);
}

ExpressionId Machine::pop() {
  ExpressionId& sp = state_.registers[processor::stack_pointer];
  const ExpressionId value = surroundings_.load(sp, word_size);
  sp = expressions_.plus(sp, word_size);
  return value;
}

void Machine::forget_scratch_registers() {
  const ExpressionId any_lane = surroundings_.unknown(processor::first_vector_lane);
  for (int number = 0; number < processor::register_count; ++number) {
    if (number == processor::stack_pointer || std::ranges::count(processor::preserved_registers, number) > 0) continue;
    state_.registers.at(number) = number < processor::first_vector_lane ? surroundings_.unknown(number) : any_lane;
  }
  state_.flags = {};
}

void Machine::copy(const Instruction& instruction) {
  const ExpressionId low = read(lane_of(instruction.right, 0));
  if (instruction.target.size > word_size) write(lane_of(instruction.target, 1), read(lane_of(instruction.right, 1)));
  write(lane_of(instruction.target, 0), low);
}

void Machine::calculate(const Instruction& instruction) {
  const Operation operation = instruction.operation;
  const std::uint8_t size = instruction.target.size;
  ExpressionId left = read(instruction.left);
  const ExpressionId right = read(instruction.right);
  if (operation == Operation::shift_right_signed) left = expressions_.extend_sign(left, size);
  const ExpressionId result = expressions_.combine(form_of(operation), left, right);
  if (operation != Operation::compare && operation != Operation::test_bits) write(instruction.target, result);
  if (!instruction.sets_flags) return;
  if (form_of(operation) == Form::subtract) {
    state_.flags = {left, right, size, true, true};
  } else {
    state_.flags = {result, expressions_.constant(0), size, operation != Operation::multiply, false};
  }
}

void Machine::calculate_with_carry(const Instruction& instruction) {
  const Form form = instruction.operation == Operation::add_with_carry ? Form::add : Form::subtract;
  const ExpressionId carry = expressions_.as_number(test({processor::Comparison::below}));
  const ExpressionId partial = expressions_.combine(form, read(instruction.left), read(instruction.right));
  write(instruction.target, expressions_.combine(form, partial, carry));
  state_.flags = {};
}

void Machine::calculate_two_results(const Instruction& instruction) {
  const std::uint8_t size = instruction.target.size;
  const Operand high{.kind = Operand::Kind::in_register, .size = size, .base = processor::high_result_register};
  const bool is_signed = instruction.operation == Operation::multiply_wide_signed;
  const auto input = [&](const Operand& operand) {
    return is_signed ? expressions_.extend_sign(read(operand), size) : read(operand);
  };
  const ExpressionId left = input(instruction.left), right = input(instruction.right);
  state_.flags = {};
  if (instruction.operation == Operation::divide) {
    // Only numbers that are not negative are divided here. For those the signed and unsigned forms agree.
    const bool is_plain =
        expressions_.value(read(high)) == 0 && signed_value(expressions_.value(right).value_or(0), size) > 0;
    write(instruction.target, is_plain ? expressions_.combine(Form::quotient, left, right)
                                       : surroundings_.unknown(instruction.target.base));
    write(high, is_plain ? expressions_.combine(Form::remainder, left, right) : surroundings_.unknown(high.base));
    return;
  }
  const ExpressionId product = expressions_.combine(Form::multiply, left, right);
  write(instruction.target, product);
  write(high, size == word_size
                  ? expressions_.combine(is_signed ? Form::product_high_signed : Form::product_high, left, right)
                  : expressions_.combine(Form::shift_right, product, expressions_.constant(32)));
}

// Only numbers that are not negative are divided here. For those the signed and unsigned forms agree.
void Machine::calculate_quotient(const Instruction& instruction) {
  const ExpressionId left = read(instruction.left), right = read(instruction.right);
  const auto number = [&](ExpressionId id) {
    return signed_value(expressions_.value(id).value_or(~std::uint64_t{0}), instruction.target.size);
  };
  write(instruction.target, number(left) >= 0 && number(right) > 0 ? expressions_.combine(Form::quotient, left, right)
                                                                   : surroundings_.unknown(instruction.target.base));
}

void Machine::exchange(const Instruction& instruction) {
  const std::uint8_t size = instruction.target.size;
  const ExpressionId old = read(instruction.target), given = read(instruction.right);
  if (instruction.operation == Operation::compare_exchange) {
    const ExpressionId expected = read(instruction.left);
    if (instruction.sets_flags) state_.flags = {expected, old, size, true, true};
    const auto succeeds = expressions_.holds(expressions_.test({processor::Comparison::equal}, expected, old, size));
    write(instruction.target, succeeds ? (*succeeds ? given : old) : surroundings_.unknown(for_no_register));
    write(instruction.left, old);
    return;
  }
  const bool adds = instruction.operation == Operation::exchange_add;
  const ExpressionId result = adds ? expressions_.combine(Form::add, old, given) : given;
  // A failed attempt on a spin lock stores what was there, and the next attempt must still be seen to test the lock.
  const bool changes_nothing = instruction.target.kind == Operand::Kind::in_memory && expressions_.value(old) &&
                               expressions_.value(old) == expressions_.value(result);
  write(instruction.target, changes_nothing ? old : result);
  write(instruction.right, old);
  if (instruction.sets_flags) state_.flags = {result, expressions_.constant(0), size, true, false};
}

void Machine::forget_results(const Instruction& instruction) {
  if (instruction.target.kind == Operand::Kind::in_memory) {
    for (int lane = 0; lane * word_size < instruction.target.size; ++lane)
      write(lane_of(instruction.target, lane), surroundings_.unknown(for_no_register));
  }
  for (std::uint64_t left = instruction.overwritten; left != 0; left &= left - 1)
    state_.registers.at(std::countr_zero(left)) = surroundings_.unknown(std::countr_zero(left));
  if (instruction.sets_flags) state_.flags = {};
}

void Machine::execute(const Instruction& instruction) {
  switch (instruction.operation) {
    case Operation::other: forget_results(instruction); break;
    case Operation::move: copy(instruction); break;
    case Operation::move_signed:
      write(instruction.target, expressions_.extend_sign(read(instruction.right), instruction.right.size));
      break;
    case Operation::load_address: write(instruction.target, address_of(instruction.right)); break;
    case Operation::set_if: write(instruction.target, expressions_.as_number(test(instruction.condition))); break;
    case Operation::move_if: {
      const auto moves = expressions_.holds(test(instruction.condition));
      write(instruction.target,
            moves ? read(*moves ? instruction.right : instruction.target) : surroundings_.unknown(for_no_register));
      break;
    }
    case Operation::add_with_carry:
    case Operation::subtract_with_borrow: calculate_with_carry(instruction); break;
    case Operation::multiply_wide:
    case Operation::multiply_wide_signed:
    case Operation::divide: calculate_two_results(instruction); break;
    case Operation::quotient: calculate_quotient(instruction); break;
    case Operation::push: push(read(instruction.right)); break;
    case Operation::pop: write(instruction.target, pop()); break;
    case Operation::leave_frame:
      state_.registers[processor::stack_pointer] = state_.registers[processor::frame_pointer];
      state_.registers[processor::frame_pointer] = pop();
      break;
    case Operation::exchange:
    case Operation::exchange_add:
    case Operation::compare_exchange: exchange(instruction); break;
    case Operation::call:
    case Operation::system_call: forget_scratch_registers(); break;
    default:
      if (instruction.operation >= Operation::add && instruction.operation <= Operation::test_bits)
        calculate(instruction);
  }
}

}  // namespace poolstat::capture
