#include "capture/state/waited_object.hpp"

#include "capture/symbols/source_index.hpp"

namespace poolstat::capture {
namespace {

using model::ObjectKind;
using model::WaitKind;

bool is_for_waiting(const Part& part) { return part.type->object_kind != ObjectKind::other; }

// The outermost of the library's objects whose method the thread is in. Many atomics share one futex, and Abseil gives
// each thread its own, so this says more than the futex's address does.
std::optional<Address> object_of_library_method(const ThreadView& view, Types& types) {
  std::optional<Address> outermost;
  for (const FrameVariable& variable : view.variables) {
    const Type& type = *types.target_of(*variable.part.type);
    if (!variable.part.name.empty() || (variable.is_this && !type.is_library)) break;
    if (variable.is_this && variable.value && type.object_kind != ObjectKind::other) outermost = variable.value;
  }
  return outermost;
}

// The first argument of the call that the program made, where that call is into a library.
std::optional<Address> argument_of_library_call(const ThreadView& view, Symbols& symbols) {
  for (const LiveFrame& frame : view.frames) {
    if (!frame.is_in_libc && own_function_at(frame.place(), symbols.debug_info_at(frame.place())))
      return frame.is_in_call ? frame.first_argument : std::nullopt;
  }
  return std::nullopt;
}

std::optional<Part> find_future(Address shared_state, ObjectMap& objects, std::string& promise) {
  std::optional<Part> future;
  for (const ObjectMap::Found& found : objects.find_all(shared_state)) {
    if (found.handle == nullptr || found.part.name.empty()) continue;
    if (found.handle->role == LibraryRole::promise && promise.empty()) promise = found.part.name;
    if (found.handle->role == LibraryRole::promise || future) continue;
    future = found.part;
    future->type = found.handle;
  }
  return future;
}

std::optional<Part> find_object(const ThreadView& view, ObjectMap& objects, Symbols& symbols, std::string& promise) {
  const bool is_running = view.wait.kind == WaitKind::none;
  if (view.wait.address != 0) {
    if (auto future = find_future(view.wait.address, objects, promise); future || !promise.empty()) return future;
    if (auto part = objects.find(view.wait.address);
        part && (is_for_waiting(*part) || view.wait.kind == WaitKind::futex))
      return part;
  }
  if (view.wait.address == 0 && !is_running && view.wait.kind != WaitKind::sleep) return std::nullopt;
  if (const auto address = view.wait.address != 0 ? object_of_library_method(view, objects.types()) : std::nullopt) {
    if (auto part = objects.find(*address); part && is_for_waiting(*part)) return part;
  }
  auto argument = argument_of_library_call(view, symbols);
  // The C library's spin loop may still have its argument where it was passed.
  if (!argument && is_running && view.frames.front().is_in_libc)
    argument = view.frames.front().registers[processor::argument_registers[0]];
  auto part = argument ? objects.find(*argument) : std::nullopt;
  if (!part || part->start != *argument || part->type->role != LibraryRole::none || part->is_internal)
    return std::nullopt;
  if (view.wait.address == 0) return part->type->object_kind == ObjectKind::spin_lock ? part : std::nullopt;
  return part->type->is_library && (is_for_waiting(*part) || !view.wait.owner) ? part : std::nullopt;
}

// glibc keeps the addresses of the condition variable and of its mutex side by side, in case the thread is cancelled.
Address find_mutex_of_condition(const ThreadView& view, Memory& memory) {
  constexpr std::uint64_t condition_size = 48, most_words = 128;
  // Before glibc 2.25 the futex word was the second of the condition variable, which had a field for its mutex.
  if (view.wait.address % sizeof(Address) != 0) {
    const auto old = memory.read<std::array<std::uint64_t, 6>>(view.wait.address - sizeof(std::uint32_t));
    const bool is_old = old && (*old)[0] >> 32U == static_cast<std::uint32_t>((*old)[1] + (*old)[2]) &&
                        (*old)[1] > (*old)[2] && (*old)[1] - (*old)[2] <= static_cast<std::uint32_t>((*old)[5]) / 2;
    if (is_old) return (*old)[4];
  }
  const auto caller = std::ranges::find(view.frames, false, &LiveFrame::is_in_libc);
  if (caller == view.frames.end()) return 0;
  const Address sp = view.frames.front().sp();
  const auto words = memory.read_array<Address>(sp, std::min((caller->sp() - sp) / sizeof(Address), most_words));
  const auto is_condition = [&](Address word) { return view.wait.address - word - 32 < condition_size - 32; };
  // The two are also in the function's other locals, so take the pair that a clean-up record points just before.
  for (std::size_t index = 1; index + 1 < words.size(); ++index) {
    const Address record = sp + (index - 1) * sizeof(Address);
    if (is_condition(words[index]) && std::ranges::count(words, record) > 0) return words[index + 1];
  }
  return 0;
}

}  // namespace

void find_waited_object(ThreadView& view, ObjectMap& objects, Symbols& symbols, Memory& memory) {
  model::ProgramState& state = view.reading.state;
  if (view.wait.kind == WaitKind::join || view.frames.empty()) return;
  if (view.wait.kind == WaitKind::condition && !symbols.uses_musl()) view.mutex = find_mutex_of_condition(view, memory);
  if (view.mutex != 0) {
    state.mutex_is_held = memory.read<std::uint32_t>(view.mutex).value_or(0) != 0;
    const auto mutex = objects.find(view.mutex);
    if (mutex && mutex->type->object_kind == ObjectKind::mutex) state.mutex = mutex->name;
  }

  std::string promise;
  if (const auto part = find_object(view, objects, symbols, promise)) set_waited_object(view, *part, objects);
  if (!promise.empty()) {
    if (!state.object) state.object = {.kind = ObjectKind::future};
    state.object->promise = promise;
  } else if (!state.object && view.wait.kind == WaitKind::barrier) {
    state.object = {.kind = ObjectKind::barrier, .address = view.wait.address - sizeof(std::uint32_t)};
    read_pthread_barrier(state.object->address, memory, *state.object);
  }
}

void set_waited_object(ThreadView& view, const Part& part, ObjectMap& objects) {
  view.object = part;
  model::WaitedObject object{
      .name = part.name, .within = part.within, .kind = part.type->object_kind, .address = part.start};
  if (object.kind == ObjectKind::atomic) object.value = objects.values().read(part).value;
  objects.values().read_arrivals(part, object);
  view.reading.state.object = std::move(object);
}

}  // namespace poolstat::capture
