// Machine instructions, in a form that does not depend on the processor. Each processor has a decoder.
//
// An instruction of arm64 may do several things, such as two loads and an addition. It is then split into up to four
// steps, which have the addresses of its four bytes. Everything outside the decoder takes each step for an instruction.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "capture/arch/processor.hpp"

namespace poolstat::capture::processor {

// General registers have their DWARF numbers. After them come the vector registers, each as two 8-byte lanes.
inline constexpr int first_vector_lane = general_register_count;
inline constexpr int register_count = first_vector_lane + 2 * vector_register_count;
inline constexpr int result_register = 0, high_result_register = 1;

enum class Operation : std::uint8_t {
  other,  // Its results are unknown.
  nothing,
  move,  // It extends with zeros.
  move_signed,
  load_address,
  add,
  subtract,
  multiply,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  shift_right_signed,
  multiply_high,  // The upper half of the product.
  multiply_high_signed,
  compare,    // Sets the flags as `subtract` does.
  test_bits,  // Sets the flags as `bit_and` does.
  add_with_carry,
  subtract_with_borrow,
  // These have a second result, in `high_result_register`: the upper half of the product, or the remainder.
  multiply_wide,
  multiply_wide_signed,
  divide,
  quotient,  // A division with one result.
  set_if,
  move_if,
  jump,
  jump_if,
  call,
  return_to_caller,
  push,
  pop,
  leave_frame,
  exchange,
  exchange_add,
  compare_exchange,
  system_call,
  trap,
};

// `less` compares signed numbers, and `below` unsigned ones.
enum class Comparison : std::uint8_t { unknown, equal, less, greater, below, above, negative };

struct Condition {
  Comparison comparison = Comparison::unknown;
  bool negated = false;
  // If this is not zero, these bits of the instruction's `left` are compared with zero, and the flags are not used.
  std::uint64_t bits = 0;
};

struct Operand {
  enum class Kind : std::uint8_t { unknown, in_register, immediate, in_memory };
  static constexpr int no_register = -1;

  Kind kind = Kind::unknown;
  std::uint8_t size = 8;  // In bytes.
  // The register or, in memory, the parts of the address: base + index * scale + number.
  int base = no_register, index = no_register, scale = 1;
  std::uint64_t number = 0;
};

// Arithmetic is `target = left OPERATION right`. An instruction with one input has it in `right`.
struct Instruction {
  Address address = 0, end = 0;
  Operation operation = Operation::other;
  Condition condition;
  Operand target, left, right;
  std::uint64_t overwritten = 0;  // For `other`: one bit for each register that it writes.
  bool sets_flags = false;
};

inline Operand immediate(std::uint64_t number) { return {.kind = Operand::Kind::immediate, .number = number}; }
inline Operand in_register(int number, std::uint8_t size) {
  return {.kind = Operand::Kind::in_register, .size = size, .base = number};
}

class Decoder {
 public:
  Decoder();
  ~Decoder();

  // Empty if there is no valid instruction.
  std::optional<Instruction> decode(Address address, Memory& code);

 private:
  struct Library;
  std::unique_ptr<Library> library_;
};

}  // namespace poolstat::capture::processor
