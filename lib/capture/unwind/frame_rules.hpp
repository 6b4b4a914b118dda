// Works out from a function's machine code what unwind information would say: where its caller's registers are.
//
// The code is untrusted, so each search takes a limited number of steps. Its answers are kept.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "capture/arch/instruction.hpp"

namespace poolstat::capture {

// A value, in terms of the registers at some starting point.
struct Origin {
  enum class Kind : std::uint8_t { unknown, sum, stored_at_sum };
  Kind kind = Kind::unknown;
  int base = 0;
  std::int64_t offset = 0;
  auto operator<=>(const Origin&) const = default;
};

// The caller's registers, in terms of those of the frame.
struct FrameRule {
  Origin return_address, stack_pointer;
  std::array<Origin, processor::preserved_registers.size()> preserved;
};

class FrameRules {
 public:
  explicit FrameRules(Memory& code) : code_(code) {}

  // Follows the code from `pc` to a return, past as few calls as it can. Empty if the function never returns.
  const std::optional<FrameRule>& by_epilogue(Address pc, bool is_in_call);

  // Follows the code from the function's start. Empty if that does not lead to `pc`.
  const std::optional<FrameRule>& by_prologue(Address function, Address pc, bool is_in_call);

  // The rule at each call that the function makes, by its return address.
  const std::map<Address, FrameRule>& at_calls_in(Address function);

  // Whether this return address is in code of the form `finish(function(argument))`, where `function` is a pointer.
  // That is how musl runs main, and each thread's function.
  bool passes_result_on(Address return_address);

 private:
  struct Path;
  // Shows each instruction that can be reached to `visit`, before its effect, until that returns true.
  void follow(Path start, const std::function<bool(const processor::Instruction&, const Path&)>& visit);
  const processor::Instruction* instruction_at(Address address);

  Memory& code_;
  processor::Decoder decoder_;
  std::unordered_map<Address, std::optional<processor::Instruction>> instructions_;
  std::map<std::pair<Address, bool>, std::optional<FrameRule>> by_epilogue_;
  std::map<std::tuple<Address, Address, bool>, std::optional<FrameRule>> by_prologue_;
  std::unordered_map<Address, std::map<Address, FrameRule>> at_calls_;
};

}  // namespace poolstat::capture
