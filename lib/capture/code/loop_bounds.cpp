#include "capture/code/loop_bounds.hpp"

#include <algorithm>
#include <set>

#include "capture/code/paths.hpp"

namespace poolstat::capture {
namespace {

using processor::Instruction;
using processor::Operation;

// Evaluates the few instructions before an exit, on the frame's registers and on memory as they are now.
class ExitTest final : private Surroundings {
 public:
  ExitTest(EmulatedThread& thread, std::size_t frame) : thread_(thread) {
    machine().forget_scratch_registers();
    state_.registers[processor::stack_pointer] = thread.expressions.constant(thread.frames[frame].sp());
    for (const int number : processor::preserved_registers)
      state_.registers.at(number) = thread.initial_register(frame, number);
  }

  void add_to(LoopBounds& bounds, const FunctionGraph& graph, const std::set<Address>& loop, const Instruction& exit) {
    for (const Instruction* instruction : instructions_before(graph, loop, exit)) machine().execute(*instruction);
    const Test test = machine().test_of_jump(exit);
    note_lost_registers(test.comparison);
    const Expression compared = thread_.expressions[test.comparison];
    if (!compared.is_comparison() || compared.size < sizeof(int)) return;  // A byte is a flag.
    bounds.lacks_register = bounds.lacks_register || lacks_register_;
    if (thread_.expressions.value(compared.left) && thread_.expressions.value(compared.right))
      bounds.gaps[exit.address] = gap_of(thread_.expressions, test.comparison);
  }

 private:
  Machine machine() { return {thread_.expressions, *this, state_}; }

  // The straight run of code that leads to the exit, back to a call, a branch or the start of the loop. Where two runs
  // meet, it is the one that falls through.
  std::vector<const Instruction*> instructions_before(const FunctionGraph& graph, const std::set<Address>& loop,
                                                      const Instruction& exit) {
    constexpr std::size_t longest_run = 6;
    std::vector<const Instruction*> run;
    for (Address at = exit.address; run.size() < longest_run;) {
      const std::vector<Address>& before = graph.predecessors.at(at);
      const auto previous = std::ranges::find(before, at, [&](Address one) { return thread_.code.at(one)->end; });
      if (previous == before.end() || !loop.contains(*previous)) break;
      const Instruction* instruction = thread_.code.at(*previous);
      if (instruction->operation == Operation::call || instruction->operation == Operation::jump_if) break;
      run.insert(run.begin(), instruction);
      at = *previous;
    }
    return run;
  }

  void note_lost_registers(ExpressionId value) {
    for (const ExpressionId input : thread_.expressions.inputs_of(value)) {
      const Expression source = thread_.expressions[input];
      lacks_register_ = lacks_register_ || (source.form == Form::initial_register && !source.value);
    }
  }

  ExpressionId load(ExpressionId address, std::uint8_t size) override {
    note_lost_registers(address);
    const auto at = thread_.expressions.value(address);
    std::uint64_t value = 0;
    const bool is_read = at && size > 0 && size <= sizeof value &&
                         thread_.memory.copy(*at, std::as_writable_bytes(std::span(&value, 1)).first(size)) == size;
    return is_read ? thread_.expressions.load(address, size, value) : thread_.expressions.unknown();
  }
  void store(ExpressionId /*address*/, std::uint8_t /*size*/, ExpressionId /*value*/) override {}
  ExpressionId unknown(int /*which*/) override { return thread_.expressions.unknown(); }

  EmulatedThread& thread_;
  MachineState state_;
  bool lacks_register_ = false;
};

// The instructions that can be reached from the site, and from which the site can be reached again.
std::set<Address> loop_around(Code& code, Address function_start, const Instruction& site) {
  const AddressSet leading_back = code.leading_to(function_start, {site.address});
  std::set<Address> loop;
  for (std::vector<Address> pending = code.successors_of(site); !pending.empty();) {
    const Address next = pending.back();
    pending.pop_back();
    if (leading_back.contains(next) && loop.insert(next).second)
      std::ranges::copy(code.successors_of(*code.at(next)), std::back_inserter(pending));
  }
  return loop;
}

}  // namespace

std::optional<LoopBounds> read_loop_bounds(EmulatedThread& thread, std::size_t frame) {
  constexpr std::size_t exit_limit = 8;
  const LiveFrame& live = thread.frames[frame];
  const Instruction* site = live.is_in_call ? live.call : thread.code.at(live.pc);
  if (site == nullptr || live.function_start == 0) return std::nullopt;
  const FunctionGraph& graph = thread.code.graph_of(live.function_start);
  if (!graph.is_complete || !graph.predecessors.contains(site->address)) return LoopBounds{};
  const std::set<Address> loop = loop_around(thread.code, live.function_start, *site);
  if (loop.empty()) return std::nullopt;

  LoopBounds bounds;
  const auto leaves = [&](Address next) { return !loop.contains(next) && !thread.code.only_aborts(next); };
  for (const Address address : loop) {
    const Instruction& exit = *thread.code.at(address);
    if (exit.operation != Operation::jump_if || (!leaves(exit.end) && !leaves(exit.right.number))) continue;
    if (++bounds.exits <= exit_limit) ExitTest(thread, frame).add_to(bounds, graph, loop, exit);
  }
  return bounds;
}

}  // namespace poolstat::capture
