// Random instructions run both on the processor and on the emulator. Whatever the emulator claims to know must agree.
#include <sys/mman.h>

#include <csetjmp>
#include <csignal>
#include <cstring>
#include <random>

#include "capture/code/machine.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

using capture::Address;
using capture::ExpressionId;
using Word = std::uint32_t;
namespace processor = capture::processor;

// The instruction is given x0 to x7. x0 points into the data, and x5 is small, for the loads and stores to use.
struct Outcome {
  std::array<std::uint64_t, 8> registers{};
  alignas(16) std::array<std::uint8_t, 4096> data{};
};

// cmp x6, x7; the instruction; cset x7, eq
using Sequence = std::array<Word, 3>;
Sequence sequence_around(Word word) { return {0xeb0700df, word, 0x9a9f17e7}; }

class RealProcessor {
 public:
  RealProcessor() {
    REQUIRE(code_ != MAP_FAILED);
    REQUIRE(std::signal(SIGILL, [](int) { siglongjmp(after_fault, 1); }) != SIG_ERR);
  }

  [[nodiscard]] Address start_of_sequence() const { return reinterpret_cast<Address>(code_ + before.size()); }

  // False if the instruction is not valid.
  bool run(const Sequence& sequence, Outcome& state) {
    Word* end = std::ranges::copy(before, code_).out;
    end = std::ranges::copy(after, std::ranges::copy(sequence, end).out).out;
    __builtin___clear_cache(reinterpret_cast<char*>(code_), reinterpret_cast<char*>(end));
    if (sigsetjmp(after_fault, 1) != 0) return false;
    reinterpret_cast<void (*)(std::uint64_t*)>(code_)(state.registers.data());
    return true;
  }

 private:
  // mov x9, x0 and four ldp; four stp and ret
  static constexpr std::array<Word, 5> before{0xaa0003e9, 0xa9400520, 0xa9410d22, 0xa9421524, 0xa9431d26};
  static constexpr std::array<Word, 5> after{0xa9000520, 0xa9010d22, 0xa9021524, 0xa9031d26, 0xd65f03c0};
  static inline sigjmp_buf after_fault;
  Word* code_ =
      static_cast<Word*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

class OwnMemory final : public capture::Memory {
 public:
  std::size_t copy(Address address, std::span<std::byte> into) override {
    std::memcpy(into.data(), std::bit_cast<const std::byte*>(address), into.size());
    return into.size();
  }
};

class EmulatedProcessor final : public capture::Surroundings {
 public:
  EmulatedProcessor(const Outcome& start, Address data_address) : data_(start.data), data_address_(data_address) {
    for (std::size_t number = 0; number < start.registers.size(); ++number)
      state_.registers.at(number) = expressions_.constant(start.registers.at(number));
  }

  // False if a step has no meaning, or a branch depends on what is not known.
  bool run(Address start) {
    OwnMemory code;
    capture::Machine machine(expressions_, *this, state_);
    for (Address pc = start; pc != start + sizeof(Sequence);) {
      const auto step = processor::Decoder().decode(pc, code);
      if (!step) return false;
      std::optional<bool> jumps = step->operation == processor::Operation::jump;
      if (step->operation == processor::Operation::jump_if) jumps = expressions_.holds(machine.test_of_jump(*step));
      if (!jumps) return false;
      machine.execute(*step);
      pc = *jumps ? step->right.number : step->end;
    }
    return true;
  }

  // Returns whether all of the outcome is known.
  bool compare_with(const Outcome& real) {
    bool is_all_known = is_data_known_;
    for (std::size_t number = 0; number < real.registers.size(); ++number) {
      const auto value = expressions_.value(state_.registers.at(number));
      is_all_known = is_all_known && value;
      CAPTURE(number);
      if (value && *value != real.registers.at(number)) CHECK(*value == real.registers.at(number));
    }
    if (is_data_known_ && data_ != real.data) FAIL_CHECK("the memory differs");
    return is_all_known;
  }

  ExpressionId load(ExpressionId address, std::uint8_t size) override {
    std::uint64_t value = 0;
    std::memcpy(&value, &data_.at(expressions_.value(address).value() - data_address_), size);
    return expressions_.constant(value);
  }
  void store(ExpressionId address, std::uint8_t size, ExpressionId value) override {
    const auto number = expressions_.value(value);
    is_data_known_ = is_data_known_ && number;
    if (number) std::memcpy(&data_.at(expressions_.value(address).value() - data_address_), &*number, size);
  }
  ExpressionId unknown(int /*which*/) override { return expressions_.unknown(); }

 private:
  capture::Expressions expressions_;
  capture::MachineState state_;
  decltype(Outcome::data) data_;
  Address data_address_;
  bool is_data_known_ = true;
};

// The bits of `free` are random, and the others are those of `fixed`. The masks keep the registers among x0 to x7.
struct Family {
  const char* name;
  Word fixed, free;
};
constexpr auto families = std::to_array<Family>({
    {"adr", 0x10000000, 0xe0ffffe7},
    {"add a number", 0x11000000, 0xe07ffce7},
    {"logic with a number", 0x12000000, 0xe07ffce7},
    {"move a number", 0x12800000, 0xe07fffe7},
    {"bit field", 0x13000000, 0xe07ffce7},
    {"logic", 0x0a000000, 0xe0a7fce7},
    {"add", 0x0b000000, 0xe0c7fce7},
    {"from zero", 0x0a0003e0, 0xe1470c07},
    {"add extended", 0x0b200000, 0xe007fce7},
    {"conditional compare", 0x3a400000, 0xc007f8ef},
    {"select", 0x1a800000, 0xc007f4e7},
    {"select from zero", 0x1a9f03e0, 0xc000f407},
    {"multiply", 0x1b000000, 0x80a79ce7},
    {"multiply high", 0x9b407c00, 0x008700e7},
    {"shift", 0x1ac02000, 0x80070ce7},
    {"divide", 0x1ac00800, 0x800704e7},
    {"load or store", 0x39000004, 0xc4c03c03},
    {"the same with a small offset", 0x38000004, 0xc4dffc03},
    {"the same with an index", 0x38254804, 0xc4c0b003},
    {"pair", 0x28000404, 0x85ff8803},
    {"atomic", 0x38200004, 0xc0c7b003},
    {"compare and swap", 0x08a27c04, 0xc0418003},
    {"ordered", 0x089ffc04, 0xc0400003},
});

TEST_CASE("the emulator agrees with the processor on random instructions") {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  RealProcessor real;
  Outcome state;
  for (std::uint8_t& byte : state.data) byte = static_cast<std::uint8_t>(random() % 3 == 0 ? random() : 0);
  const auto data_address = reinterpret_cast<Address>(state.data.data());
  for (const Family& family : families) {
    int fully_known = 0;
    for (int round = 0; round < 400; ++round) {
      const auto word = static_cast<Word>(family.fixed | (random() & family.free));
      for (std::uint64_t& value : state.registers) value = random() % 2 == 0 ? random() : random() % 5 - 2;
      state.registers[0] = data_address + state.data.size() / 2;
      state.registers[5] = random() % 32;
      INFO(family.name << ": " << std::hex << word);
      EmulatedProcessor emulated(state, data_address);
      if (real.run(sequence_around(word), state) && emulated.run(real.start_of_sequence()))
        fully_known += static_cast<int>(emulated.compare_with(state));
    }
    INFO(family.name);
    CHECK(fully_known >= 40);
  }
}

}  // namespace
}  // namespace poolstat::test
