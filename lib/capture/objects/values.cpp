#include "capture/objects/values.hpp"

#include <algorithm>

#include "capture/code/expressions.hpp"

namespace poolstat::capture {
namespace {

using model::ValueKind;

// A container that is being changed, or has been freed, can seem to have any size.
constexpr std::uint64_t largest_size = std::uint64_t{1} << 40U;

std::optional<std::uint64_t> read_bits(Memory& memory, Address address, std::uint64_t size) {
  std::uint64_t bits = 0;
  if (size == 0 || size > sizeof bits) return std::nullopt;
  const auto bytes = std::as_writable_bytes(std::span(&bits, 1)).first(size);
  return memory.copy(address, bytes) == size ? std::optional(bits) : std::nullopt;
}

}  // namespace

const Type& Values::scalar_type(const Type& type) {
  const Type* scalar = &type;
  if (type.object_kind != model::ObjectKind::atomic || type.kind != TypeKind::record) return *scalar;
  for (const std::string_view name : {"_M_i", "_M_p", "__a_value"}) {
    if (const auto member = types_.find_member(type, name)) return *member->type;
  }
  return *scalar;
}

model::Variable Values::interpret(const Part& part, std::uint64_t bits) {
  model::Variable variable{.name = part.name};
  const Type& type = scalar_type(*part.type);
  const bool may_be_buffer =
      part.is_element && type.kind != TypeKind::flag && part.type->object_kind != model::ObjectKind::atomic;
  if (part.is_internal || may_be_buffer) return variable;
  const auto size = static_cast<std::uint8_t>(type.size);
  bits = lowest_bytes(bits, size);
  switch (type.kind) {
    case TypeKind::flag:
      if (bits > 1) return variable;  // The object has been freed, or never was one.
      variable.kind = ValueKind::flag;
      break;
    case TypeKind::integer: variable.kind = ValueKind::number; break;
    case TypeKind::enumeration: variable.kind = ValueKind::enumerator; break;
    case TypeKind::pointer:
      variable.kind = ValueKind::pointer;
      bits = bits != 0 ? 1 : 0;
      break;
    default: return variable;
  }
  variable.value = type.is_signed ? signed_value(bits, size) : static_cast<std::int64_t>(bits);
  variable.enumerator = types_.enumerator_of(type, *variable.value);
  if (variable.kind == ValueKind::number && !type.is_signed && *variable.value < 0) variable.value.reset();
  return variable;
}

model::Variable Values::read(const Part& part) {
  if (part.type->role == LibraryRole::container && !part.is_internal) {
    const auto size = size_of(part);
    if (!size || *size > largest_size) return {.name = part.name};
    return {.name = part.name, .kind = ValueKind::size, .value = static_cast<std::int64_t>(*size)};
  }
  const auto bits = read_bits(memory_, part.start, scalar_type(*part.type).size);
  return bits ? interpret(part, *bits) : model::Variable{.name = part.name};
}

std::optional<std::int64_t> Values::read_member(const Part& part, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto member = types_.find_member(*part.type, name);
    if (!member) continue;
    const auto size = static_cast<std::uint8_t>(std::min<std::uint64_t>(member->size, sizeof(std::uint64_t)));
    const auto bits = read_bits(memory_, part.start + member->offset, size);
    return bits ? std::optional(signed_value(*bits, size)) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<Values::Elements> Values::elements_of(const Part& container) {
  auto first = types_.find_member(*container.type, "_M_start");
  if (!first && !types_.find_member(*container.type, "__map_")) first = types_.find_member(*container.type, "__begin_");
  if (!first || first->type->kind != TypeKind::pointer) return std::nullopt;
  const Type* element = types_.target_of(*first->type);
  const auto ends = memory_.read<std::array<Address, 2>>(container.start + first->offset);
  if (!ends || element->size == 0 || (*ends)[1] < (*ends)[0]) return std::nullopt;
  return Elements{(*ends)[0], ((*ends)[1] - (*ends)[0]) / element->size, element};
}

std::optional<std::uint64_t> Values::size_of_deque(Address start, const Type& iterator, Address finish) {
  struct Iterator {
    Address current, first, last, node;
  };
  const auto current = types_.find_member(iterator, "_M_cur");
  const auto from = memory_.read<Iterator>(start), to = memory_.read<Iterator>(finish);
  const std::uint64_t element_size = current ? types_.target_of(*current->type)->size : 0;
  if (!from || !to || element_size == 0) return std::nullopt;
  const std::uint64_t blocks = (to->node - from->node) / sizeof(Address);
  return (blocks * (from->last - from->first) + (to->current - to->first) - (from->current - from->first)) /
         element_size;
}

std::optional<std::uint64_t> Values::size_of(const Part& container) {
  if (const auto count = read_member(container, {"_M_node_count", "_M_element_count", "_M_size", "length", "__size_",
                                                 "__size_alloc_", "__pair3_", "__p2_"}))
    return static_cast<std::uint64_t>(*count);
  if (const auto elements = elements_of(container)) return elements->count;
  const auto start = types_.find_member(*container.type, "_M_start");
  const auto finish = types_.find_member(*container.type, "_M_finish");
  if (!start || !finish) return std::nullopt;
  return size_of_deque(container.start + start->offset, *start->type, container.start + finish->offset);
}

// Both libraries' std::barrier is a tree. Each leaf takes two arrivals, and its first byte counts them on from the
// phase.
std::optional<std::int64_t> Values::count_tree_arrivals(const Part& barrier, std::int64_t expected) {
  constexpr std::int64_t largest_barrier = 4096, leaf_size = 64;
  const auto phase = read_member(barrier, {"_M_phase", "__phase_"});
  auto leaves = read_member(barrier, {"_M_state"});
  if (const auto base = read_member(barrier, {"__base_"}))
    leaves = memory_.read<std::int64_t>(static_cast<Address>(*base) + sizeof(Address));
  if (!phase || !leaves || expected > largest_barrier) return std::nullopt;
  std::int64_t arrived = 0;
  for (std::int64_t leaf = 0; leaf * 2 < expected; ++leaf) {
    const auto ticket = memory_.read<std::uint8_t>(static_cast<Address>(*leaves) + leaf * leaf_size);
    const auto steps = static_cast<std::uint8_t>(ticket.value_or(0) - static_cast<std::uint8_t>(*phase));
    if (!ticket || steps > 2) return std::nullopt;
    arrived += std::min<std::int64_t>(steps, expected - leaf * 2);
  }
  return arrived;
}

void Values::read_arrivals(const Part& part, model::WaitedObject& object) {
  if (part.type->name == "pthread_barrier_t") return read_pthread_barrier(part.start, memory_, object);
  if (object.kind == model::ObjectKind::latch) object.missing = read_member(part, {"_M_a", "__a_", "count_"});
  if (object.kind != model::ObjectKind::barrier) return;
  object.missing = read_member(part, {"num_to_block_"});
  object.expected = read_member(part, {"_M_expected", "__expected_", "num_to_exit_"});
  if (object.missing || !object.expected) return;
  if (const auto arrived = count_tree_arrivals(part, *object.expected)) object.missing = *object.expected - *arrived;
}

void read_pthread_barrier(Address address, Memory& memory, model::WaitedObject& object) {
  struct Barrier {
    std::uint32_t entered, round_start, count, sharing;
  };
  const auto barrier = memory.read<Barrier>(address);
  // Before glibc 2.23 the last two fields were the arrivals that are missing, and those that are expected.
  if (barrier && barrier->round_start == 0 && barrier->sharing != 128 && barrier->count - 1 < barrier->sharing - 1 &&
      barrier->sharing != 0) {
    object.expected = barrier->sharing;
    object.missing = barrier->count;
    return;
  }
  // musl's barrier, which counts elsewhere, looks like one that nobody has entered.
  if (!barrier || barrier->entered == barrier->round_start || barrier->entered - barrier->round_start >= barrier->count)
    return;
  object.expected = barrier->count;
  object.missing = barrier->count - (barrier->entered - barrier->round_start);
}

}  // namespace poolstat::capture
