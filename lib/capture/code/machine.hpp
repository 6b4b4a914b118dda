// The effect of one instruction on registers, flags and memory. Jumps and calls are left to whoever drives it.
#pragma once

#include <array>

#include "capture/code/expressions.hpp"

namespace poolstat::capture {

// The flags are kept as the two numbers that were last compared.
struct Flags {
  ExpressionId left = 0, right = 0;
  std::uint8_t size = 8;
  bool is_known = false;
  bool has_carry = false;  // If not, only signed comparisons and equality can be read from them.
};

struct MachineState {
  std::array<ExpressionId, processor::register_count> registers{};
  Flags flags;
};

// What the machine runs on. Nothing that it stores ever reaches the target.
class Surroundings {
 public:
  virtual ~Surroundings() = default;
  virtual ExpressionId load(ExpressionId address, std::uint8_t size) = 0;
  virtual void store(ExpressionId address, std::uint8_t size, ExpressionId value) = 0;
  // A new unknown value for a register. `which` is its number.
  virtual ExpressionId unknown(int which) = 0;
};

class Machine {
 public:
  Machine(Expressions& expressions, Surroundings& surroundings, MachineState& state)
      : expressions_(expressions), surroundings_(surroundings), state_(state) {}

  void execute(const processor::Instruction& instruction);

  ExpressionId read(const processor::Operand& operand);
  ExpressionId address_of(const processor::Operand& operand);
  Test test_of_jump(const processor::Instruction& jump);

  // Puts it where a call instruction would.
  void leave_return_address(Address address);
  // Makes unknown all that a called function may change in the registers.
  void forget_scratch_registers();

 private:
  Test test(processor::Condition condition);
  void push(ExpressionId value);
  ExpressionId pop();
  void write(const processor::Operand& operand, ExpressionId value);
  void copy(const processor::Instruction& instruction);
  void calculate(const processor::Instruction& instruction);
  void calculate_with_carry(const processor::Instruction& instruction);
  void calculate_two_results(const processor::Instruction& instruction);
  void calculate_quotient(const processor::Instruction& instruction);
  void exchange(const processor::Instruction& instruction);
  void forget_results(const processor::Instruction& instruction);

  Expressions& expressions_;
  Surroundings& surroundings_;
  MachineState& state_;
};

}  // namespace poolstat::capture
