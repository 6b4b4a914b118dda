#include "capture/objects/scopes.hpp"

#include <dwarf.h>

#include <span>

#include "capture/objects/library_types.hpp"

namespace poolstat::capture {
namespace {

// The registers that have a DWARF operation of their own.
constexpr unsigned named_register_count = std::min(processor::general_register_count, DW_OP_reg31 - DW_OP_reg0 + 1);

constexpr std::size_t scope_limit = 100, variable_limit = 256, operation_limit = 32;

// The function, and then each block or inlined call inside it that holds the address.
std::vector<Dwarf_Die> scopes_at(Address place, const DebugInfo& debug) {
  auto function = debug.index != nullptr ? debug.index->function_entry_at(place - debug.bias) : std::nullopt;
  if (!function) return {};
  std::vector<Dwarf_Die> scopes{*function};
  Dwarf_Die entry;
  for (int status = dwarf_child(&*function, &entry); status == 0 && scopes.size() < scope_limit;) {
    const int tag = dwarf_tag(&entry);
    const bool holds_place = (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
                             dwarf_haspc(&entry, place - debug.bias) == 1;
    if (holds_place) scopes.push_back(entry);
    status = holds_place ? dwarf_child(&entry, &entry) : dwarf_siblingof(&entry, &entry);
  }
  return scopes;
}

// Evaluates the DWARF expressions that say where variables are.
class Locator {
 public:
  Locator(Address place, const DebugInfo& debug, const FrameValues& frame, Expressions& expressions)
      : place_(place), debug_(debug), frame_(frame), expressions_(expressions) {}

  void set_frame_base(Dwarf_Die function) {
    if (const auto base = locate(function, DW_AT_frame_base)) frame_base_ = base->location;
  }

  std::optional<ScopedVariable> locate(Dwarf_Die entry, unsigned name) {
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_attr(&entry, name, &attribute_) == nullptr ||
        dwarf_getlocation_addr(&attribute_, place_ - debug_.bias, &operations, &count, 1) != 1 ||
        count > operation_limit)
      return std::nullopt;
    ScopedVariable variable{.is_in_memory = true};
    stack_.clear();
    for (Dwarf_Op& operation : std::span(operations, count)) {
      // Of a variable in pieces only the first is taken, and only if that is a value.
      if (operation.atom == DW_OP_piece && (variable.is_in_memory || operation.number != sizeof(Address)))
        return std::nullopt;
      if (operation.atom == DW_OP_piece) break;
      if (const unsigned number = operation.atom - DW_OP_reg0; number < named_register_count) {
        stack_.push_back(frame_.registers.at(number));
        variable.in_register = number;
        variable.is_in_memory = false;
      } else if (operation.atom == DW_OP_stack_value) {
        variable.is_in_memory = false;
      } else if (!execute(operation)) {
        return std::nullopt;
      }
    }
    if (stack_.empty()) return std::nullopt;
    variable.location = stack_.back();
    return variable;
  }

 private:
  bool push(std::optional<ExpressionId> base, std::uint64_t offset) {
    if (base) stack_.push_back(expressions_.plus(*base, offset));
    return base.has_value();
  }

  std::optional<ExpressionId> pop() {
    if (stack_.empty()) return std::nullopt;
    const ExpressionId top = stack_.back();
    stack_.pop_back();
    return top;
  }

  bool push_entry_value(Dwarf_Op& operation) {
    Dwarf_Attribute inner;
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_getlocation_attr(&attribute_, &operation, &inner) != 0 ||
        dwarf_getlocation(&inner, &operations, &count) != 0 || count != 1)
      return false;
    const unsigned number = operations->atom - DW_OP_reg0;
    return number < named_register_count && push(frame_.at_entry.at(number), 0);
  }

  bool execute(Dwarf_Op& operation) {
    const ExpressionId zero = expressions_.constant(0);
    if (const unsigned number = operation.atom - DW_OP_breg0; number < named_register_count)
      return push(frame_.registers.at(number), operation.number);
    if (operation.atom >= DW_OP_lit0 && operation.atom <= DW_OP_lit31) return push(zero, operation.atom - DW_OP_lit0);
    if (operation.atom >= DW_OP_const1u && operation.atom <= DW_OP_consts) return push(zero, operation.number);
    switch (operation.atom) {
      case DW_OP_call_frame_cfa: return push(frame_.caller_sp, 0);
      case DW_OP_fbreg: return push(frame_base_, operation.number);
      case DW_OP_plus_uconst: return push(pop(), operation.number);
      case DW_OP_entry_value:
      case DW_OP_GNU_entry_value: return push_entry_value(operation);
      case DW_OP_addr:
      case DW_OP_addrx:
      case DW_OP_GNU_addr_index: {
        const auto address = fixed_address_of(attribute_, operation);
        return address && push(zero, *address + debug_.bias);
      }
      case DW_OP_deref: {
        const auto address = pop();
        return address && push(expressions_.load(*address, sizeof(Address), std::nullopt), 0);
      }
      case DW_OP_plus:
      case DW_OP_minus: {
        const auto right = pop(), left = pop();
        return left &&
               push(expressions_.combine(operation.atom == DW_OP_plus ? Form::add : Form::subtract, *left, *right), 0);
      }
      default: return false;
    }
  }

  Address place_;
  const DebugInfo& debug_;
  const FrameValues& frame_;
  Expressions& expressions_;
  std::optional<ExpressionId> frame_base_;
  Dwarf_Attribute attribute_{};
  std::vector<ExpressionId> stack_;
};

}  // namespace

std::optional<Address> fixed_address_of(Dwarf_Attribute location, Dwarf_Op operation) {
  if (operation.atom == DW_OP_addr) return operation.number;
  Dwarf_Attribute indexed;
  Dwarf_Addr address = 0;
  const bool is_indexed = operation.atom == DW_OP_addrx || operation.atom == DW_OP_GNU_addr_index;
  if (!is_indexed || dwarf_getlocation_attr(&location, &operation, &indexed) != 0 ||
      dwarf_formaddr(&indexed, &address) != 0)
    return std::nullopt;
  return address;
}

bool is_library_function(Dwarf_Die function) { return is_system_header(dwarf_decl_file(&function)); }

std::vector<ScopedVariable> variables_at(Address place, const DebugInfo& debug, const FrameValues& frame,
                                         Expressions& expressions, Types& types) {
  std::vector<ScopedVariable> variables;
  const std::vector<Dwarf_Die> scopes = scopes_at(place, debug);
  Locator locator(place, debug, frame, expressions);
  if (!scopes.empty()) locator.set_frame_base(scopes.front());
  bool in_library = false;
  for (Dwarf_Die scope : scopes) {
    if (dwarf_tag(&scope) != DW_TAG_lexical_block) in_library = is_library_function(scope);
    for (Dwarf_Die child : children_of(scope)) {
      const int tag = dwarf_tag(&child);
      if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) || variables.size() == variable_limit) continue;
      auto variable = locator.locate(child, DW_AT_location);
      if (!variable) continue;
      const std::string name = name_of_entry(child);
      variable->is_this = name == "this";
      variable->is_own_this = variable->is_this && !in_library;
      if (!in_library && !variable->is_this && !name.starts_with("__")) variable->name = name;
      variable->type = types.type_of(child, debug.index);
      variables.push_back(std::move(*variable));
    }
  }
  return variables;
}

std::optional<Dwarf_Die> own_function_at(Address place, const DebugInfo& debug) {
  std::optional<Dwarf_Die> innermost;
  for (Dwarf_Die scope : scopes_at(place, debug)) {
    if (dwarf_tag(&scope) != DW_TAG_lexical_block && !is_library_function(scope)) innermost = scope;
  }
  return innermost;
}

}  // namespace poolstat::capture
