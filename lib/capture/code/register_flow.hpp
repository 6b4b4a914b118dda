// What the registers hold at each instruction of a function, in terms of what they held when it was entered.
//
// This is a data-flow analysis of the code alone. Stores are not followed: a load stands for whatever is at its
// address.
#pragma once

#include "capture/code/code.hpp"
#include "capture/code/machine.hpp"

namespace poolstat::capture {

using GeneralRegisters = std::array<ExpressionId, processor::general_register_count>;

class RegisterFlow {
 public:
  RegisterFlow(Code& code, Address function_start);

  // Null if the instruction is not reached. At the start, register N is an `initial_register` with the label N.
  [[nodiscard]] const GeneralRegisters* before(Address instruction) const;
  [[nodiscard]] const std::map<Address, GeneralRegisters>& all() const { return before_; }
  Expressions& expressions() { return expressions_; }

  struct Store {
    ExpressionId address = 0, value = 0;
    std::uint8_t size = 0;
  };
  // What a reached instruction writes to memory.
  std::vector<Store> stores_of(const processor::Instruction& instruction);

 private:
  GeneralRegisters step(const processor::Instruction& instruction, std::vector<Store>& stores);
  bool merge(const GeneralRegisters& arriving, Address at, bool is_join);

  Code& code_;
  Expressions expressions_;
  std::map<Address, GeneralRegisters> before_;
};

}  // namespace poolstat::capture
