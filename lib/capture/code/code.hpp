// The target's machine code: its instructions, what its calls lead to, and the shape of its functions.
//
// The code is untrusted. Each instruction is decoded once, and a function is followed only up to a limit.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "capture/arch/instruction.hpp"
#include "capture/code/known_functions.hpp"

namespace poolstat::capture {

// Where the names of functions come from.
class FunctionNames {
 public:
  virtual ~FunctionNames() = default;
  // The function that starts at this address, or nothing.
  virtual std::string function_at(Address start) = 0;
  // The function whose address the dynamic loader puts in this slot, whether or not it has yet, or nothing.
  virtual std::string import_at(Address slot) = 0;
  // False for what is no code, and for code that is not worth emulating.
  virtual bool may_enter(Address address) = 0;
  // Whether the word is in a module's read-only data, as those of the global offset table are.
  virtual bool is_constant(Address address) = 0;
};

struct Callee {
  Effect effect = Effect::unknown;
  Address entry = 0;  // Zero if the function cannot be entered.
  bool is_import = false;

  [[nodiscard]] bool never_returns() const { return effect == Effect::exits || effect == Effect::aborts; }
};

// The instructions that can be reached from a function's start without a call. This takes in its cold parts, and the
// functions of the same module that it jumps to at its end.
struct FunctionGraph {
  std::map<Address, std::vector<Address>> predecessors;  // By instruction.
  bool is_complete = true;                               // False if it has a jump table, or is too large.
};

using AddressSet = std::unordered_set<Address>;

class Code {
 public:
  // `memory` may be a cache. The slots of imported functions change, so they are read from `live_memory`.
  Code(Memory& memory, Memory& live_memory, FunctionNames& names)
      : memory_(memory), live_memory_(live_memory), names_(names) {}

  // Forgets each imported function that could not be entered, since the dynamic loader may have bound it by now.
  void forget_unbound_imports();

  // Null if there is no valid instruction. The pointer stays valid.
  const processor::Instruction* at(Address address);
  [[nodiscard]] std::size_t instructions_decoded() const { return instructions_.size(); }

  // The pointer at this address, if it never changes. Code for arm64 finds the variables of other files so.
  std::optional<Address> constant_at(Address address);

  Callee callee_at(Address target);
  // What a call or a jump leads to, if the instruction alone says so.
  std::optional<Callee> callee_of(const processor::Instruction& instruction);
  // The same for a jump, but only if it leaves for a known or an imported function.
  std::optional<Callee> tail_callee_of(const processor::Instruction& instruction);

  std::vector<Address> successors_of(const processor::Instruction& instruction);
  const FunctionGraph& graph_of(Address function_start);
  // The instructions of the function from which one of `targets` can be reached, and the targets themselves.
  AddressSet leading_to(Address function_start, std::vector<Address> targets);
  // True if the code from here on only reports a fault, as after a failed assertion or stack check.
  bool only_aborts(Address address);

 private:
  Callee import_in(Address slot);
  bool uses_jump_table(const processor::Instruction& jump, const FunctionGraph& graph);

  Memory& memory_;
  Memory& live_memory_;
  FunctionNames& names_;
  processor::Decoder decoder_;
  std::unordered_map<Address, std::optional<processor::Instruction>> instructions_;
  std::unordered_map<Address, Callee> callees_, imports_;
  std::unordered_map<Address, FunctionGraph> graphs_;
};

}  // namespace poolstat::capture
