#include "capture/unwind/link_register.hpp"

#include <algorithm>
#include <set>

namespace poolstat::capture {
namespace {

// Reading code brings its pages into the target's memory, so a large program is searched only near the stack's calls.
constexpr std::uint64_t code_limit = std::uint64_t{32} << 20U;
constexpr std::uint64_t longest_wrapper = 512;  // Bytes. A longer function's jumps are not followed in a wide search.
constexpr std::size_t trial_limit = 256;

}  // namespace

const std::vector<Address>& CallerSearch::tail_calls_of(Address function) {
  const auto [known, is_new] = tail_calls_.try_emplace(function);
  const Range range = is_new ? function_around_(function) : Range{};
  if (range.end - range.start > code_limit) return known->second;
  for (const processor::DirectBranch& branch : processor::direct_branches_in(range.start, range.end, space_.code())) {
    if (!branch.is_call && (branch.target < range.start || branch.target >= range.end))
      known->second.push_back(processor::past_stub(branch.target, space_.code()));
  }
  return known->second;
}

bool CallerSearch::leads_to(Address target, Address function, int jumps_left) {
  if (target == function) return true;
  return jumps_left > 0 && std::ranges::any_of(tail_calls_of(target),
                                               [&](Address next) { return leads_to(next, function, jumps_left - 1); });
}

// The return addresses of the calls that arrive at `callee`, at once or through a function that jumps to it.
const std::vector<Address>& CallerSearch::calls_in(Range range, Address callee) {
  const auto [known, is_new] = calls_.try_emplace({range, callee});
  if (!is_new) return known->second;
  const bool is_wide = function_around_(range.start) != range;
  std::unordered_map<Address, bool> arrives;
  for (const processor::DirectBranch& branch : processor::direct_branches_in(range.start, range.end, space_.code())) {
    if (!branch.is_call) continue;
    const auto [answer, is_new_target] = arrives.try_emplace(branch.target);
    if (is_new_target) {
      const Address target = processor::past_stub(branch.target, space_.code());
      const auto jumps_to_callee = [&](const processor::DirectBranch& jump) {
        return !jump.is_call && jump.target - target > longest_wrapper &&
               processor::past_stub(jump.target, space_.code()) == callee;
      };
      // Looking up the extent of every function of a module would take too long.
      answer->second =
          (target == callee || !is_wide ||
           std::ranges::any_of(processor::direct_branches_in(target, target + longest_wrapper, space_.code()),
                               jumps_to_callee)) &&
          leads_to(target, callee);
    }
    if (answer->second) known->second.push_back(branch.end);
  }
  return known->second;
}

// The lowest frame record on the stack is the caller's own, and the call before its return address names the caller.
// Earlier calls may have left records below it.
std::vector<CallerSearch::Range> CallerSearch::functions_on(Address sp, Memory& stack) {
  constexpr std::size_t words_searched = 1024, records_wanted = 3;
  std::vector<Range> functions;
  for (std::size_t index = 0, records = 0; index < words_searched && records < records_wanted; ++index) {
    const auto word = stack.read<Address>(sp + index * sizeof(Address));
    if (!word) break;
    const auto call = space_.is_code(*word) ? processor::call_before(*word, space_.code()) : std::nullopt;
    if (!call) continue;
    ++records;
    if (!call->target) continue;
    functions.push_back(function_around_(*call->target));
    for (const Address next : tail_calls_of(*call->target)) functions.push_back(function_around_(next));
  }
  std::erase_if(functions, [](Range range) { return range.end - range.start > code_limit; });
  return functions;
}

// Nothing if there is too much, for a function that fits in a part of the code may not be the only one.
std::vector<CallerSearch::Range> CallerSearch::all_code() const {
  std::vector<Range> ranges;
  std::uint64_t size = 0;
  for (const Mapping& mapping : space_.mappings()) {
    if (!mapping.executable || mapping.inode == 0) continue;
    ranges.push_back({mapping.start, mapping.end});
    size += mapping.end - mapping.start;
  }
  return size <= code_limit ? ranges : std::vector<Range>();
}

std::optional<CallerSearch::Found> CallerSearch::find(
    const RawFrame& leaf, const processor::Registers& registers, Memory& stack,
    const std::function<std::vector<RawFrame>(Address)>& unwind_from) {
  std::set<Address> tried;
  std::vector<RawFrame> confirmed, through_pointer;
  const auto try_calls_in = [&](const std::vector<Range>& ranges) {
    for (const Range range : ranges) {
      for (const Address site : calls_in(range, leaf.function_start)) {
        if (!tried.insert(site).second || tried.size() > trial_limit) continue;
        const std::vector<RawFrame> frames = unwind_from(site);
        if (frames.size() < 2) continue;
        const auto call =
            frames[1].signal_trampoline ? processor::Call{} : processor::call_before(frames[1].pc, space_.code());
        if (call && !call->target) through_pointer.push_back(frames[0]);
        if (call && call->target && leads_to(*call->target, frames[0].function_start)) confirmed.push_back(frames[0]);
      }
    }
  };
  try_calls_in(functions_on(*registers[processor::stack_pointer], stack));
  if (confirmed.empty()) try_calls_in(all_code());
  std::vector<RawFrame>& fitting = confirmed.empty() ? through_pointer : confirmed;
  if (fitting.empty() || tried.size() > trial_limit) return std::nullopt;

  Found found{.is_confirmed = !confirmed.empty(), .used_registers = fitting.size() > 1 || confirmed.empty()};
  const auto has_other_arguments = [&](const RawFrame& caller) {
    const bool calls_at_once = processor::call_before(caller.pc, space_.code())->target == leaf.function_start;
    return calls_at_once &&
           !processor::may_have_set_registers(caller.pc, leaf.function_start, registers, space_.code());
  };
  if (found.used_registers) std::erase_if(fitting, has_other_arguments);
  if (fitting.empty() ||
      std::ranges::count(fitting, fitting.front().function_start, &RawFrame::function_start) != std::ssize(fitting))
    return std::nullopt;
  found.return_address = fitting.front().pc;
  found.is_only_call = fitting.size() == 1;
  return found;
}

}  // namespace poolstat::capture
