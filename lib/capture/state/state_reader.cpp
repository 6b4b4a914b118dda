#include "capture/state/state_reader.hpp"

#include "capture/elf/elf_checks.hpp"
#include "capture/elf/imports.hpp"
#include "capture/state/loop_reader.hpp"
#include "capture/state/nearby.hpp"
#include "capture/state/thread_ties.hpp"
#include "capture/state/use_index.hpp"
#include "capture/state/waited_object.hpp"
#include "capture/symbols/demangle.hpp"
#include "model/format.hpp"

namespace poolstat::capture {
namespace {

constexpr std::size_t frames_read = 48;
constexpr std::int64_t steps_for_one_thread = 150'000, steps_for_all_threads = 600'000;
constexpr std::size_t decoded_limit = 400'000;  // Instructions, over all readings.

bool is_libc_module(const Module* module) {
  const std::string_view name = module != nullptr ? model::base_name(module->path()) : "";
  return std::ranges::any_of(std::array{"libc.so", "libc-", "libpthread", "ld-", "[vdso]"},
                             [&](const char* start) { return name.starts_with(start); });
}

class LoadedNames final : public FunctionNames {
 public:
  LoadedNames(AddressSpace& space, Symbols& symbols) : space_(space), symbols_(symbols), imports_(space) {}

  std::string function_at(Address start) override {
    const auto symbol = space_.is_code(start) ? symbols_.symbol_at(start) : std::nullopt;
    return symbol && symbol->start == start ? symbol->name : "";
  }
  std::string import_at(Address slot) override { return demangle(imports_.name_at(slot)); }
  bool may_enter(Address address) override {
    const Module* module = space_.is_code(address) ? space_.module_at(address) : nullptr;
    return module != nullptr && !is_libc_module(module);
  }
  bool is_constant(Address address) override {
    const Module* module = space_.module_at(address);
    const auto fixed = module != nullptr ? module->segment(PT_GNU_RELRO) : std::nullopt;
    return fixed && address - (module->bias + fixed->p_vaddr) < fixed->p_memsz;
  }

 private:
  AddressSpace& space_;
  Symbols& symbols_;
  Imports imports_;
};

std::optional<timespec> read_own_clock(clockid_t clock) {
  timespec now{};
  const bool is_shared = clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID;
  return is_shared && clock_gettime(clock, &now) == 0 ? std::optional(now) : std::nullopt;
}

}  // namespace

class StateReader::Parts {
 public:
  Parts(AddressSpace& space, Symbols& symbols, Unwinder& unwinder, bool has_same_clocks)
      : space_(space),
        symbols_(symbols),
        unwinder_(unwinder),
        has_same_clocks_(has_same_clocks),
        names_(space, symbols) {}

  std::vector<ThreadReading> read(const std::vector<ThreadToRead>& threads, Memory& memory, Depth depth) {
    ObjectMap objects(symbols_, types_, statics_, memory);
    steps_left_ = steps_for_all_threads;
    code_.forget_unbound_imports();
    std::vector<ThreadView> views;
    for (const ThreadToRead& thread : threads) {
      ThreadView view = view_of(thread, memory);
      view.variables = objects.add_thread(thread.tid, view.frames);
      if (thread.wants_loops && view.first_frame < view.end_frame) views.push_back(std::move(view));
      check_elfutils_memory();
    }
    for (ThreadView& view : views) {
      find_waited_object(view, objects, symbols_, memory);
      emulate(view, memory, [&](EmulatedThread& thread) { read_loops(view, thread, objects); });
      add_arrivals_point(view);
      add_nearby_quantities(view, objects, statics_);
      // The C++ library's waits on atomics save no register, and many atomics share one futex.
      if (view.is_in_atomic_wait && !view.object) view.reading.lacks_register = true;
      // Some C libraries save too few registers in a condition wait or a sleep for the test after it to be read.
      const model::ProgramState& state = view.reading.state;
      const bool may_have_test = (view.wait.kind == model::WaitKind::condition && view.object) ||
                                 (view.wait.kind == model::WaitKind::sleep && !state.leaves_after_wait);
      if (may_have_test && state.if_woken == model::IfWoken::unknown && has_unknown_register(view))
        view.reading.lacks_register = true;
    }
    if (depth != Depth::loops) add_ties(views, objects, memory);
    if (depth == Depth::everything) {
      for (ThreadView& view : views) add_nearby_flags(view, objects, statics_);
      add_uses(views, objects);
    }
    check_elfutils_memory();
    std::vector<ThreadReading> readings;
    readings.reserve(views.size());
    for (ThreadView& view : views) readings.push_back(std::move(view.reading));
    return readings;
  }

 private:
  ThreadView view_of(const ThreadToRead& thread, Memory& memory) {
    ThreadView view{.wait = thread.wait, .reading = {{.tid = thread.tid, .wait_address = thread.wait.address}}};
    if (code_.instructions_decoded() > decoded_limit) return view;
    for (const auto& [raw, registers] : unwinder_.unwind_with_registers(thread.registers, memory, frames_read)) {
      const Module* module = space_.module_at(raw.pc);
      if (module == nullptr || !registers[processor::stack_pointer]) break;
      view.frames.push_back({.function_start = raw.function_start,
                             .pc = raw.pc,
                             .is_in_call = raw.returned_to,
                             .registers = registers,
                             .is_in_libc = is_libc_module(module),
                             .is_in_program = module->path().find(".so") == std::string::npos});
    }
    analysis_.complete(view.frames, memory);
    choose_frames(view);
    note_missing_debug_info(view);
    view.is_in_atomic_wait = is_in_atomic_wait(view);
    return view;
  }

  // The emulation starts at the outermost call that is known to wait, and leaves out all that is inside that.
  void choose_frames(ThreadView& view) {
    const LiveFrames& frames = view.frames;
    view.first_frame = std::ranges::find(frames, false, &LiveFrame::is_in_libc) - frames.begin();
    for (view.end_frame = view.first_frame; view.end_frame < frames.size() && !frames[view.end_frame].is_in_libc;
         ++view.end_frame) {
      const LiveFrame& frame = frames[view.end_frame];
      const auto callee = frame.call != nullptr ? code_.callee_of(*frame.call) : std::nullopt;
      if (callee && callee->effect >= Effect::locks && callee->effect <= Effect::sleeps)
        view.first_frame = view.end_frame;
    }
    // What a library does once the thread's function has returned is no loop of the program's.
    while (view.end_frame > view.first_frame && is_of_cpp_library(frames[view.end_frame - 1])) --view.end_frame;
    // Nor is the loop in which the executor takes its next task.
    const auto emulated = view.emulated_frames();
    const auto worker = std::ranges::find_if(emulated, [&](const LiveFrame& frame) {
      return std::ranges::any_of(symbols_.frames_at(frame.place()), [](const model::Frame& named) {
        return named.function.starts_with("poolstat::detail::Workers::");
      });
    });
    view.end_frame = view.first_frame + (worker - emulated.begin());
    if (is_thread_of_poolstat(view)) view.end_frame = view.first_frame;
  }

  // Such as the watchdog. Its loop says nothing of the program.
  bool is_thread_of_poolstat(const ThreadView& view) {
    bool has_poolstat_frame = false;
    for (const LiveFrame& frame : view.emulated_frames()) {
      for (const model::Frame& named : symbols_.frames_at(frame.place())) {
        const bool is_poolstat = named.function.starts_with("poolstat::");
        if (!is_poolstat && !plain_library_name(named.function).starts_with("std::")) return false;
        has_poolstat_frame = has_poolstat_frame || is_poolstat;
      }
    }
    return has_poolstat_frame;
  }

  bool is_in_atomic_wait(const ThreadView& view) {
    if (view.wait.kind != model::WaitKind::futex && view.wait.kind != model::WaitKind::sleep) return false;
    const auto is_wait = [](const model::Frame& frame) {
      const std::string name = plain_library_name(frame.function);
      return name.starts_with("std::") && (name.ends_with("::wait") || name.ends_with("::acquire")) &&
             name.find("future") == std::string::npos;
    };
    const auto frames = view.emulated_frames();
    return std::ranges::any_of(frames.first(std::min<std::size_t>(frames.size(), 8)), [&](const LiveFrame& frame) {
      return std::ranges::any_of(symbols_.frames_at(frame.place()), is_wait);
    });
  }

  bool is_of_cpp_library(const LiveFrame& frame) {
    const std::string_view name = model::base_name(space_.module_at(frame.pc)->path());
    return name.starts_with("libstdc++") || name.starts_with("libc++");
  }

  void note_missing_debug_info(ThreadView& view) {
    for (const LiveFrame& frame : view.emulated_frames()) {
      const Module& module = *space_.module_at(frame.pc);
      const bool is_installed = module.path().starts_with("/usr/lib") || module.path().starts_with("/lib");
      if ((is_installed && !frame.is_in_program) || is_of_cpp_library(frame)) continue;
      const DebugInfo debug = symbols_.debug_info_at(frame.place());
      if (debug.index != nullptr && debug.index->function_entry_at(frame.place() - debug.bias)) return;
      view.reading.state.lacks_debug_info = module.path();
      view.reading.state.build_id = module.build_id;
      return;
    }
  }

  void emulate(const ThreadView& view, Memory& memory, const std::function<void(EmulatedThread&)>& work) {
    EmulatedThread thread{code_, analysis_, memory, view.emulated_frames()};
    if (has_same_clocks_)
      thread.read_clock = [times = std::map<clockid_t, std::optional<timespec>>()](clockid_t clock) mutable {
        return times.try_emplace(clock, read_own_clock(clock)).first->second;
      };
    const std::int64_t allowed = thread.steps_left = std::min(steps_left_, steps_for_one_thread);
    if (allowed <= 0 || code_.instructions_decoded() > decoded_limit) return;
    work(thread);
    steps_left_ -= allowed - thread.steps_left;
  }

  static void add_arrivals_point(ThreadView& view) {
    const auto& object = view.reading.state.object;
    if (!object || object->missing.value_or(0) <= 0 || object->kind != model::ObjectKind::latch) return;
    view.reading.points = {
        {object->address, {model::TrendKind::count, object->name, true}, static_cast<std::uint64_t>(*object->missing)}};
  }

  static bool has_unknown_register(const ThreadView& view) {
    return std::ranges::any_of(processor::preserved_registers,
                               [&](int number) { return !view.emulated_frames().front().registers.at(number); });
  }

  static bool has_subject(const ThreadView& view) {
    return view.reading.state.object || !view.reading.state.until.empty() ||
           (view.wait.address != 0 && !view.wait.owner && view.wait.kind != model::WaitKind::condition);
  }

  void add_ties(std::vector<ThreadView>& views, ObjectMap& objects, Memory& memory) {
    if (std::ranges::none_of(views, has_subject)) return;
    steps_left_ = steps_for_all_threads;
    for (ThreadView& other : views) {
      Intentions intentions;
      emulate(other, memory, [&](EmulatedThread& thread) { intentions = read_intentions(other, thread, symbols_); });
      other.reading.state.may_hold_unknown_lock =
          intentions.unlocked.contains(0) || intentions.cleared.contains(0) || steps_left_ <= 0;
      for (ThreadView& waiter : views) {
        if (has_subject(waiter)) add_tie(waiter, other, intentions, objects);
      }
    }
  }

  void add_uses(std::vector<ThreadView>& views, ObjectMap& objects) {
    if (std::ranges::none_of(views, [](const ThreadView& view) { return view.object || !view.parts.empty(); })) return;
    std::vector<Address> places;
    for (const ThreadView& view : views) {
      for (const LiveFrame& frame : view.emulated_frames()) places.push_back(frame.place());
    }
    const bool has_all = uses_.scan(places);
    // A variable that is no member has another name in each function that is given a reference to it.
    const auto uses_of = [&](const Part& part) {
      std::set<std::string> names{part.name};
      for (const ObjectMap::Found& found :
           part.owner == nullptr ? objects.find_all(part.start) : std::vector<ObjectMap::Found>())
        names.insert(found.part.name);
      return uses_.uses_of(names);
    };
    for (ThreadView& view : views) {
      model::ProgramState& state = view.reading.state;
      state.has_all_uses = has_all;
      if (view.object) state.object->uses = uses_of(*view.object);
      if (state.object && !state.object->promise.empty()) state.object->uses = uses_.uses_of({state.object->promise});
      for (model::Variable& variable : state.variables) variable.uses = uses_of(view.parts.at(variable.name));
    }
  }

  AddressSpace& space_;
  Symbols& symbols_;
  Unwinder& unwinder_;
  bool has_same_clocks_;
  LoadedNames names_;
  Code code_{space_.code(), space_.memory(), names_};
  FrameAnalysis analysis_{code_};
  Types types_;
  Statics statics_{symbols_, types_};
  UseIndex uses_{code_, symbols_, types_, statics_};
  std::int64_t steps_left_ = 0;  // In this reading.
};

StateReader::StateReader(AddressSpace& space, Symbols& symbols, Unwinder& unwinder, bool has_same_clocks)
    : parts_(std::make_unique<Parts>(space, symbols, unwinder, has_same_clocks)) {}
StateReader::~StateReader() = default;

std::vector<ThreadReading> StateReader::read(const std::vector<ThreadToRead>& threads, Memory& memory, Depth depth) {
  return parts_->read(threads, memory, depth);
}

}  // namespace poolstat::capture
