#include "capture/unwind/frame_rules.hpp"

#include <algorithm>
#include <deque>
#include <set>

namespace poolstat::capture {
namespace {

using processor::Instruction;
using processor::Operand;
using processor::Operation;
using processor::stack_pointer;

constexpr std::size_t steps_in_one_search = 8000, instructions_kept = 200'000;
constexpr std::int64_t stack_word = sizeof(Address);
constexpr auto call_push = static_cast<std::int64_t>(processor::pushed_by_call);

Origin initial(int number) { return {Origin::Kind::sum, number}; }

Origin plus(Origin origin, std::uint64_t number) {
  if (origin.kind != Origin::Kind::sum) return {};
  origin.offset = static_cast<std::int64_t>(static_cast<std::uint64_t>(origin.offset) + number);
  return origin;
}

bool is_general(int number) { return number >= 0 && number < processor::general_register_count; }

}  // namespace

// What is known at one point of one way through the code.
struct FrameRules::Path {
  explicit Path(Address start) : pc(start) {
    for (int number = 0; number < processor::general_register_count; ++number) registers.at(number) = initial(number);
  }

  [[nodiscard]] Origin sp() const { return registers[stack_pointer]; }

  [[nodiscard]] Origin load(Origin address) const {
    if (address.kind != Origin::Kind::sum) return {};
    const auto known = stored.find(address);
    return known != stored.end() ? known->second : Origin{Origin::Kind::stored_at_sum, address.base, address.offset};
  }

  [[nodiscard]] Origin address_of(const Operand& operand) const {
    const bool is_plain = is_general(operand.base) && operand.index == Operand::no_register;
    return is_plain ? plus(registers.at(operand.base), operand.number) : Origin{};
  }

  [[nodiscard]] Origin read(const Operand& operand) const {
    if (operand.size != stack_word) return {};
    if (operand.kind == Operand::Kind::in_memory) return load(address_of(operand));
    return operand.kind == Operand::Kind::in_register && is_general(operand.base) ? registers.at(operand.base)
                                                                                  : Origin{};
  }

  void write(const Operand& operand, Origin value) {
    if (operand.size != stack_word) value = {};
    if (operand.kind == Operand::Kind::in_register && is_general(operand.base)) registers.at(operand.base) = value;
    if (operand.kind == Operand::Kind::in_memory) store(address_of(operand), value);
  }

  // Only saved registers matter, and a function does not overwrite those.
  void store(Origin address, Origin value) {
    if (address.kind == Origin::Kind::sum && address.base == stack_pointer && value == initial(value.base))
      stored[address] = value;
  }

  Origin pop() {
    const Origin value = load(sp());
    registers[stack_pointer] = plus(sp(), stack_word);
    return value;
  }

  void pass_call() {
    for (int number = 0; number < processor::general_register_count; ++number) {
      if (number != stack_pointer && std::ranges::count(processor::preserved_registers, number) == 0)
        registers.at(number) = {};
    }
    sp_at_call = sp();
  }

  void execute(const Instruction& instruction) {
    const bool is_by_number = instruction.right.kind == Operand::Kind::immediate;
    switch (instruction.operation) {
      case Operation::nothing:
      case Operation::compare:
      case Operation::test_bits:
      case Operation::jump:
      case Operation::jump_if: break;
      case Operation::call: pass_call(); break;
      case Operation::system_call: registers[processor::result_register] = {}; break;
      case Operation::move: write(instruction.target, read(instruction.right)); break;
      case Operation::load_address: write(instruction.target, address_of(instruction.right)); break;
      case Operation::add:
      case Operation::subtract: {
        const std::uint64_t number = instruction.right.number;
        const Origin result = plus(read(instruction.left), instruction.operation == Operation::add ? number : -number);
        write(instruction.target, is_by_number ? result : Origin{});
        break;
      }
      case Operation::push: {
        const Origin value = read(instruction.right);
        registers[stack_pointer] = plus(sp(), -sizeof(Address));
        store(sp(), value);
        break;
      }
      case Operation::pop: write(instruction.target, pop()); break;
      case Operation::leave_frame:
        registers[stack_pointer] = registers[processor::frame_pointer];
        registers[processor::frame_pointer] = pop();
        break;
      case Operation::exchange:
      case Operation::exchange_add: write(instruction.right, {}); [[fallthrough]];
      default:
        write(instruction.target, {});
        for (int number = 0; number < processor::general_register_count; ++number) {
          if ((instruction.overwritten >> number & 1) != 0) registers.at(number) = {};
        }
    }
  }

  // After a call that never returns comes the next function, which seems to return with the frame still in place.
  [[nodiscard]] bool has_released_frame() const {
    return sp().base != sp_at_call->base || sp().offset > sp_at_call->offset;
  }

  [[nodiscard]] bool leaves_function(const Instruction& instruction) const {
    const bool jumps_to_pointer =
        instruction.operation == Operation::jump && instruction.right.kind != Operand::Kind::immediate;
    if ((instruction.operation != Operation::return_to_caller && !jumps_to_pointer) || sp().kind != Origin::Kind::sum)
      return false;
    if (sp_at_call) return has_released_frame();
    return !jumps_to_pointer || sp().offset > 0;  // A jump with the frame in place is that of a switch.
  }

  // For a path that started in the frame and has come to a return.
  [[nodiscard]] FrameRule rule_at_return() const {
    FrameRule rule{processor::link_register ? registers.at(processor::link_register.value_or(0)) : load(sp()),
                   plus(sp(), processor::pushed_by_call)};
    std::ranges::transform(processor::preserved_registers, rule.preserved.begin(),
                           [&](int number) { return registers.at(number); });
    return rule;
  }

  // For a path that started at the function's start.
  [[nodiscard]] std::optional<FrameRule> rule_since_start() const {
    // A frame of variable size is found through its frame pointer.
    const int base = sp().kind == Origin::Kind::sum ? stack_pointer : processor::frame_pointer;
    const Origin known = registers.at(base);
    if (known.kind != Origin::Kind::sum || known.base != stack_pointer) return std::nullopt;
    const Origin start = plus(initial(base), -static_cast<std::uint64_t>(known.offset));
    const auto slot = [&](std::int64_t offset) {
      return Origin{Origin::Kind::stored_at_sum, base, plus(start, offset).offset};
    };
    const auto find = [&](int number) {
      const auto saved = std::ranges::find_if(stored, [&](const auto& one) { return one.second == initial(number); });
      if (saved != stored.end()) return slot(saved->first.offset);
      return registers.at(number) == initial(number) ? initial(number) : Origin{};
    };
    FrameRule rule{processor::link_register ? find(processor::link_register.value_or(0)) : slot(0),
                   plus(start, call_push)};
    std::ranges::transform(processor::preserved_registers, rule.preserved.begin(), find);
    return rule;
  }

  Address pc;
  std::array<Origin, processor::general_register_count> registers;
  std::map<Origin, Origin> stored;  // By address.
  std::optional<Origin> sp_at_call;
};

const Instruction* FrameRules::instruction_at(Address address) {
  if (instructions_.size() >= instructions_kept && !instructions_.contains(address)) return nullptr;
  const auto [known, is_new] = instructions_.try_emplace(address);
  if (is_new) known->second = decoder_.decode(address, code_);
  return known->second ? &*known->second : nullptr;
}

void FrameRules::follow(Path start, const std::function<bool(const Instruction&, const Path&)>& visit) {
  std::set<std::pair<Address, Origin>> seen;
  std::deque<Path> paths{std::move(start)};
  while (!paths.empty() && seen.size() < steps_in_one_search) {
    Path path = std::move(paths.front());
    paths.pop_front();
    const Instruction* next = seen.emplace(path.pc, path.sp()).second ? instruction_at(path.pc) : nullptr;
    if (next == nullptr) continue;
    if (visit(*next, path)) return;
    const Operation operation = next->operation;
    const bool has_target = next->right.kind == Operand::Kind::immediate;
    if (operation == Operation::return_to_caller || operation == Operation::trap ||
        (operation == Operation::jump && !has_target))
      continue;
    path.execute(*next);
    if (operation == Operation::jump_if && has_target) paths.emplace_front(path).pc = next->right.number;
    path.pc = operation == Operation::jump ? next->right.number : next->end;
    paths.insert(operation == Operation::call ? paths.end() : paths.begin(), std::move(path));
  }
}

const std::optional<FrameRule>& FrameRules::by_epilogue(Address pc, bool is_in_call) {
  const auto [known, is_new] = by_epilogue_.try_emplace({pc, is_in_call});
  std::optional<FrameRule>& rule = known->second;
  if (!is_new) return rule;
  Path start(pc);
  if (is_in_call) start.pass_call();
  follow(start, [&](const Instruction& instruction, const Path& path) {
    if (path.leaves_function(instruction)) rule = path.rule_at_return();
    return rule.has_value();
  });
  return rule;
}

const std::optional<FrameRule>& FrameRules::by_prologue(Address function, Address pc, bool is_in_call) {
  const auto [known, is_new] = by_prologue_.try_emplace({function, pc, is_in_call});
  std::optional<FrameRule>& rule = known->second;
  if (!is_new) return rule;
  follow(Path(function), [&](const Instruction& instruction, const Path& path) {
    const bool is_there =
        is_in_call ? instruction.operation == Operation::call && instruction.end == pc : path.pc == pc;
    if (is_there) rule = path.rule_since_start();
    return is_there;
  });
  return rule;
}

const std::map<Address, FrameRule>& FrameRules::at_calls_in(Address function) {
  const auto [known, is_new] = at_calls_.try_emplace(function);
  std::map<Address, FrameRule>& rules = known->second;
  if (!is_new) return rules;
  follow(Path(function), [&](const Instruction& instruction, const Path& path) {
    if (const auto rule = instruction.operation == Operation::call ? path.rule_since_start() : std::nullopt)
      rules.try_emplace(instruction.end, *rule);
    return false;
  });
  return rules;
}

bool FrameRules::passes_result_on(Address return_address) {
  constexpr std::uint64_t furthest = 12;
  constexpr int most_moves = 3;
  // The thread may be in either of the two calls.
  for (Address first = return_address; return_address - first <= furthest; --first) {
    const auto call = processor::call_before(first, code_);
    const Instruction* next = call && !call->target ? instruction_at(first) : nullptr;
    for (int moves = 0; next != nullptr && moves < most_moves; ++moves) {
      if (next->operation != Operation::move && next->operation != Operation::move_signed) break;
      next = instruction_at(next->end);
    }
    if (next != nullptr && next->operation == Operation::call &&
        (first == return_address || next->end == return_address))
      return true;
  }
  return false;
}

}  // namespace poolstat::capture
