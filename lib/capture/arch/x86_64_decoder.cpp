#include <capstone.h>

#include <algorithm>
#include <map>
#include <new>

#include "capture/arch/instruction.hpp"

namespace poolstat::capture::processor {
namespace {

using Kind = Operand::Kind;

// The register of which `name` is the lowest part, or else Operand::no_register.
int number_of_register(unsigned name) {
  constexpr std::array<std::array<unsigned, 4>, 8> first_eight{{{X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL},
                                                                {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL},
                                                                {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL},
                                                                {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL},
                                                                {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
                                                                {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
                                                                {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
                                                                {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL}}};
  for (std::size_t number = 0; number < first_eight.size(); ++number) {
    if (std::ranges::count(first_eight[number], name) > 0) return static_cast<int>(number);
  }
  for (const unsigned r8 : {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B}) {
    if (name - r8 < 8) return static_cast<int>(8 + name - r8);
  }
  if (name - X86_REG_XMM0 < 16) return static_cast<int>(first_vector_lane + 2 * (name - X86_REG_XMM0));
  return Operand::no_register;
}

std::uint64_t bits_overwritten_by(unsigned name) {
  for (const auto& [high, low] : {std::pair(X86_REG_AH, X86_REG_AL), std::pair(X86_REG_BH, X86_REG_BL),
                                  std::pair(X86_REG_CH, X86_REG_CL), std::pair(X86_REG_DH, X86_REG_DL)}) {
    if (name == high) name = low;
  }
  for (const unsigned wide : {X86_REG_YMM0, X86_REG_ZMM0}) {
    if (name - wide < 16) name = X86_REG_XMM0 + (name - wide);
  }
  const int number = number_of_register(name);
  if (number == Operand::no_register) return 0;
  return std::uint64_t{number >= first_vector_lane ? 3U : 1U} << number;
}

Operand translate_operand(const cs_x86_op& operand, Address end) {
  const Operand unknown{.size = operand.size};
  if (operand.type == X86_OP_IMM) return immediate(static_cast<std::uint64_t>(operand.imm));
  if (operand.type == X86_OP_REG) {
    const int number = number_of_register(operand.reg);
    return number == Operand::no_register ? unknown : in_register(number, operand.size);
  }
  if (operand.type != X86_OP_MEM || operand.mem.segment == X86_REG_FS || operand.mem.segment == X86_REG_GS)
    return unknown;
  return {.kind = Kind::in_memory,
          .size = operand.size,
          .base = number_of_register(operand.mem.base),
          .index = number_of_register(operand.mem.index),
          .scale = operand.mem.scale,
          .number = static_cast<std::uint64_t>(operand.mem.disp) + (operand.mem.base == X86_REG_RIP ? end : 0)};
}

struct Meaning {
  Operation operation;
  Condition condition;
};

std::map<unsigned, Meaning> list_meanings() {
  using enum Operation;
  std::map<unsigned, Meaning> meanings;
  const auto list = [&](Operation operation, std::initializer_list<unsigned> names) {
    for (const unsigned name : names) meanings[name] = {operation};
  };
  list(nothing, {X86_INS_NOP, X86_INS_ENDBR64, X86_INS_PAUSE, X86_INS_MFENCE, X86_INS_LFENCE, X86_INS_SFENCE});
  list(move, {X86_INS_MOV, X86_INS_MOVABS, X86_INS_MOVZX, X86_INS_MOVQ, X86_INS_MOVD, X86_INS_MOVAPS, X86_INS_MOVUPS,
              X86_INS_MOVDQA, X86_INS_MOVDQU});
  list(move_signed, {X86_INS_MOVSX, X86_INS_MOVSXD, X86_INS_CDQE});
  list(load_address, {X86_INS_LEA});
  list(add, {X86_INS_ADD, X86_INS_INC});
  list(subtract, {X86_INS_SUB, X86_INS_DEC, X86_INS_NEG});
  list(multiply, {X86_INS_IMUL});
  list(bit_and, {X86_INS_AND});
  list(bit_or, {X86_INS_OR});
  list(bit_xor, {X86_INS_XOR, X86_INS_NOT});
  list(shift_left, {X86_INS_SHL, X86_INS_SAL});
  list(shift_right, {X86_INS_SHR});
  list(shift_right_signed, {X86_INS_SAR, X86_INS_CDQ, X86_INS_CQO});
  list(add_with_carry, {X86_INS_ADC});
  list(subtract_with_borrow, {X86_INS_SBB});
  list(multiply_wide, {X86_INS_MUL});
  list(divide, {X86_INS_DIV, X86_INS_IDIV});
  list(compare, {X86_INS_CMP});
  list(test_bits, {X86_INS_TEST});
  list(jump, {X86_INS_JMP});
  list(jump_if, {X86_INS_JO, X86_INS_JNO, X86_INS_JP, X86_INS_JNP, X86_INS_JRCXZ, X86_INS_JECXZ});
  list(call, {X86_INS_CALL});
  list(return_to_caller, {X86_INS_RET});
  list(push, {X86_INS_PUSH});
  list(pop, {X86_INS_POP});
  list(leave_frame, {X86_INS_LEAVE});
  list(exchange, {X86_INS_XCHG});
  list(exchange_add, {X86_INS_XADD});
  list(compare_exchange, {X86_INS_CMPXCHG});
  list(system_call, {X86_INS_SYSCALL});
  list(trap, {X86_INS_UD2, X86_INS_HLT, X86_INS_INT3});

  // The jump, the set and the move for a comparison, and then the same three for its opposite.
  const auto list_conditional = [&](Comparison comparison, std::array<unsigned, 6> names) {
    for (std::size_t i = 0; i < names.size(); ++i)
      meanings[names[i]] = {std::array{jump_if, set_if, move_if}[i % 3], {comparison, i >= 3}};
  };
  using enum Comparison;
  list_conditional(equal, {X86_INS_JE, X86_INS_SETE, X86_INS_CMOVE, X86_INS_JNE, X86_INS_SETNE, X86_INS_CMOVNE});
  list_conditional(less, {X86_INS_JL, X86_INS_SETL, X86_INS_CMOVL, X86_INS_JGE, X86_INS_SETGE, X86_INS_CMOVGE});
  list_conditional(greater, {X86_INS_JG, X86_INS_SETG, X86_INS_CMOVG, X86_INS_JLE, X86_INS_SETLE, X86_INS_CMOVLE});
  list_conditional(below, {X86_INS_JB, X86_INS_SETB, X86_INS_CMOVB, X86_INS_JAE, X86_INS_SETAE, X86_INS_CMOVAE});
  list_conditional(above, {X86_INS_JA, X86_INS_SETA, X86_INS_CMOVA, X86_INS_JBE, X86_INS_SETBE, X86_INS_CMOVBE});
  list_conditional(negative, {X86_INS_JS, X86_INS_SETS, X86_INS_CMOVS, X86_INS_JNS, X86_INS_SETNS, X86_INS_CMOVNS});
  return meanings;
}

// Gives `left` and `right` to the instructions that leave one of their inputs unsaid.
void add_implied_operands(unsigned name, std::size_t operand_count, Instruction& instruction) {
  switch (name) {
    case X86_INS_INC:
    case X86_INS_DEC: instruction.right = immediate(1); break;
    case X86_INS_NOT: instruction.right = immediate(~std::uint64_t{0}); break;
    case X86_INS_NEG: instruction.left = immediate(0); break;
    case X86_INS_SHL:
    case X86_INS_SAL:
    case X86_INS_SHR:
    case X86_INS_SAR:
      if (operand_count == 1) instruction.right = immediate(1);
      break;
    case X86_INS_IMUL:
    case X86_INS_MUL:
    case X86_INS_DIV:
    case X86_INS_IDIV:
      if (operand_count != 1) break;
      if (name == X86_INS_IMUL) instruction.operation = Operation::multiply_wide_signed;
      if (instruction.right.size < 4) instruction.operation = Operation::other;
      instruction.target = instruction.left = in_register(result_register, instruction.right.size);
      break;
    case X86_INS_CDQ:
    case X86_INS_CQO:
      instruction.left = in_register(result_register, name == X86_INS_CDQ ? 4 : 8);
      instruction.target = in_register(high_result_register, instruction.left.size);
      instruction.right = immediate(63);
      break;
    case X86_INS_CDQE:
      instruction.target = in_register(result_register, 8);
      instruction.right = in_register(result_register, 4);
      break;
    case X86_INS_CMPXCHG: instruction.left = in_register(result_register, instruction.target.size); break;
    case X86_INS_MOVD:
    case X86_INS_MOVQ: instruction.right.size = name == X86_INS_MOVD ? 4 : 8; break;
    case X86_INS_PXOR:
    case X86_INS_XORPS:
      if (instruction.right.kind != Kind::in_register || instruction.left.base != instruction.right.base) break;
      instruction.operation = Operation::move;
      instruction.right = immediate(0);
      break;
    default: break;
  }
}

}  // namespace

struct Decoder::Library {
  csh handle = 0;
  cs_insn* decoded = nullptr;
  std::map<unsigned, Meaning> meanings = list_meanings();
};

Decoder::Decoder() : library_(std::make_unique<Library>()) {
  if (cs_open(CS_ARCH_X86, CS_MODE_64, &library_->handle) != CS_ERR_OK) throw std::bad_alloc();
  cs_option(library_->handle, CS_OPT_DETAIL, CS_OPT_ON);
  library_->decoded = cs_malloc(library_->handle);
  if (library_->decoded != nullptr) return;
  cs_close(&library_->handle);
  throw std::bad_alloc();
}

Decoder::~Decoder() {
  cs_free(library_->decoded, 1);
  cs_close(&library_->handle);
}

std::optional<Instruction> Decoder::decode(Address address, Memory& code) {
  constexpr std::size_t longest_instruction = 15;
  std::array<std::uint8_t, longest_instruction> bytes{};
  Instruction result{.address = address, .end = address};
  const std::uint8_t* next = bytes.data();
  std::size_t left = code.copy(address, std::as_writable_bytes(std::span(bytes)));
  if (!cs_disasm_iter(library_->handle, &next, &left, &result.end, library_->decoded)) return std::nullopt;
  const cs_insn& decoded = *library_->decoded;
  const std::span operands(decoded.detail->x86.operands, decoded.detail->x86.op_count);
  if (const auto found = library_->meanings.find(decoded.id); found != library_->meanings.end()) {
    result.operation = found->second.operation;
    result.condition = found->second.condition;
  }
  if (!operands.empty()) {
    result.target = translate_operand(operands.front(), result.end);
    result.left = translate_operand(operands[operands.size() == 3 ? 1 : 0], result.end);
    result.right = translate_operand(operands.back(), result.end);
  }
  add_implied_operands(decoded.id, operands.size(), result);
  result.sets_flags = result.operation >= Operation::add && result.operation <= Operation::test_bits &&
                      decoded.id != X86_INS_NOT && !operands.empty();

  if (decoded.id == X86_INS_XADD || decoded.id == X86_INS_CMPXCHG) result.sets_flags = true;

  const bool writes_unknown_register =
      !operands.empty() && operands.front().type == X86_OP_REG && result.target.kind == Kind::unknown;
  if (writes_unknown_register && result.operation != Operation::compare && result.operation != Operation::test_bits)
    result.operation = Operation::other;
  if (result.operation != Operation::other) return result;

  cs_regs read{}, written{};
  std::uint8_t read_count = 0, written_count = 0;
  cs_regs_access(library_->handle, &decoded, read, &read_count, written, &written_count);
  for (const unsigned name : std::span(written, written_count)) result.overwritten |= bits_overwritten_by(name);
  // Capstone does not know of every write, so the first operand always counts as written.
  if (!operands.empty() && operands.front().type == X86_OP_REG)
    result.overwritten |= bits_overwritten_by(operands.front().reg);
  if (operands.size() == 1 && (operands.front().access & CS_AC_WRITE) == 0) result.target = {};
  result.sets_flags = std::ranges::count(std::span(written, written_count), X86_REG_EFLAGS) > 0;
  return result;
}

}  // namespace poolstat::capture::processor
