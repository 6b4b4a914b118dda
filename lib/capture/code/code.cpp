#include "capture/code/code.hpp"

#include <algorithm>

namespace poolstat::capture {
namespace {

using processor::Instruction;
using processor::Operand;
using processor::Operation;

constexpr std::size_t function_size_limit = 20'000;  // In instructions.

bool is_at_fixed_address(const Operand& operand) {
  return operand.kind == Operand::Kind::in_memory && operand.base == Operand::no_register &&
         operand.index == Operand::no_register;
}

}  // namespace

const Instruction* Code::at(Address address) {
  const auto [known, is_new] = instructions_.try_emplace(address);
  if (is_new) known->second = decoder_.decode(address, memory_);
  return known->second ? &*known->second : nullptr;
}

void Code::forget_unbound_imports() {
  for (auto* known : {&callees_, &imports_})
    std::erase_if(*known, [](const auto& one) { return one.second.is_import && one.second.entry == 0; });
}

std::optional<Address> Code::constant_at(Address address) {
  return names_.is_constant(address) ? memory_.read<Address>(address) : std::nullopt;
}

Callee Code::import_in(Address slot) {
  if (const auto known = imports_.find(slot); known != imports_.end()) return known->second;
  const std::string name = names_.import_at(slot);
  // Until its first call, a slot leads to the dynamic loader and not to the start of a function.
  const Address bound = live_memory_.read<Address>(slot).value_or(0);
  const bool may_enter = !name.empty() && names_.may_enter(bound) && !names_.function_at(bound).empty();
  return imports_[slot] = {effect_of_function(name), may_enter ? bound : 0, !name.empty()};
}

Callee Code::callee_at(Address target) {
  if (const auto known = callees_.find(target); known != callees_.end()) return known->second;
  const Instruction* first = at(target);
  if (first != nullptr && first->operation == Operation::nothing) first = at(first->end);
  if (first != nullptr && first->operation == Operation::jump && is_at_fixed_address(first->right)) {
    if (const Callee import = import_in(first->right.number); import.is_import) return callees_[target] = import;
  }
  return callees_[target] = {effect_of_function(names_.function_at(target)), names_.may_enter(target) ? target : 0};
}

std::optional<Callee> Code::callee_of(const Instruction& instruction) {
  if (instruction.right.kind == Operand::Kind::immediate) return callee_at(instruction.right.number);
  if (!is_at_fixed_address(instruction.right)) return std::nullopt;
  const Callee import = import_in(instruction.right.number);
  return import.is_import ? std::optional(import) : std::nullopt;
}

std::optional<Callee> Code::tail_callee_of(const Instruction& instruction) {
  const auto callee = instruction.operation == Operation::jump ? callee_of(instruction) : std::nullopt;
  return callee && (callee->is_import || callee->effect != Effect::unknown) ? callee : std::nullopt;
}

std::vector<Address> Code::successors_of(const Instruction& instruction) {
  switch (instruction.operation) {
    case Operation::trap:
    case Operation::return_to_caller: return {};
    case Operation::jump_if: return {instruction.end, instruction.right.number};
    case Operation::jump:
      if (instruction.right.kind != Operand::Kind::immediate || tail_callee_of(instruction)) return {};
      return {instruction.right.number};
    case Operation::call:
      if (const auto callee = callee_of(instruction); callee && callee->never_returns()) return {};
      return {instruction.end};
    default: return {instruction.end};
  }
}

// A jump through a table has an index, or adds the table's entry to a base just before. Any other is a tail call.
bool Code::uses_jump_table(const Instruction& jump, const FunctionGraph& graph) {
  if (jump.right.kind == Operand::Kind::in_memory) return jump.right.index != Operand::no_register;
  return jump.right.kind == Operand::Kind::in_register &&
         std::ranges::any_of(graph.predecessors.at(jump.address), [&](Address before) {
           return at(before)->operation == Operation::add && at(before)->target.base == jump.right.base;
         });
}

const FunctionGraph& Code::graph_of(Address function_start) {
  const auto [known, is_new] = graphs_.try_emplace(function_start);
  FunctionGraph& graph = known->second;
  if (!is_new) return graph;
  graph.is_complete = at(function_start) != nullptr;
  if (!graph.is_complete) return graph;
  graph.predecessors[function_start];
  for (std::vector<Address> pending{function_start}; !pending.empty();) {
    const Instruction& instruction = *at(pending.back());
    pending.pop_back();
    if (instruction.operation == Operation::jump && uses_jump_table(instruction, graph)) graph.is_complete = false;
    for (const Address next : successors_of(instruction)) {
      if (at(next) == nullptr || graph.predecessors.size() >= function_size_limit) {
        graph.is_complete = false;
        continue;
      }
      const auto [entry, is_first_visit] = graph.predecessors.try_emplace(next);
      entry->second.push_back(instruction.address);
      if (is_first_visit) pending.push_back(next);
    }
  }
  return graph;
}

AddressSet Code::leading_to(Address function_start, std::vector<Address> targets) {
  const FunctionGraph& graph = graph_of(function_start);
  AddressSet found(targets.begin(), targets.end());
  while (!targets.empty()) {
    const auto entry = graph.predecessors.find(targets.back());
    targets.pop_back();
    if (entry == graph.predecessors.end()) continue;
    for (const Address before : entry->second) {
      if (found.insert(before).second) targets.push_back(before);
    }
  }
  return found;
}

bool Code::only_aborts(Address address) {
  constexpr int longest_run = 12;
  for (int count = 0; count < longest_run; ++count) {
    const Instruction* instruction = at(address);
    if (instruction == nullptr) return false;
    if (instruction->operation == Operation::trap) return true;
    if (instruction->operation == Operation::call)
      return callee_of(*instruction).value_or(Callee{}).effect == Effect::aborts;
    const std::vector<Address> next = successors_of(*instruction);
    if (next.size() != 1) return false;
    address = next.front();
  }
  return false;
}

}  // namespace poolstat::capture
