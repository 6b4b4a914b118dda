#include "capture/code/emulation.hpp"

#include <algorithm>

namespace poolstat::capture {
namespace {

using processor::Instruction;
using processor::Operation;

// A function that takes longer is given up. A predicate takes up to some 250 instructions when it is not optimised.
constexpr std::int64_t steps_in_one_call = 1500;
constexpr std::size_t entered_call_limit = 24, stored_limit = 1024, use_limit = 128, touch_limit = 512;

bool is_waiting(Effect effect) { return effect >= Effect::waits && effect <= Effect::sleeps; }

}  // namespace

ExpressionId EmulatedThread::initial_register(std::size_t frame, int number) {
  return expressions.input(Form::initial_register, label_of(frame, number), frames[frame].registers.at(number));
}

Emulation::Emulation(EmulatedThread& thread, std::size_t frame) : thread_(&thread) {
  machine().forget_scratch_registers();
  enter_frame(frame);
  const LiveFrame& start = thread.frames[frame];
  if (start.is_in_call) {
    const auto callee = start.call != nullptr ? thread.code.callee_of(*start.call) : std::nullopt;
    state_.registers[processor::result_register] = result_of(callee ? callee->effect : Effect::unknown);
    return;
  }
  has_reported_arrival_ = true;
  for (int number = 0; number < processor::general_register_count; ++number) {
    if (number != processor::stack_pointer) state_.registers.at(number) = thread.initial_register(frame, number);
  }
}

void Emulation::enter_frame(std::size_t frame) {
  const LiveFrame& live = thread_->frames[frame];
  frame_ = frame;
  pc_ = live.pc;
  leading_back_ = thread_->analysis.leading_back(live);
  state_.registers[processor::stack_pointer] = expressions().constant(live.sp());
  for (const int number : processor::preserved_registers)
    state_.registers.at(number) = thread_->initial_register(frame, number);
}

std::optional<Address> Emulation::first_argument() const {
  return expressions().value(state_.registers[processor::argument_registers[0]]);
}

void Emulation::note_use(ExpressionId value) {
  // Unoptimised code reaches each of its locals through the frame pointer.
  const Expression base = expressions()[expressions().split_offset(value).base.value_or(0)];
  const bool is_frame_pointer = base.form == Form::initial_register &&
                                base.label == EmulatedThread::label_of(frame_, processor::frame_pointer) &&
                                base.value && *base.value == thread_->frames[frame_].caller_sp - 2 * sizeof(Address);
  if (is_frame_pointer) return;
  if (used_.size() < use_limit && expressions()[value].form != Form::constant && std::ranges::count(used_, value) == 0)
    used_.push_back(value);
}

ExpressionId Emulation::load(ExpressionId address, std::uint8_t size) {
  note_use(address);
  const auto at = expressions().value(address);
  if (!at || size == 0 || *at + size < *at) return expressions().unknown();
  for (std::size_t left = stored_.size(); left-- > 0;) {
    const Stored stored = stored_[left];
    if (stored.address >= *at + size || *at >= stored.address + stored.size) continue;
    if (stored.address > *at || *at + size > stored.address + stored.size) {
      const std::uint8_t half = size / 2;  // The store covers only a part, so `size` is at least 2.
      const ExpressionId high = load(expressions().constant(*at + half), size - half);
      return expressions().combine(
          Form::bit_or, load(expressions().constant(*at), half),
          expressions().combine(Form::shift_left, high, expressions().constant(std::uint64_t{half} * 8)));
    }
    const ExpressionId shift = expressions().constant((*at - stored.address) * 8);
    return expressions().truncate(expressions().combine(Form::shift_right, stored.value, shift), size);
  }
  std::uint64_t value = 0;
  if (thread_->memory.copy(*at, std::as_writable_bytes(std::span(&value, 1)).first(size)) != size)
    return expressions().unknown();
  return expressions().load(expressions().constant(*at), size, value);
}

void Emulation::store(ExpressionId address, std::uint8_t size, ExpressionId value) {
  note_use(address);
  const auto at = expressions().value(address);
  if (!at && expressions().value(value) == 0 && touches_.size() < touch_limit)
    touches_.push_back({Touch::Kind::clears, 0});
  if (!at || size == 0 || *at + size < *at) return;
  std::erase_if(stored_, [&](const Stored& old) { return old.address == *at && old.size <= size; });
  stored_.push_back({*at, size, value});
  const bool is_in_own_frames =
      *at + processor::red_zone >= thread_->frames.front().sp() - (std::uint64_t{64} << 10U) &&
      *at < thread_->frames[frame_].sp();
  if (!is_in_own_frames && touches_.size() < touch_limit)
    touches_.push_back({expressions().value(value) == 0 ? Touch::Kind::clears : Touch::Kind::writes, *at});
}

bool Emulation::has_changed(ExpressionId input) {
  const Expression was = expressions()[input];
  if (was.form == Form::load) return expressions().value(load(was.left, was.size)) != was.value;
  if (was.form != Form::initial_register || was.label >> 8U != frame_) return false;
  const ExpressionId now = state_.registers.at(was.label & 0xffU);
  return now != input && (!was.value || expressions().value(now) != was.value);
}

bool Emulation::has_moved_to(ExpressionId value) {
  if (expressions()[value].form != Form::load || expressions()[value].size != sizeof(Address)) return false;
  for (const ExpressionId used : std::vector(used_)) {
    const Expression pointer = expressions()[expressions().split_offset(used).base.value_or(0)];
    if (pointer.value == expressions().value(value)) continue;
    if (pointer.form == Form::load && load(pointer.left, pointer.size) == value) return true;
    const bool is_register = pointer.form == Form::initial_register && pointer.label >> 8U == frame_;
    if (is_register && state_.registers.at(pointer.label & 0xffU) == value) return true;
  }
  return false;
}

bool Emulation::has_written(ExpressionId input) const {
  const Expression read = expressions()[input];
  return read.form == Form::load && std::ranges::count(stored_, expressions().value(read.left), &Stored::address) > 0;
}

bool Emulation::has_used(ExpressionId input) const {
  return std::ranges::any_of(
      used_, [&](ExpressionId value) { return std::ranges::count(expressions().inputs_of(value), input) > 0; });
}

ExpressionId Emulation::read_time(clockid_t clock, bool nanoseconds) {
  const auto now = thread_->read_clock(clock);
  const auto value = now ? std::optional<std::uint64_t>(nanoseconds ? now->tv_nsec : now->tv_sec) : std::nullopt;
  return expressions().input(Form::clock, static_cast<std::uint64_t>(clock + 1) << 1U | (nanoseconds ? 1 : 0), value);
}

// A wait is taken to end well. Whether one with a limit timed out counts as a reading of the clock.
ExpressionId Emulation::result_of(Effect effect) {
  if (effect == Effect::unknown || effect == Effect::logs) return expressions().unknown();
  if (effect == Effect::waits_with_limit) return expressions().input(Form::clock, 0, 0);
  return effect == Effect::returns_seconds ? read_time(CLOCK_REALTIME, false) : expressions().constant(0);
}

void Emulation::apply(Effect effect) {
  const auto touch = [&](Touch::Kind kind) {
    if (touches_.size() < touch_limit) touches_.push_back({kind, first_argument().value_or(0)});
  };
  if (effect == Effect::locks) touch(Touch::Kind::locks);
  if (effect == Effect::unlocks) touch(Touch::Kind::unlocks);
  if (effect == Effect::notifies_one || effect == Effect::notifies_all) touch(Touch::Kind::notifies);
  if (effect == Effect::posts) touch(Touch::Kind::posts);
  if (effect == Effect::stores_time) {
    const auto clock = static_cast<clockid_t>(first_argument().value_or(0) & 0xffU);
    store(argument(1), 8, read_time(clock, false));
    store(expressions().plus(argument(1), 8), 8, read_time(clock, true));
  }
  for (std::size_t index = 0; effect == Effect::unknown && index < 2; ++index) note_use(argument(index));
  machine().forget_scratch_registers();
  state_.registers[processor::result_register] = result_of(effect);
}

void Emulation::abandon_call() {
  state_ = calls_.back().caller;
  pc_ = calls_.back().return_to;
  calls_.pop_back();
  apply(Effect::unknown);
}

void Emulation::skip_call() {
  const Instruction* own_call = thread_->frames[frame_].call;
  if (own_call == nullptr) return;
  apply(resolve_callee(*own_call).effect);
  pc_ = own_call->end;
  has_reported_arrival_ = false;
}

std::optional<Emulation::Event> Emulation::give_up() {
  if (calls_.empty()) return Event::lost;
  abandon_call();
  return std::nullopt;
}

Callee Emulation::resolve_callee(const Instruction& instruction) {
  if (const auto callee = thread_->code.callee_of(instruction)) return *callee;
  const auto target = expressions().value(machine().read(instruction.right));
  return target ? thread_->code.callee_at(*target) : Callee{};
}

std::optional<Emulation::Event> Emulation::call(const Instruction& instruction, const Callee& callee) {
  if (callee.never_returns()) return callee.effect == Effect::exits ? Event::ended : give_up();
  if (callee.effect != Effect::unknown || callee.entry == 0 || calls_.size() == entered_call_limit) {
    apply(callee.effect);
    return std::nullopt;
  }
  calls_.push_back({instruction.end, state_, steps_});
  machine().leave_return_address(instruction.end);
  pc_ = callee.entry;
  return std::nullopt;
}

std::optional<Emulation::Event> Emulation::return_from_function() {
  if (!calls_.empty()) {
    const MachineState& caller = calls_.back().caller;
    state_.registers[processor::stack_pointer] = caller.registers[processor::stack_pointer];
    for (const int number : processor::preserved_registers) state_.registers.at(number) = caller.registers.at(number);
    pc_ = calls_.back().return_to;
    calls_.pop_back();
    // What the function kept in its own frame is of no more use.
    const Address sp = expressions().value(state_.registers[processor::stack_pointer]).value_or(0);
    std::erase_if(stored_, [&](const Stored& old) { return sp - old.address - 1 < (std::uint64_t{64} << 10U); });
    return std::nullopt;
  }
  if (frame_ + 1 == thread_->frames.size()) return Event::ended;
  enter_frame(frame_ + 1);
  return Event::frame_returned;
}

std::optional<Emulation::Event> Emulation::jump(const Instruction& instruction) {
  const Callee callee = resolve_callee(instruction);
  if (callee.effect == Effect::unknown && callee.entry != 0) {
    pc_ = callee.entry;
    return std::nullopt;
  }
  if (callee.never_returns()) return call(instruction, callee);
  if (callee.effect == Effect::unknown && !callee.is_import) return give_up();
  apply(callee.effect);
  return return_from_function();
}

std::optional<Emulation::Event> Emulation::step(const Instruction& instruction) {
  pc_ = instruction.end;
  switch (instruction.operation) {
    case Operation::trap: return give_up();
    case Operation::call: return call(instruction, resolve_callee(instruction));
    case Operation::jump: return jump(instruction);
    case Operation::return_to_caller: return return_from_function();
    case Operation::jump_if:
      branch_ = {machine().test_of_jump(instruction), instruction.right.number, instruction.end};
      pc_ = instruction.address;
      return Event::branch;
    default: machine().execute(instruction); return std::nullopt;
  }
}

std::optional<Emulation::Event> Emulation::arrive_at(const Instruction& instruction) {
  const LiveFrame& live = thread_->frames[frame_];
  if (calls_.empty() && (live.is_in_call ? &instruction == live.call : pc_ == live.pc)) return Event::own_site;
  if (instruction.operation == Operation::call && is_waiting(resolve_callee(instruction).effect))
    return Event::other_wait;
  if (!calls_.empty() || leading_back_ == nullptr || leading_back_->contains(pc_)) return std::nullopt;
  leading_back_ = nullptr;
  return Event::past_loop;
}

Emulation::Event Emulation::advance() {
  for (;;) {
    if (--thread_->steps_left < 0 || stored_.size() > stored_limit) return Event::lost;
    while (!calls_.empty() && steps_ - calls_.front().steps_at_entry > steps_in_one_call) abandon_call();
    ++steps_;
    const Instruction* instruction = thread_->code.at(pc_);
    std::optional<Event> event;
    if (instruction != nullptr && !has_reported_arrival_) event = arrive_at(*instruction);
    has_reported_arrival_ = event.has_value();
    if (!event) event = instruction != nullptr ? step(*instruction) : give_up();
    if (event) return *event;
  }
}

}  // namespace poolstat::capture
