// Collects the steps that one instruction of arm64 is split into. The files aarch64_decoder*.cpp add them.
#pragma once

#include <vector>

#include "capture/arch/aarch64_word.hpp"
#include "capture/arch/instruction.hpp"

namespace poolstat::capture::processor {

class Steps {
 public:
  explicit Steps(Address address) : address_(address) {}

  // The reference is valid until the next step is added.
  Instruction& add(Operation operation, Operand target, Operand left, Operand right) {
    return steps_.emplace_back(Instruction{.operation = operation, .target = target, .left = left, .right = right});
  }
  void move(Operand target, Operand source) { add(Operation::move, target, {}, source); }
  void forget(Operand target) { move(target, {}); }
  Instruction& branch(Operation operation, Address target) { return add(operation, {}, {}, immediate(target)); }

  [[nodiscard]] Address address() const { return address_; }

  // The step that has this address. The last one ends where the instruction does.
  [[nodiscard]] std::optional<Instruction> at(Address address) const {
    const std::size_t index = address - address_;
    if (index >= steps_.size()) return std::nullopt;
    Instruction step = steps_[index];
    step.address = address;
    step.end = index + 1 < steps_.size() ? address + 1 : address_ + word_length;
    return step;
  }

 private:
  Address address_;
  std::vector<Instruction> steps_;
};

// The made-up registers, 0 and 1.
inline Operand temporary(int which, std::uint8_t size = 8) {
  return in_register(general_register_count - 2 + which, size);
}

// Most instructions take number 31 to mean zero as an input, and nothing as a result. The rest use in_register.
inline Operand source_register(int number, std::uint8_t size) {
  return number != stack_pointer ? in_register(number, size) : Operand{.kind = Operand::Kind::immediate, .size = size};
}
inline Operand target_register(int number, std::uint8_t size) {
  return number != stack_pointer ? in_register(number, size) : temporary(1, size);
}
inline Operand vector_register(int number, std::uint8_t size) {
  return in_register(first_vector_lane + 2 * number, size);
}

inline Condition condition_of(unsigned code) {
  using enum Comparison;
  constexpr auto even_codes = std::to_array<Condition>(  // eq, hs, mi, vs, hi, ge, gt, al
      {{equal}, {below, true}, {negative}, {unknown}, {above}, {less, true}, {greater}, {unknown}});
  Condition condition = even_codes.at(code / 2);
  condition.negated = condition.negated != (code % 2 == 1);
  return condition;
}

// Each adds the steps for one of the manual's groups of encodings. It adds none for a word that is not valid.
void decode_with_immediate(Word word, Steps& steps);
void decode_with_registers(Word word, Steps& steps);
void decode_load_or_store(Word word, Steps& steps);

// Adds a step that extends a register as the three bits of `option` say, unless it needs none. Returns the result.
Operand extend_register(int number, unsigned option, Steps& steps);

}  // namespace poolstat::capture::processor
