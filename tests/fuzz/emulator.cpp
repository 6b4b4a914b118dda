// Takes the input as machine code and as the data around it, and asks all that capture asks of a thread's code.
#include <algorithm>
#include <cstring>

#include "capture/code/exit_conditions.hpp"
#include "capture/code/loop_bounds.hpp"
#include "fuzzer.hpp"

using namespace poolstat::capture;

namespace {

constexpr Address code_start = 0x10000, stack_start = 0x80000;

// The input repeats through all of the address space, except for a hole at its start.
class RepeatedMemory final : public Memory {
 public:
  explicit RepeatedMemory(std::span<const std::byte> input) : input_(input) {}

  std::size_t copy(Address address, std::span<std::byte> into) override {
    if (address < code_start) return 0;
    for (std::byte& next : into) next = input_[(address++ - code_start) % input_.size()];
    return into.size();
  }

 private:
  std::span<const std::byte> input_;
};

class MadeUpNames final : public FunctionNames {
 public:
  std::string function_at(Address start) override {
    constexpr std::array names{"pthread_cond_wait",
                               "pthread_cond_timedwait",
                               "pthread_mutex_lock",
                               "pthread_mutex_unlock",
                               "pthread_cond_signal",
                               "nanosleep",
                               "clock_gettime",
                               "time",
                               "abort",
                               "exit"};
    return start % 16 < names.size() && start / 16 % 4 == 0 ? names.at(start % 16) : "";
  }
  std::string import_at(Address slot) override { return function_at(slot); }
  bool may_enter(Address address) override { return address >= code_start; }
  bool is_constant(Address address) override { return address % 64 == 0; }
};

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 8) return 0;
  RepeatedMemory memory(std::as_bytes(std::span(data, size)));
  MadeUpNames names;
  Code code(memory, memory, names);
  FrameAnalysis analysis(code);

  // The last bytes say where three frames are, and which of their registers are known.
  LiveFrames frames;
  for (std::size_t index = 0; index < 3; ++index) {
    const std::uint8_t place = data[size - 1 - index], known = data[size - 4 - index];
    LiveFrame& frame = frames.emplace_back(
        LiveFrame{.function_start = code_start, .pc = code_start + place, .is_in_call = index > 0 || place % 2 == 0});
    frame.registers[processor::stack_pointer] = stack_start + index * 256;
    for (const int number : processor::preserved_registers) {
      if ((known >> (number % 8) & 1) != 0) frame.registers.at(number) = number % 2 == 0 ? stack_start + place : known;
    }
  }
  analysis.complete(frames, memory);

  constexpr std::int64_t step_limit = 5000;
  EmulatedThread thread{code, analysis, memory, frames, [](clockid_t) { return timespec{1000, 1}; }};
  thread.steps_left = step_limit;
  const std::vector<Path> paths = explore_paths(thread, 0);
  find_exit_conditions(paths, [](const Path& path) { return path.end == PathEnd::comes_back; });
  thread.steps_left = step_limit;
  if (!paths.front().decisions.empty()) count_rounds_left(thread, 0, paths.front(), paths.front().decisions.back());
  thread.steps_left = step_limit;
  list_touches(thread, 1);
  read_loop_bounds(thread, 0);
  return 0;
}
