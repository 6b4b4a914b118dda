#include "capture/unwind/bare_frames.hpp"

#include "capture/arch/musl.hpp"
#include "model/format.hpp"

namespace poolstat::capture {
namespace {

using processor::Registers;

std::optional<std::uint64_t> sum_of(const Origin& origin, const Registers& registers) {
  const auto base = origin.kind != Origin::Kind::unknown ? registers.at(origin.base) : std::nullopt;
  return base ? std::optional(*base + static_cast<std::uint64_t>(origin.offset)) : std::nullopt;
}

std::optional<std::uint64_t> value_of(const Origin& origin, const Registers& registers, Memory& stack) {
  const auto sum = sum_of(origin, registers);
  return sum && origin.kind == Origin::Kind::stored_at_sum ? stack.read<std::uint64_t>(*sum) : sum;
}

bool has_return_address_in(const FrameRule& rule, Address slot, const Registers& registers) {
  return rule.return_address.kind == Origin::Kind::stored_at_sum && sum_of(rule.return_address, registers) == slot;
}

}  // namespace

bool BareFrames::covers(const RawFrame& frame) {
  const Module* module = frame.function_start == 0 ? space_.module_at(frame.pc) : nullptr;
  if (module == nullptr) return false;
  if (!symbols_.uses_musl()) return model::base_name(module->path()).starts_with("libpthread");
  // Go has no unwind information either, and switches stacks in ways that this would not follow.
  const auto [is_go, is_new] = is_go_.try_emplace(module);
  if (is_new) is_go->second = symbols_.has_section(*module, ".go.buildinfo");
  return !is_go->second;
}

std::optional<Registers> BareFrames::apply(const FrameRule& rule, const Registers& registers, Memory& stack) {
  const auto pc = value_of(rule.return_address, registers, stack), sp = value_of(rule.stack_pointer, registers, stack);
  if (!pc || !sp || *sp < registers[processor::stack_pointer] || !space_.is_code(*pc) ||
      (!processor::call_before(*pc, space_.code()) && !processor::is_signal_trampoline(*pc, space_.code())))
    return std::nullopt;
  Registers caller;
  caller[processor::program_counter] = pc;
  caller[processor::stack_pointer] = sp;
  for (std::size_t i = 0; i < rule.preserved.size(); ++i)
    caller.at(processor::preserved_registers.at(i)) = value_of(rule.preserved.at(i), registers, stack);
  return caller;
}

bool BareFrames::search_calls(Address sp, Memory& stack, const std::function<bool(Address, Address)>& fits) {
  constexpr std::uint64_t largest_frame = 8192;
  int calls_left = 16;
  for (Address slot = sp; slot - sp < largest_frame && calls_left > 0; slot += sizeof(Address)) {
    const auto word = stack.read<Address>(slot);
    if (!word) break;
    const auto call = space_.is_code(*word) ? processor::call_before(*word, space_.code()) : std::nullopt;
    if (!call || !call->target) continue;
    if (fits(*call->target, slot)) return true;
    --calls_left;
  }
  return false;
}

// For a function that never returns, such as exit. Its start is known only from the call that entered it.
BareFrames::Step BareFrames::leave_by_prologue(const RawFrame& frame, const Registers& registers, Memory& stack) {
  Step step;
  search_calls(*registers[processor::stack_pointer], stack, [&](Address function, Address slot) {
    const auto& rule = rules_->by_prologue(function, frame.pc, frame.returned_to);
    if (rule && has_return_address_in(*rule, slot, registers)) step.caller = apply(*rule, registers, stack);
    return step.caller.has_value();
  });
  return step;
}

// The return address is in the link register, which /proc does not show. But the caller has saved its own.
BareFrames::Step BareFrames::leave_leaf(const RawFrame& frame, const FrameRule& rule, Registers registers,
                                        Memory& stack) {
  Registers caller;
  caller[processor::stack_pointer] = sum_of(rule.stack_pointer, registers);
  std::vector<Address> sites;
  search_calls(caller[processor::stack_pointer].value_or(0), stack, [&](Address function, Address slot) {
    for (const auto& [site, callers_rule] : rules_->at_calls_in(function)) {
      if (!has_return_address_in(callers_rule, slot, caller)) continue;
      const auto call = processor::call_before(site, space_.code());
      const auto& leaf = call && call->target ? rules_->by_prologue(*call->target, frame.pc, false) : std::nullopt;
      if (leaf && leaf->return_address == rule.return_address) sites.push_back(site);
    }
    return !sites.empty();
  });
  // Of several calls in the program's own code, a wrong one would give a wrong line. musl's frames have no lines.
  const bool is_settled = sites.size() == 1 || (!sites.empty() && symbols_.frames_at(sites.front()).back().line == 0);
  if (!is_settled) return {.lacks_register = true};
  registers.at(rule.return_address.base) = sites.front();
  return {.caller = apply(rule, registers, stack)};
}

BareFrames::Step BareFrames::step(const RawFrame& frame, const Registers& registers, Memory& stack) {
  if (frame.signal_trampoline)
    return {.caller = processor::registers_in_signal_frame(*registers[processor::stack_pointer], stack)};
  if (!rules_) rules_.emplace(space_.code());
  const auto& rule = rules_->by_epilogue(frame.pc, frame.returned_to);
  if (!rule) {
    if (frame.returned_to && rules_->passes_result_on(frame.pc)) return {.is_thread_start = true};
    return leave_by_prologue(frame, registers, stack);
  }
  const bool is_in_register = rule->return_address.kind == Origin::Kind::sum;
  if (auto caller = apply(*rule, registers, stack)) return {.caller = caller, .used_register = is_in_register};
  if (is_in_register && !sum_of(rule->return_address, registers)) return leave_leaf(frame, *rule, registers, stack);
  if (!sum_of(rule->stack_pointer, registers)) return {.lacks_register = true};
  // The search for an epilogue may have run past a call that never returns.
  if (frame.returned_to && rules_->passes_result_on(frame.pc)) return {.is_thread_start = true};
  return leave_by_prologue(frame, registers, stack);
}

}  // namespace poolstat::capture
