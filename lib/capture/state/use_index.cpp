#include "capture/state/use_index.hpp"

#include <dwarf.h>

#include <algorithm>

#include "capture/objects/library_types.hpp"

namespace poolstat::capture {
namespace {

using model::UseKind;
using processor::Instruction;
using processor::Operation;

// What a method of a library's class does to its object, by the method's name.
std::optional<UseKind> kind_of_method(std::string_view function) {
  static const std::vector<std::pair<UseKind, std::vector<std::string_view>>> methods = {
      {UseKind::notifies_one, {"notify_one"}},
      {UseKind::notifies_all, {"notify_all"}},
      {UseKind::posts, {"release", "count_down", "arrive", "set_value", "set_exception"}},
      {UseKind::lowers, {"pop", "erase", "clear", "fetch_sub", "operator--", "operator-="}},
      {UseKind::raises, {"push", "emplace", "insert", "fetch_add", "operator++", "operator+="}},
      {UseKind::sets, {"store", "operator=", "exchange", "test_and_set"}}};
  const std::string name = plain_library_name(function);
  const std::size_t scope = name.rfind("::");
  if (!name.starts_with("std::") || scope <= 3) return std::nullopt;
  const auto starts_method = [&](std::string_view start) {
    return std::string_view(name).substr(scope + 2).starts_with(start) && !name.ends_with("==");
  };
  for (const auto& [kind, starts] : methods) {
    if (std::ranges::any_of(starts, starts_method)) return kind;
  }
  return std::nullopt;
}

bool has_inlined_code(Dwarf_Die scope, int depth = 0) {
  constexpr int depth_limit = 8;
  return std::ranges::any_of(children_of(scope), [&](Dwarf_Die child) {
    return dwarf_tag(&child) == DW_TAG_inlined_subroutine ||
           (dwarf_tag(&child) == DW_TAG_lexical_block && depth < depth_limit && has_inlined_code(child, depth + 1));
  });
}

UseKind kind_of_store(Expressions& expressions, const RegisterFlow::Store& store) {
  ExpressionId value = store.value;
  if (expressions[value].form == Form::truncate) value = expressions[value].left;
  const auto [base, offset] = expressions.split_offset(value);
  if (!base) return UseKind::sets;
  if (expressions[*base].form != Form::load || expressions[*base].left != store.address || offset == 0)
    return UseKind::changes;
  return signed_value(offset, store.size) > 0 ? UseKind::raises : UseKind::lowers;
}

}  // namespace

// Replaces a reload from a slot that is no variable's with what was put there.
ExpressionId UseIndex::reload_spilled(Function& function, ExpressionId address,
                                      const std::vector<ScopedVariable>& variables) {
  constexpr int reload_limit = 6;
  Expressions& expressions = function.flow.expressions();
  for (int count = 0; count < reload_limit; ++count) {
    const auto [base, offset] = expressions.split_offset(address);
    const Expression load = expressions[base.value_or(0)];
    const auto slot = load.form == Form::load ? function.spilled.find(load.left) : function.spilled.end();
    const auto is_there = [&](const ScopedVariable& variable) {
      return variable.is_in_memory && variable.location == load.left &&
             (!variable.name.empty() || variable.is_own_this);
    };
    if (slot == function.spilled.end() || !slot->second || std::ranges::any_of(variables, is_there)) break;
    address = expressions.plus(*slot->second, offset);
  }
  return address;
}

std::optional<Part> UseIndex::name_address(Function& function, const std::vector<ScopedVariable>& variables,
                                           ExpressionId address, int depth) {
  constexpr int depth_limit = 3;
  Expressions& expressions = function.flow.expressions();
  const auto [base, offset] = expressions.split_offset(address);
  if (!base) return statics_.at(offset);
  // The parts that are returned are placed as if `base` were zero.
  const auto holds_address = [&, offset = offset](const Part& part) { return offset - part.start < part.size; };
  std::optional<Part> found;
  for (const ScopedVariable& variable : variables) {
    Part part{.name = variable.name, .type = variable.type, .size = variable.type->size};
    const auto place = expressions.split_offset(variable.location);
    if (place.base != base) continue;
    if (variable.is_in_memory) {
      part.start = place.offset;
    } else if (const auto pointer = find_pointer(types_, part, 0)) {
      part = target_of_pointer(types_, *pointer, place.offset);
    } else {
      continue;
    }
    const auto inner = holds_address(part) ? find_part(types_, part, offset) : std::nullopt;
    if (inner && inner->owner != nullptr) return part;
    if (inner && (!found || found->name.empty())) found = part;
  }
  const Expression load = expressions[*base];
  if ((found && !found->name.empty()) || load.form != Form::load || depth == depth_limit) return found;
  const ExpressionId slot = reload_spilled(function, load.left, variables);
  const auto holder = name_address(function, variables, slot, depth + 1);
  const auto pointer = holder ? find_pointer(types_, *holder, expressions.split_offset(slot).offset) : std::nullopt;
  return pointer ? std::optional(target_of_pointer(types_, *pointer, 0)) : found;
}

void UseIndex::note_site(Function& function, ExpressionId address, const Site& site) {
  Expressions& expressions = function.flow.expressions();
  std::vector<ScopedVariable> variables;
  // The arguments are read at the function's start too, because a compiler stops describing those that it is done with.
  for (const Address place : {site.pc, function.start}) {
    FrameValues frame{.registers = *function.flow.before(place), .at_entry = *function.flow.before(function.start)};
    frame.caller_sp = expressions.plus(frame.at_entry[processor::stack_pointer], processor::pushed_by_call);
    for (ScopedVariable& variable : variables_at(place, function.debug, frame, expressions, types_)) {
      if (place == site.pc || !variable.is_in_memory) variables.push_back(std::move(variable));
    }
  }
  address = reload_spilled(function, address, variables);
  const auto whole = name_address(function, variables, address, 0);
  const auto part = whole ? find_part(types_, *whole, expressions.split_offset(address).offset) : std::nullopt;
  const bool is_named = part && !part->name.empty();
  if (is_named) sites_.emplace(part->name, site);
  if (site.kind != UseKind::notifies_one && site.kind != UseKind::notifies_all) return;
  notifying_functions_.insert(function.start);
  if (!is_named) unnamed_notifications_.insert(site.pc);
}

void UseIndex::note_call(Function& function, const Instruction& call, const GeneralRegisters& registers) {
  const auto callee = code_.callee_of(call);
  Site site{function.start, call.address};
  if (!callee) return;
  if (callee->effect == Effect::notifies_one) site.kind = UseKind::notifies_one;
  if (callee->effect == Effect::notifies_all) site.kind = UseKind::notifies_all;
  if (callee->effect == Effect::posts) site.kind = UseKind::posts;
  const auto symbol = !site.kind && callee->entry != 0 ? symbols_.symbol_at(callee->entry) : std::nullopt;
  if (symbol && symbol->start == callee->entry) site.kind = kind_of_method(symbol->name);
  if (!site.kind) return;
  const auto stored = function.flow.expressions().value(registers[processor::argument_registers[1]]);
  if (site.kind == UseKind::sets && stored) site.constant = static_cast<std::int32_t>(*stored);
  note_site(function, registers[processor::argument_registers[0]], site);
}

void UseIndex::scan_function(Dwarf_Die entry, Address start, const DebugInfo& debug) {
  if (is_library_function(entry) && !has_inlined_code(entry)) return;
  Function function{start, debug, RegisterFlow(code_, start)};
  instructions_left_ -= std::ssize(function.flow.all());
  Expressions& expressions = function.flow.expressions();
  const ExpressionId entry_sp = expressions.input(Form::initial_register, processor::stack_pointer, std::nullopt);
  for (const auto& [pc, registers] : function.flow.all()) {
    for (const RegisterFlow::Store& store : function.flow.stores_of(*code_.at(pc))) {
      if (expressions.split_offset(store.address).base != entry_sp) continue;
      const auto [slot, is_new] = function.spilled.try_emplace(store.address, store.value);
      if (slot->second != store.value || store.size != sizeof(Address)) slot->second.reset();
    }
  }
  for (const auto& [pc, registers] : function.flow.all()) {
    const Instruction& instruction = *code_.at(pc);
    const bool is_call = instruction.operation == Operation::call || instruction.operation == Operation::jump;
    const std::vector<RegisterFlow::Store> stores = function.flow.stores_of(instruction);
    if ((!is_call && stores.empty()) || dwarf_haspc(&entry, pc - debug.bias) != 1) continue;
    if (is_call) note_call(function, instruction, registers);
    for (const RegisterFlow::Store& store : stores) {
      Site site{start, pc, std::nullopt, kind_of_store(function.flow.expressions(), store)};
      if (const auto value = function.flow.expressions().value(store.value))
        site.constant = signed_value(*value, store.size);
      note_site(function, store.address, site);
    }
  }
}

bool UseIndex::scan_unit(Dwarf_Die unit, const DebugInfo& debug) {
  if (scanned_.contains(unit.cu)) return true;
  if (instructions_left_ <= 0) return false;
  scanned_.insert(unit.cu);
  for (const auto& [start, entry] : debug.index->functions_of(unit)) {
    if (--instructions_left_ > 0) scan_function(entry, start + debug.bias, debug);
  }
  return instructions_left_ > 0;
}

bool UseIndex::scan(const std::vector<Address>& places) {
  bool is_whole = true;
  std::vector<DebugInfo> modules;
  // The functions themselves come first, in case their units are larger than the limit.
  for (const bool whole_unit : {false, true}) {
    for (const Address place : places) {
      const DebugInfo debug = symbols_.debug_info_at(place);
      auto function = debug.index != nullptr ? debug.index->function_entry_at(place - debug.bias) : std::nullopt;
      Dwarf_Die unit;
      Dwarf_Addr base = 0, start = 0, end = 0;
      if (!function || dwarf_diecu(&*function, &unit, nullptr, nullptr) == nullptr) continue;
      if (whole_unit) is_whole = scan_unit(unit, debug) && is_whole;
      if (!whole_unit && dwarf_ranges(&*function, 0, &base, &start, &end) > 0)
        scan_function(*function, start + debug.bias, debug);
      if (std::ranges::count(modules, debug.index, &DebugInfo::index) == 0) modules.push_back(debug);
    }
  }
  for (const DebugInfo& debug : modules) {
    for (const Dwarf_Die& unit : debug.index->units())
      is_whole = is_whole && scan_unit(debug.index->whole_unit(unit), debug);
  }
  return is_whole;
}

bool UseIndex::takes_no_lock(const Site& site) {
  const DebugInfo debug = symbols_.debug_info_at(site.pc);
  auto function = own_function_at(site.pc, debug);
  const auto may_lock = [&](Address pc) {
    const Instruction& instruction = *code_.at(pc);
    if (pc == site.pc || dwarf_haspc(&*function, pc - debug.bias) != 1) return false;
    if (instruction.operation == Operation::exchange || instruction.operation == Operation::compare_exchange)
      return true;
    const Effect effect = code_.callee_of(instruction).value_or(Callee{}).effect;
    return instruction.operation == Operation::call &&
           (effect == Effect::locks || effect == Effect::unknown || effect == Effect::waits);
  };
  return function && std::ranges::none_of(code_.leading_to(site.function_start, {site.pc}), may_lock);
}

bool UseIndex::may_notify_unnamed(const Site& site) {
  const DebugInfo debug = symbols_.debug_info_at(site.pc);
  auto function = own_function_at(site.pc, debug);
  return !function || std::ranges::any_of(code_.graph_of(site.function_start).predecessors, [&](const auto& entry) {
    const Instruction& instruction = *code_.at(entry.first);
    const bool is_call = instruction.operation == Operation::call || instruction.operation == Operation::jump;
    const bool calls_notifier = is_call && notifying_functions_.contains(instruction.right.number) &&
                                instruction.right.number != site.function_start;
    return (calls_notifier || unnamed_notifications_.contains(entry.first)) &&
           dwarf_haspc(&*function, entry.first - debug.bias) == 1;
  });
}

std::optional<model::Use> UseIndex::describe(const Site& site) {
  const std::vector<model::Frame> frames = symbols_.frames_at(site.pc);
  const auto is_own = [](const model::Frame& frame) { return !is_system_header(frame.file.c_str()); };
  const auto own = std::ranges::find_if(frames, is_own);
  if (own == frames.end()) return std::nullopt;
  const auto method = own != frames.begin() ? kind_of_method(own[-1].function) : std::nullopt;
  // A store inside any other library function, such as a constructor or a wait, is the library's own affair.
  if (own != frames.begin() && !method && !site.kind) return std::nullopt;
  const bool is_notification = site.kind == UseKind::notifies_one || site.kind == UseKind::notifies_all;
  model::Use use{.kind = is_notification ? *site.kind : method.value_or(site.kind.value_or(site.kind_of_store)),
                 .function = own->function,
                 .file = own->file,
                 .line = own->line};
  if (use.kind == UseKind::sets) use.constant = site.constant;
  for (auto caller = own + 1; caller != frames.end(); ++caller) {
    if (is_own(*caller)) use.callers.push_back(caller->function);
  }
  use.takes_no_lock = use.kind >= UseKind::sets && takes_no_lock(site);
  use.may_notify = use.kind >= UseKind::sets && may_notify_unnamed(site);
  return use;
}

std::vector<model::Use> UseIndex::uses_of(const std::set<std::string>& names) {
  constexpr std::size_t uses_limit = 12, sites_limit = 200;
  std::vector<model::Use> uses;
  std::set<Address> described;
  for (const std::string& name : names) {
    for (auto [next, end] = sites_.equal_range(name); next != end && described.size() < sites_limit; ++next) {
      auto use = described.insert(next->second.pc).second ? describe(next->second) : std::nullopt;
      const auto is_same = [&](const model::Use& other) {
        return other.kind == use->kind && other.function == use->function && other.constant == use->constant;
      };
      if (use && uses.size() < uses_limit && std::ranges::none_of(uses, is_same)) uses.push_back(std::move(*use));
    }
  }
  std::ranges::sort(uses, {}, [](const model::Use& use) { return std::tie(use.file, use.line, use.kind); });
  return uses;
}

}  // namespace poolstat::capture
