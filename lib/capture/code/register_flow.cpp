#include "capture/code/register_flow.hpp"

#include <algorithm>
#include <set>

namespace poolstat::capture {
namespace {

// An unknown is labelled with the instruction that made it, so that it is the same each time that is passed.
std::uint64_t label_of_unknown(Address instruction, int which, bool at_join) {
  return instruction << 8U | static_cast<std::uint64_t>(which) << 1U | (at_join ? 1 : 0);
}

class SymbolicMemory final : public Surroundings {
 public:
  SymbolicMemory(Code& code, Expressions& expressions, Address instruction, std::vector<RegisterFlow::Store>& stores)
      : code_(code), expressions_(expressions), instruction_(instruction), stores_(stores) {}

  ExpressionId load(ExpressionId address, std::uint8_t size) override {
    const auto at = size == sizeof(Address) ? expressions_.value(address) : std::nullopt;
    const auto constant = at ? code_.constant_at(*at) : std::nullopt;
    return constant ? expressions_.constant(*constant) : expressions_.load(address, size, std::nullopt);
  }
  void store(ExpressionId address, std::uint8_t size, ExpressionId value) override {
    stores_.push_back({address, value, size});
  }
  ExpressionId unknown(int which) override {
    return expressions_.unknown(label_of_unknown(instruction_, which, false));
  }

 private:
  Code& code_;
  Expressions& expressions_;
  Address instruction_;
  std::vector<RegisterFlow::Store>& stores_;
};

}  // namespace

RegisterFlow::RegisterFlow(Code& code, Address function_start) : code_(code) {
  const FunctionGraph& graph = code.graph_of(function_start);
  if (graph.predecessors.empty()) return;
  for (int number = 0; number < processor::general_register_count; ++number)
    before_[function_start].at(number) = expressions_.input(Form::initial_register, number, std::nullopt);

  constexpr std::size_t passes_limit = 24;
  std::size_t steps_left = graph.predecessors.size() * passes_limit;
  std::vector<Store> stores;
  for (std::set<Address> pending{function_start}; !pending.empty(); stores.clear()) {
    if (steps_left-- == 0) {
      before_.clear();
      return;
    }
    const processor::Instruction& instruction = *code.at(pending.extract(pending.begin()).value());
    const GeneralRegisters after = step(instruction, stores);
    for (const Address next : code.successors_of(instruction)) {
      const auto entry = graph.predecessors.find(next);
      if (entry != graph.predecessors.end() && merge(after, next, entry->second.size() > 1 || next == function_start))
        pending.insert(next);
    }
  }
}

GeneralRegisters RegisterFlow::step(const processor::Instruction& instruction, std::vector<Store>& stores) {
  SymbolicMemory memory(code_, expressions_, instruction.address, stores);
  MachineState state;
  state.registers.fill(memory.unknown(processor::first_vector_lane));
  std::ranges::copy(before_.at(instruction.address), state.registers.begin());
  Machine(expressions_, memory, state).execute(instruction);
  GeneralRegisters after{};
  std::copy_n(state.registers.begin(), after.size(), after.begin());
  return after;
}

// Returns whether anything changed.
bool RegisterFlow::merge(const GeneralRegisters& arriving, Address at, bool is_join) {
  const auto [entry, is_new] = before_.try_emplace(at, arriving);
  GeneralRegisters& known = entry->second;
  if (is_new || known == arriving) return is_new;
  if (!is_join) {
    known = arriving;
    return true;
  }
  // Real paths agree on the stack pointer. This one ran on past a call that does not return.
  if (known[processor::stack_pointer] != arriving[processor::stack_pointer]) return false;
  const GeneralRegisters old = known;
  for (int number = 0; number < processor::general_register_count; ++number) {
    if (known.at(number) != arriving.at(number))
      known.at(number) = expressions_.unknown(label_of_unknown(at, number, true));
  }
  return known != old;
}

const GeneralRegisters* RegisterFlow::before(Address instruction) const {
  const auto found = before_.find(instruction);
  return found != before_.end() ? &found->second : nullptr;
}

std::vector<RegisterFlow::Store> RegisterFlow::stores_of(const processor::Instruction& instruction) {
  std::vector<Store> stores;
  if (instruction.target.kind == processor::Operand::Kind::in_memory &&
      instruction.operation != processor::Operation::push)
    step(instruction, stores);
  return stores;
}

}  // namespace poolstat::capture
