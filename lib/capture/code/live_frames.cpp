#include "capture/code/live_frames.hpp"

#include <algorithm>

namespace poolstat::capture {
namespace {

using processor::Instruction;
using processor::Operation;
using processor::Registers;

// Works out the pointers of one frame from the registers that are known and from memory as it is now. A number that was
// loaded may have changed since, so nothing but a pointer to readable memory is believed.
class PointerSolver {
 public:
  PointerSolver(Expressions& expressions, Memory& memory) : expressions_(expressions), memory_(memory) {}

  void learn(ExpressionId id, std::optional<std::uint64_t> value) {
    const auto [base, offset] = expressions_.split_offset(id);
    if (base && value) known_[*base] = *value - offset;
  }

  std::optional<Address> pointer(ExpressionId id, int depth = 0) {
    constexpr int depth_limit = 6;
    const auto [base, offset] = expressions_.split_offset(id);
    std::optional<Address> start = 0;
    if (base && known_.contains(*base)) {
      start = known_.at(*base);
    } else if (base) {
      const Expression load = expressions_[*base];
      const bool is_word = load.form == Form::load && load.size == sizeof(Address) && depth < depth_limit;
      const auto address = is_word ? pointer(load.left, depth + 1) : std::nullopt;
      start = address ? memory_.read<Address>(*address) : std::nullopt;
    }
    return start && memory_.read<char>(*start + offset) ? std::optional(*start + offset) : std::nullopt;
  }

 private:
  Expressions& expressions_;
  Memory& memory_;
  std::map<ExpressionId, std::uint64_t> known_;
};

class ReadOnlyMemory final : public Surroundings {
 public:
  ReadOnlyMemory(Expressions& expressions, Memory& memory) : expressions_(expressions), memory_(memory) {}

  ExpressionId load(ExpressionId address, std::uint8_t size) override {
    const auto at = size == sizeof(Address) ? expressions_.value(address) : std::nullopt;
    const auto value = at ? memory_.read<Address>(*at) : std::nullopt;
    return value ? expressions_.constant(*value) : expressions_.unknown();
  }
  void store(ExpressionId /*address*/, std::uint8_t /*size*/, ExpressionId /*value*/) override {}
  ExpressionId unknown(int /*which*/) override { return expressions_.unknown(); }

 private:
  Expressions& expressions_;
  Memory& memory_;
};

}  // namespace

RegisterFlow& FrameAnalysis::flow_of(Address function_start) {
  return flows_.try_emplace(function_start, code_, function_start).first->second;
}

const Instruction* FrameAnalysis::find_call(const LiveFrame& frame) {
  for (const std::uint64_t length : processor::call_lengths) {
    const Instruction* call = code_.at(frame.pc - length);
    if (call != nullptr && call->operation == Operation::call && call->end == frame.pc) return call;
  }
  return nullptr;
}

// The function that was called may have prepared the arguments and jumped on, as the start of a std::thread does.
Registers FrameAnalysis::follow_to_entry(const Registers& arguments, Address target, Address function_start,
                                         Memory& memory) {
  constexpr int step_limit = 96;
  Expressions expressions;
  ReadOnlyMemory surroundings(expressions, memory);
  MachineState state;
  for (const int number : processor::argument_registers) {
    if (arguments.at(number)) state.registers.at(number) = expressions.constant(*arguments.at(number));
  }
  Machine machine(expressions, surroundings, state);
  Address pc = target;
  for (int steps = 0; pc != function_start; ++steps) {
    const Instruction* next = steps < step_limit ? code_.at(pc) : nullptr;
    if (next == nullptr || next->operation == Operation::return_to_caller) return {};
    pc = next->end;
    if (next->operation == Operation::jump_if) {
      const auto jumps = expressions.holds(machine.test_of_jump(*next));
      if (!jumps) return {};
      if (*jumps) pc = next->right.number;
    } else if (next->operation == Operation::jump) {
      pc = expressions.value(machine.read(next->right)).value_or(0);
    } else {
      machine.execute(*next);
    }
  }
  Registers at_entry;
  for (const int number : processor::argument_registers)
    at_entry.at(number) = expressions.value(state.registers.at(number));
  return at_entry;
}

// Returns the arguments of the frame's call, and sets `call_target` to the address that it called.
Registers FrameAnalysis::complete_frame(LiveFrame& frame, Memory& memory, Address& call_target) {
  call_target = 0;
  if (frame.call == nullptr || frame.function_start == 0 ||
      (frame.is_in_libc && frame.call->right.kind == processor::Operand::Kind::immediate))
    return {};
  RegisterFlow& flow = flow_of(frame.function_start);
  const GeneralRegisters* before = flow.before(frame.call->address);
  if (before == nullptr || !code_.graph_of(frame.function_start).is_complete) return {};

  Expressions& expressions = flow.expressions();
  PointerSolver solver(expressions, memory);
  for (const int number : processor::argument_registers)
    solver.learn(expressions.input(Form::initial_register, number, std::nullopt), frame.at_entry.at(number));
  solver.learn(before->at(processor::stack_pointer), frame.sp());
  for (const int number : processor::preserved_registers) solver.learn(before->at(number), frame.registers.at(number));

  for (const int number : processor::preserved_registers) {
    std::optional<std::uint64_t>& value = frame.registers.at(number);
    if (!value) value = expressions.value(before->at(number));
    if (!value) value = solver.pointer(before->at(number));
  }
  Registers arguments;
  for (const int number : processor::argument_registers) arguments.at(number) = solver.pointer(before->at(number));
  frame.first_argument = arguments[processor::argument_registers[0]];

  const processor::Operand& target = frame.call->right;
  if (target.kind == processor::Operand::Kind::immediate) {
    call_target = target.number;
  } else if (target.kind == processor::Operand::Kind::in_register && target.base < processor::general_register_count) {
    call_target = solver.pointer(before->at(target.base)).value_or(0);
  } else if (target.index == processor::Operand::no_register && target.base < processor::general_register_count) {
    const ExpressionId base = target.base >= 0 ? before->at(target.base) : expressions.constant(0);
    call_target = solver.pointer(expressions.load(expressions.plus(base, target.number), 8, std::nullopt)).value_or(0);
  }
  return arguments;
}

void FrameAnalysis::complete(LiveFrames& frames, Memory& memory) {
  // The decoder for arm64 takes a call to one of the compiler's atomic helpers for the operation itself. A thread
  // that was interrupted inside one counts as having just done it.
  if (processor::link_register && frames.size() > 1 && !frames[0].is_in_call && frames[1].is_in_call &&
      find_call(frames[1]) == nullptr) {
    frames.erase(frames.begin());
    frames.front().is_in_call = false;
  }
  Registers arguments;
  Address call_target = 0;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (frame != frames.rbegin()) frame->caller_sp = frame[-1].sp();
    if (frame->is_in_call) frame->call = find_call(*frame);
    if (call_target != 0) frame->at_entry = follow_to_entry(arguments, call_target, frame->function_start, memory);
    arguments = complete_frame(*frame, memory, call_target);
  }
}

const AddressSet* FrameAnalysis::leading_back(const LiveFrame& frame) {
  if (frame.function_start == 0) return nullptr;
  const FunctionGraph& graph = code_.graph_of(frame.function_start);
  const Address site = frame.call != nullptr ? frame.call->address : frame.pc;
  if (!graph.is_complete || !graph.predecessors.contains(site)) return nullptr;
  if (const auto known = leading_back_.find(frame.pc); known != leading_back_.end()) return &known->second;

  // A compiler may copy a loop's first round, and with it the call.
  std::vector<Address> sites{site};
  if (frame.call != nullptr && frame.call->right.kind == processor::Operand::Kind::immediate) {
    for (const auto& [address, before] : graph.predecessors) {
      const Instruction& other = *code_.at(address);
      const bool is_same_call = other.operation == Operation::call && other.right.kind == frame.call->right.kind &&
                                other.right.number == frame.call->right.number;
      if (is_same_call && address != site && code_.leading_to(frame.function_start, before).contains(address))
        sites.push_back(address);
      if (sites.size() > 8) break;
    }
  }
  return &(leading_back_[frame.pc] = code_.leading_to(frame.function_start, sites));
}

bool FrameAnalysis::may_loop(const LiveFrame& frame) {
  const AddressSet* back = leading_back(frame);
  if (back == nullptr) return true;
  if (frame.is_in_call) return back->contains(frame.pc);
  return std::ranges::any_of(code_.successors_of(*code_.at(frame.pc)),
                             [&](Address next) { return back->contains(next); });
}

}  // namespace poolstat::capture
