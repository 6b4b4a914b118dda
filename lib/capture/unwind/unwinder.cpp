#include "capture/unwind/unwinder.hpp"

#include <libunwind.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "capture/unwind/bare_frames.hpp"
#include "capture/unwind/frame_pointer.hpp"
#include "capture/unwind/link_register.hpp"
#include "capture/unwind/signed_addresses.hpp"
#include "capture/unwind/unwind_tables.hpp"
#include "capture/unwind/walked_stacks.hpp"

// libunwind exports this, and its own remote front ends use it, but no header declares it.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*, unw_proc_info_t*, int,
                                                  void*);

namespace poolstat::capture {
namespace {

constexpr bool has_link_register = processor::link_register.has_value();
constexpr int return_address_register = processor::link_register.value_or(processor::program_counter);

}  // namespace

class Unwinder::Walker {
 public:
  Walker(AddressSpace& space, Symbols& symbols)
      : space_(space), tables_(space, symbols), walked_(space), bare_(space, symbols) {
    unw_accessors_t accessors{
        .find_proc_info = find_procedure,
        .put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {},
        .get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int { return -UNW_ENOINFO; },
        .access_mem = read_word,
        .access_reg = read_register};
    library_.reset(unw_create_addr_space(&accessors, 0));
    if (!library_) throw std::bad_alloc();
    unw_set_caching_policy(library_.get(), UNW_CACHE_GLOBAL);  // off by default
  }

  RawStack unwind(const processor::Registers& registers, Memory& stack) {
    const Address pc = *registers[processor::program_counter];
    UnsignedStack unsigned_stack(stack, space_);
    Memory& plain_stack = has_link_register ? unsigned_stack : stack;
    return walked_.find_or_walk(pc, *registers[processor::stack_pointer], plain_stack, [&](Memory& memory) {
      begin_walk(registers, memory);
      RawStack result;
      const bool returned = leave_bare_function(result);
      unw_cursor_t cursor;
      if (unw_init_remote(&cursor, library_.get(), this) == 0) walk(cursor, returned, result);
      // The walk can be reused if it read no other register. A recovered frame pointer does not count as one, because
      // it was derived from memory.
      const bool used_link_register = has_link_register && registers[return_address_register] && used_other_register_;
      return std::pair(result,
                       (!used_other_register_ || result.recovered) && !used_link_register && !caller_.used_registers);
    });
  }

  std::vector<FrameWithRegisters> unwind_with_registers(const processor::Registers& registers, Memory& stack,
                                                        std::size_t count) {
    UnsignedStack unsigned_stack(stack, space_);
    begin_walk(registers, has_link_register ? unsigned_stack : stack);
    std::vector<FrameWithRegisters> frames;
    RawStack result;
    unw_cursor_t cursor;
    if (leave_bare_function(result) || unw_init_remote(&cursor, library_.get(), this) != 0) return frames;
    walk(cursor, false, result, [&](unw_cursor_t at) {
      if (frames.size() == count || (!frames.empty() && !caller_.is_only_call)) return;
      processor::Registers& known = frames.emplace_back(FrameWithRegisters{result.frames.back()}).registers;
      if (frames.size() == 1) known = registers_;
      const auto read = [&](int number) {
        if (unw_word_t value = 0; unw_get_reg(&at, number, &value) == 0) known.at(number) = value;
      };
      read(processor::stack_pointer);
      std::ranges::for_each(processor::preserved_registers, read);
    });
    return frames;
  }

 private:
  void begin_walk(const processor::Registers& registers, Memory& stack) {
    registers_ = registers;
    if (auto& address = registers_[return_address_register]; has_link_register && address)
      address = without_signature(*address, space_);
    stack_ = &stack;
    used_other_register_ = false;
    caller_ = {};
  }

  // On x86-64, clone has no unwind information at its system call, and nothing on the stack but its return address.
  bool leave_bare_function(RawStack& result) {
    const RawFrame frame = frame_at(*registers_[processor::program_counter], false);
    const Address sp = *registers_[processor::stack_pointer];
    if (has_link_register || frame.function_start != 0 || space_.module_at(frame.pc) == nullptr || bare_.covers(frame))
      return false;
    const auto caller = stack_->read<Address>(sp);
    if (!caller || !space_.is_code(*caller) || !processor::call_before(*caller, space_.code())) return false;
    result.frames.push_back(frame);
    registers_[processor::program_counter] = caller;
    registers_[processor::stack_pointer] = sp + sizeof *caller;
    return true;
  }

  // `on_frame` is given the cursor of each frame, once a lost frame pointer has been recovered.
  void walk(unw_cursor_t cursor, bool returned_to, RawStack& result,
            const std::function<void(unw_cursor_t)>& on_frame = {}) {
    Address previous_sp = 0;
    bool is_fresh = result.frames.empty() && !returned_to;  // The cursor has not moved since it was given registers_.
    Address pc_shift = 0;
    while (result.frames.size() < frame_limit) {
      unw_word_t pc = 0, sp = 0;
      unw_get_reg(&cursor, UNW_REG_IP, &pc);
      unw_get_reg(&cursor, UNW_REG_SP, &sp);
      pc += std::exchange(pc_shift, 0);
      // A stack only grows one way, except where a signal handler had one of its own.
      if (!result.frames.empty() && (!space_.is_code(pc) || (returned_to && sp < previous_sp))) return;
      const RawFrame frame = frame_at(pc, returned_to);
      if (!result.frames.empty() && frame == result.frames.back() && sp == previous_sp) return;
      // A caller that may be in any of several calls is shown at its start.
      const bool has_place = result.frames.size() != 1 || caller_.is_only_call;
      result.frames.push_back(has_place ? frame : RawFrame{frame.function_start, frame.function_start});

      const bool is_bare = bare_.covers(frame);
      if (is_bare) {
        if (on_frame) on_frame(cursor);
        const auto shift = step_by_code(cursor, is_fresh, frame, result);
        if (!shift) return;
        pc_shift = *shift;
      } else {
        const auto before = on_frame ? std::optional(cursor) : std::nullopt;
        const int stepped = step(cursor, frame, sp, result);
        if (before) on_frame(*before);
        if (stepped <= 0) {
          result.complete = stepped == 0 && frame.function_start != 0 && has_no_return_address(cursor);
          return;
        }
      }
      is_fresh = is_bare;
      returned_to = !frame.signal_trampoline;
      previous_sp = frame.signal_trampoline ? 0 : sp;
    }
  }

  // An entry point's unwind information says so. A zero read from the stack does not prove that the stack is complete.
  static bool has_no_return_address(unw_cursor_t& cursor) {
    unw_save_loc_t saved{};
    return unw_get_save_loc(&cursor, return_address_register, &saved) == 0 && saved.type == UNW_SLT_NONE;
  }

  // Starts the cursor anew in the caller. libunwind takes that for an interrupted frame, so it is given an address
  // inside the call. Returns how much lower than the return address that is, or nothing if the walk ends here.
  std::optional<Address> step_by_code(unw_cursor_t& cursor, bool is_fresh, const RawFrame& frame, RawStack& result) {
    processor::Registers known = is_fresh ? registers_ : processor::Registers();
    const auto read = [&](int number) {
      if (unw_word_t value = 0; unw_get_reg(&cursor, number, &value) == 0) known.at(number) = value;
    };
    read(processor::stack_pointer);
    std::ranges::for_each(processor::preserved_registers, read);

    const BareFrames::Step step = bare_.step(frame, known, *stack_);
    result.complete = step.is_thread_start;
    result.lacks_register = result.lacks_register || step.lacks_register;
    if (!step.caller) return std::nullopt;
    result.recovered = true;
    caller_.used_registers = caller_.used_registers || step.used_register;
    registers_ = *step.caller;
    Address& pc = *registers_[processor::program_counter];
    const Address shift = frame_at(pc, !frame.signal_trampoline).returned_to ? 1 : 0;
    pc -= shift;
    return unw_init_remote(&cursor, library_.get(), this) == 0 ? std::optional(shift) : std::nullopt;
  }

  int step(unw_cursor_t& cursor, const RawFrame& frame, Address sp, RawStack& result) {
    const unw_cursor_t before = cursor;
    missing_register_.reset();
    const int stepped = unw_step(&cursor);
    if (has_link_register && frame.signal_trampoline) return stepped;  // libunwind knows it without unwind information.
    if (frame.function_start == 0) {  // libunwind has followed the frame pointer, as generated code needs
      unw_word_t caller = 0;
      const bool plausible = stepped > 0 && unw_get_reg(&cursor, UNW_REG_IP, &caller) == 0 && space_.is_code(caller) &&
                             processor::call_before(caller, space_.code());
      return plausible ? stepped : -UNW_ENOINFO;
    }
    if (!missing_register_) return stepped;

    const int missing = *missing_register_;
    const auto unwind_with = [&](Address candidate) {
      const processor::Registers known = registers_;  // The trial may change them.
      registers_.at(missing) = candidate;
      unw_cursor_t trial_cursor = before;
      RawStack trial;
      if (step(trial_cursor, frame, sp, trial) > 0) walk(trial_cursor, true, trial);
      registers_ = known;
      if (!trial.complete && trial.frames.size() < frame_limit) trial.frames.clear();
      return trial.frames;
    };
    std::optional<Address> found;
    if (missing == processor::frame_pointer) {
      found = recover_frame_pointer({frame.function_start, frame.pc, sp}, space_, *stack_,
                                    [&](Address candidate) { return !unwind_with(candidate).empty(); });
    } else if (missing == processor::link_register && result.frames.size() == 1) {
      found = recover_link_register(frame, result, unwind_with);
    }
    registers_.at(missing) = found;
    if (!found) {
      result.lacks_register = true;
      return -UNW_EBADREG;
    }
    result.recovered = true;
    cursor = before;
    return unw_step(&cursor);
  }

  std::optional<Address> recover_link_register(const RawFrame& leaf, RawStack& result,
                                               const std::function<std::vector<RawFrame>(Address)>& unwind_from) {
    std::optional<CallerSearch::Found> found;
    if constexpr (has_link_register) {
      const processor::Registers known = registers_;
      found = callers_.find(leaf, known, *stack_, unwind_from);
    }
    if (!found) return std::nullopt;
    caller_ = *found;
    result.lacks_register = !found->is_only_call || !found->is_confirmed;
    return found->return_address;
  }

  CallerSearch::Range function_around(Address pc) {
    unw_proc_info_t procedure{};
    if (find_procedure(library_.get(), pc, &procedure, 0, this) != 0) return {};
    return {procedure.start_ip, procedure.end_ip};
  }

  RawFrame frame_at(Address pc, bool returned_to) {
    const auto [known, is_new] = frames_.try_emplace(pc << 1 | (returned_to ? 1 : 0));
    if (is_new) {
      const bool trampoline = processor::is_signal_trampoline(pc, space_.code());
      known->second = {pc, function_around(returned_to ? pc - 1 : pc).start, returned_to && !trampoline, trampoline};
    }
    return known->second;
  }

  static int find_procedure(unw_addr_space_t library, unw_word_t pc, unw_proc_info_t* procedure, int with_rules,
                            void* walker) {
    auto& self = *static_cast<Walker*>(walker);
    const Module* module = self.space_.module_at(pc);
    if (module == nullptr) return -UNW_ENOINFO;
    const auto& table = self.tables_.of(*module);
    if (!table) return -UNW_ENOINFO;
    if (const auto entry = has_link_register && with_rules != 0 ? self.tables_.entry_before(*table, pc) : std::nullopt)
      self.signing_.add_entry(*entry, self.space_.code());
    unw_dyn_info_t search{
        .start_ip = module->first_mapping.start, .end_ip = module->end, .format = UNW_INFO_FORMAT_REMOTE_TABLE};
    search.u.rti = {
        .segbase = table->base, .table_len = table->count, .table_data = table->entries};  // a word an entry
    return UNW_OBJ(dwarf_search_unwind_table)(library, pc, &search, procedure, with_rules, walker);
  }

  static int read_word(unw_addr_space_t /*library*/, unw_word_t address, unw_word_t* value, int write, void* walker) {
    auto& self = *static_cast<Walker*>(walker);
    if (write != 0) return -UNW_EINVAL;
    auto word = self.tables_.built_word(address);
    if (!word) {
      const Mapping* mapping = self.space_.mapping_at(address);
      const bool is_constant = mapping != nullptr && !mapping->writable;
      word = (is_constant ? self.space_.code() : *self.stack_).read<std::uint64_t>(address);
    }
    *value = self.signing_.hide_in(word.value_or(0), address);
    return word ? 0 : -UNW_EINVAL;
  }

  static int read_register(unw_addr_space_t /*library*/, unw_regnum_t number, unw_word_t* value, int write,
                           void* walker) {
    auto& self = *static_cast<Walker*>(walker);
    if (write != 0 || number < 0 || number >= std::ssize(self.registers_)) return -UNW_EBADREG;
    const auto& known = self.registers_.at(number);
    if (!known && (!has_link_register || !self.missing_register_)) self.missing_register_ = number;
    if (number != processor::program_counter && number != processor::stack_pointer) self.used_other_register_ = true;
    *value = known.value_or(0);
    return known ? 0 : -UNW_EBADREG;
  }

  AddressSpace& space_;
  UnwindTables tables_;
  WalkedStacks walked_;
  BareFrames bare_;
  SigningOperations signing_;
  CallerSearch callers_{space_, [this](Address pc) { return function_around(pc); }};
  std::unique_ptr<unw_addr_space, decltype(&unw_destroy_addr_space)> library_{nullptr, &unw_destroy_addr_space};
  std::unordered_map<std::uint64_t, RawFrame> frames_;

  // The state of the walk in progress.
  processor::Registers registers_;
  Memory* stack_ = nullptr;
  std::optional<int> missing_register_;
  bool used_other_register_ = false;
  CallerSearch::Found caller_;  // Of the innermost frame, if its link register was recovered.
};

Unwinder::Unwinder(AddressSpace& space, Symbols& symbols) : walker_(std::make_unique<Walker>(space, symbols)) {}
Unwinder::~Unwinder() = default;

RawStack Unwinder::unwind(const processor::Registers& registers, Memory& stack) {
  return walker_->unwind(registers, stack);
}

std::vector<Unwinder::FrameWithRegisters> Unwinder::unwind_with_registers(const processor::Registers& registers,
                                                                          Memory& stack, std::size_t count) {
  return walker_->unwind_with_registers(registers, stack, count);
}

}  // namespace poolstat::capture
