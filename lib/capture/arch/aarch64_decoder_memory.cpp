// The instructions of arm64 that load and store.
#include "capture/arch/aarch64_steps.hpp"

namespace poolstat::capture::processor {
namespace {

// One load or store.
struct Transfer {
  std::uint8_t size = 8;
  bool loads = false, is_vector = false;
  std::uint8_t extends_sign_to = 0;

  void add(int number, Operand place, Steps& steps) const {
    place.size = size;
    if (!loads) return steps.move(place, is_vector ? vector_register(number, size) : source_register(number, size));
    if (is_vector) return steps.move(vector_register(number, 16), place);
    steps.add(extends_sign_to != 0 ? Operation::move_signed : Operation::move,
              target_register(number, extends_sign_to != 0 ? extends_sign_to : 8), {}, place);
  }
};

std::uint8_t bytes_from(unsigned logarithm) { return static_cast<std::uint8_t>(1U << logarithm); }

Operand at_base(Word word, std::uint64_t offset = 0) {
  return {.kind = Operand::Kind::in_memory, .size = bytes_from(word.field(30, 2)), .base = word.rn(), .number = offset};
}

void advance_base(Word word, Operand by, Steps& steps) {
  steps.add(Operation::add, in_register(word.rn(), 8), in_register(word.rn(), 8), by);
}

void decode_pair(Word word, Steps& steps) {
  const bool is_vector = word.bit(26), is_signed = !is_vector && word.bit(30);
  const Transfer transfer{bytes_from(2 + (is_vector ? word.field(30, 2) : word.field(31, 1))), word.bit(22), is_vector,
                          static_cast<std::uint8_t>(is_signed ? 8 : 0)};
  if (transfer.size > 16) return;
  const bool advances_afterwards = word.field(23, 2) == 1;
  const std::uint64_t offset = word.signed_field(15, 7) * transfer.size, start = advances_afterwards ? 0 : offset;
  std::array halves{std::pair(word.rd(), start), std::pair(word.ra(), start + transfer.size)};
  if (transfer.loads && word.rd() == word.rn()) std::swap(halves[0], halves[1]);  // The base must outlast the first.
  for (const auto& [number, place] : halves) transfer.add(number, at_base(word, place), steps);
  if (word.bit(23)) advance_base(word, immediate(offset), steps);
}

void decode_single(Word word, Steps& steps) {
  const unsigned kind = word.field(22, 2);
  Transfer transfer{bytes_from(word.field(30, 2)), kind != 0, word.bit(26)};
  if (transfer.is_vector) {
    transfer.loads = word.bit(22);
    if (word.bit(23)) transfer.size = 16;
  } else if (kind >= 2 && transfer.size == 8) {  // A prefetch.
    steps.add(Operation::nothing, {}, {}, {});
    return;
  } else if (kind >= 2) {
    transfer.extends_sign_to = kind == 2 ? 8 : 4;
  }

  if (word.bit(24))
    return transfer.add(word.rd(), at_base(word, std::uint64_t{word.field(10, 12)} * transfer.size), steps);
  if (word.bit(21)) {
    Operand place = at_base(word);
    place.index = extend_register(word.rm(), word.field(13, 3), steps).base;
    place.scale = word.bit(12) ? transfer.size : 1;
    return transfer.add(word.rd(), place, steps);
  }
  const std::uint64_t offset = word.signed_field(12, 9);
  transfer.add(word.rd(), at_base(word, word.field(10, 2) == 1 ? 0 : offset), steps);
  if (word.bit(10)) advance_base(word, immediate(offset), steps);
}

// ldadd, ldclr, ldeor, ldset, swp and ldapr.
void decode_atomic(Word word, Steps& steps) {
  using enum Operation;
  const Operand place = at_base(word), given = source_register(word.rm(), place.size), old = temporary(0);
  const unsigned kind = word.field(12, 4);
  if (kind == 0 || kind == 8) {
    steps.move(old, given);
    steps.add(kind == 0 ? exchange_add : exchange, place, {}, temporary(0, place.size));
  } else {
    steps.move(old, place);
    if (kind == 1) steps.add(bit_xor, temporary(1), given, immediate(UINT64_MAX));
    if (kind <= 3)
      steps.add(std::array{bit_and, bit_xor, bit_or}.at(kind - 1), place, old, kind == 1 ? temporary(1) : given);
    if (kind > 3 && kind < 8) steps.forget(place);  // A minimum or a maximum.
  }
  steps.move(target_register(word.rd(), 8), old);
}

// The exclusive and the ordered loads and stores, and cas.
void decode_exclusive(Word word, Steps& steps) {
  const Operand place = at_base(word);
  const bool is_exclusive = !word.bit(23), loads = word.bit(22);
  if (word.bit(21) && is_exclusive) {  // These work on 16 bytes.
    steps.forget(target_register(word.rm(), 8));
    steps.forget(target_register(word.bit(31) ? word.ra() : word.rm() | 1, 8));
    if (word.bit(31) && loads) steps.forget(target_register(word.rd(), 8));
  } else if (word.bit(21)) {
    steps.move(temporary(0), source_register(word.rm(), place.size));
    steps.add(Operation::compare_exchange, place, temporary(0, place.size), source_register(word.rd(), place.size));
    steps.move(target_register(word.rm(), 8), temporary(0));
  } else if (is_exclusive && !loads) {  // With no other thread in the emulation, this succeeds.
    steps.move(temporary(0), source_register(word.rd(), place.size));
    steps.add(Operation::exchange, place, {}, temporary(0, place.size));
    steps.move(target_register(word.rm(), 8), immediate(0));
  } else {
    Transfer{place.size, loads}.add(word.rd(), place, steps);
  }
}

// ld1 to ld4 and st1 to st4, whose values are not followed.
void decode_structures(Word word, Steps& steps) {
  Operand place = at_base(word);
  place.size = word.bit(24) ? 1 : 16;
  steps.forget(word.bit(22) ? vector_register(word.rd(), 8) : place);
  if (word.bit(22)) steps.forget(in_register(vector_register(word.rd(), 8).base + 1, 8));
  if (word.bit(23)) advance_base(word, {}, steps);
}

}  // namespace

void decode_load_or_store(Word word, Steps& steps) {
  if (word.is(0x3f000000, 0x08000000)) {
    decode_exclusive(word, steps);
  } else if (word.is(0x3a000000, 0x28000000)) {
    decode_pair(word, steps);
  } else if (word.is(0x3f200c00, 0x38200000)) {
    decode_atomic(word, steps);
  } else if (word.is(0x3f200400, 0x38200400)) {  // A load that authenticates its pointer.
    steps.forget(target_register(word.rd(), 8));
  } else if (word.is(0x3a000000, 0x38000000)) {
    decode_single(word, steps);
  } else if (word.is(0x3f200c00, 0x19000000)) {  // ldapur and stlur have the same fields as ldur and stur.
    decode_single({word.bits & ~(1U << 24U)}, steps);
  } else if (word.is(0x3b000000, 0x18000000)) {  // A constant that lies near the code.
    const bool is_vector = word.bit(26), is_signed = !is_vector && word.bit(31);
    const Operand place{.kind = Operand::Kind::in_memory,
                        .number = steps.address() + word.signed_field(5, 19) * word_length};
    if (word.field(30, 2) == 3) return steps.forget(temporary(0));  // A prefetch.
    Transfer{bytes_from(2 + (is_signed ? 0 : word.field(30, 2))), true, is_vector,
             static_cast<std::uint8_t>(is_signed ? 8 : 0)}
        .add(word.rd(), place, steps);
  } else if (word.is(0xbe000000, 0x0c000000)) {
    decode_structures(word, steps);
  }
}

}  // namespace poolstat::capture::processor
