#include "diagnose/threads/stack_facts.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "diagnose/threads/libraries.hpp"
#include "model/format.hpp"

namespace poolstat::diagnose {
namespace {

using model::Context;
using model::Frame;

// "Server" for Server::stop, and for a lambda in it. Nothing for a free function, or a lambda in one.
std::string class_of(const Frame& frame) {
  if (frame.is_interpreted()) return "";
  std::string name = model::fold_function(frame.function);
  name.resize(std::min(name.size(), name.find("::{lambda}")));
  const std::size_t scope = name.rfind("::");
  return scope == std::string::npos ? "" : name.substr(0, scope);
}

// In a static program libc is in the program's own module. Its frames then differ only in having no debug
// information, which tells them apart if the program's own frames have some.
void mark_static_runtime(const model::Stack& stack, std::vector<FrameFacts>& facts) {
  const auto& frames = stack.frames;
  const bool one_module = std::ranges::all_of(
      frames, [&](const Frame& frame) { return frame.module == frames.back().module || frame.module == "[vdso]"; });
  if (!one_module || std::ranges::all_of(frames, &std::string::empty, &Frame::file)) return;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (facts[i].library.empty() && frames[i].file.empty()) facts[i] = {.library = "the runtime", .runtime = true};
  }
}

// musl has no unwind information, which tells it from the rest of a static program even with no names at all.
void mark_static_musl(const model::Stack& stack, std::vector<FrameFacts>& facts) {
  const auto& frames = stack.frames;
  if (!stack.recovered || frames.empty() || frames.front().function_offset != 0) return;
  const auto is_bare = [&](const Frame& frame) {
    return frame.kind == model::FrameKind::native && frame.module == frames.front().module &&
           frame.function_offset == 0;
  };
  const auto is_of_program = [&](const Frame& frame) {
    return frame.module == frames.front().module && !is_bare(frame);
  };
  if (std::ranges::none_of(frames, is_of_program)) return;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (facts[i].library.empty() && is_bare(frames[i])) facts[i] = {.library = "the runtime", .runtime = true};
  }
}

// A Lifecycle's callback may have no frame of its own, as when it was inlined or is a function of the standard library.
// The frame that called it then stands for it, so that its thread does not pass for an idle helper.
void mark_phase_callback(const model::Stack& stack, std::vector<FrameFacts>& facts) {
  const auto caller = std::ranges::find_if(
      facts, [](const FrameFacts& frame) { return frame.library.empty() || frame.library == "poolstat"; });
  if (caller == facts.end()) return;
  const Frame& frame = stack.frames[static_cast<std::size_t>(caller - facts.begin())];
  if (frame.function.starts_with("poolstat::service::PhaseThread::run")) *caller = {};
}

std::vector<Context> contexts_of(const model::Stack& stack) {
  std::vector<Context> contexts;
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(stack.frames, [&](const Frame& frame) { return is_function(frame, name); });
  };
  if (has("exit") || has("quick_exit") || has("run_exit_handlers")) contexts.push_back(Context::exit_handlers);
  if (std::ranges::any_of(stack.frames, &Frame::signal_trampoline)) contexts.push_back(Context::signal_handler);
  if (has("dlclose")) contexts.push_back(Context::dlclose);
  return contexts;
}

void classify_call(std::span<const Frame> frames, std::span<const FrameFacts> facts, StackFacts& result) {
  for (std::size_t i = 0; i < frames.size() && !frames[i].signal_trampoline; ++i) {
    result.idle = result.idle || facts[i].idle;
    result.waits_for_tasks = result.waits_for_tasks || facts[i].waits_for_tasks;
    result.shares_polling = result.shares_polling || facts[i].shares_polling;
    result.joins = result.joins || facts[i].joins;
    result.locking = (result.locking || facts[i].locking) && !facts[i].waits_for_event;
    // The runtime counts only until a library is met: further out, it is what started the thread, or exit().
    if (facts[i].runtime && !result.library.empty()) continue;
    if (!facts[i].runtime) result.library = facts[i].library;
    const std::string& name = frames[i].entered_as.empty() ? frames[i].function : frames[i].entered_as;
    if (frames[i].is_interpreted()) {
      result.call = frames[i].function;
    } else if (!name.empty() && (!facts[i].runtime || (result.own_frame && result.language < Language::python))) {
      result.call = model::fold_function(name);
    }
  }
}

std::optional<model::WaitKind> event_kind_of(std::string_view call) {
  const auto has = [&](std::string_view part) { return call.find(part) != std::string_view::npos; };
  if (has("barrier<>::") || has("barrier::") || has("Barrier::")) return model::WaitKind::barrier;
  if (has("counting_semaphore<>::")) return model::WaitKind::semaphore;
  return std::nullopt;
}

bool calls_a_stored_function(const Frame& frame) {
  const std::string name = model::fold_function(frame.function);
  return std::ranges::any_of(
      std::array{"function<>::operator()", "packaged_task<>::operator()", "_Function_handler<>::"},
      [&](const char* part) { return name.find(part) != std::string::npos; });
}

// Looks at the frames from the program's innermost one outwards.
void classify_callers(std::span<const Frame> frames, std::span<const FrameFacts> facts, StackFacts& result) {
  std::map<std::string, int> library_frames;
  std::set<std::string> event_loops;
  bool is_inside_stored_function = false;
  for (std::size_t i = result.own_frame.value_or(frames.size()); i < frames.size(); ++i) {
    if (frames[i].application) {
      const std::string name = class_of(frames[i]);
      if (!name.empty()) result.classes.insert(name);
      if (!name.empty() && is_inside_stored_function) result.dispatchers.insert(name);
    } else if (facts[i].runtime) {
      is_inside_stored_function = is_inside_stored_function || calls_a_stored_function(frames[i]);
    } else if (facts[i].dispatches) {
      event_loops.insert(facts[i].library);
    } else if (facts[i].runs_tasks && ++library_frames[facts[i].library] > facts[i].thread_start_frames) {
      result.task_runners.insert(facts[i].library);
    }
  }
  for (const std::string& library : event_loops) result.task_runners.erase(library);
}

}  // namespace

bool is_function(const Frame& frame, std::string_view name) {
  return std::ranges::any_of(
      std::array<std::string_view, 2>{frame.function, frame.entered_as}, [&](std::string_view function) {
        if (function.starts_with("__GI_")) function.remove_prefix(4);
        return function.substr(std::min(function.find_first_not_of('_'), function.size())) == name &&
               function != "_exit";
      });
}

StackFacts classify_frames(model::Stack& stack) {
  std::vector<Frame>& frames = stack.frames;
  std::vector<FrameFacts> facts;
  std::ranges::transform(frames, std::back_inserter(facts), facts_of);
  mark_static_runtime(stack, facts);
  mark_static_musl(stack, facts);
  mark_phase_callback(stack, facts);
  mark_python_packages(stack, facts);
  // The entry point of a stripped program has no name, but it is the runtime's _start all the same.
  if (stack.complete && !frames.empty() && frames.back().function.empty())
    facts.back() = {.library = "the runtime", .runtime = true};

  StackFacts result{.contexts = contexts_of(stack)};
  for (std::size_t i = 0; i < frames.size(); ++i) {
    frames[i].application = facts[i].library.empty();
    if (frames[i].application) {
      if (!result.own_frame) result.own_frame = i;
      result.entry_frame = i;
    }
    if (!facts[i].runtime) result.started_by = facts[i].library;
    if (!facts[i].runtime) result.is_log_writer = facts[i].writes_logs;
    if (!result.place && !facts[i].runtime && !frames[i].function.empty()) result.place = i;
  }
  if (result.own_frame) {
    result.place = result.own_frame;
    result.own_class = class_of(frames[*result.own_frame]);
    result.entry = model::format_frame(frames[*result.entry_frame]);
  }
  if (const auto interpreted = std::ranges::find_if(frames, &Frame::is_interpreted);
      !result.own_frame && interpreted != frames.end())
    result.place = interpreted - frames.begin();
  result.language = language_of(stack);
  result.runtime_exit = runtime_exit_of(stack);
  classify_call(std::span(frames).first(result.own_frame.value_or(frames.size())), facts, result);
  classify_callers(frames, facts, result);
  result.event_kind = event_kind_of(result.call);
  result.has_no_limit = result.call.starts_with("std::") &&
                        std::ranges::any_of(std::array{"::wait", "::arrive_and_wait", "::acquire"},
                                            [&](const char* end) { return result.call.ends_with(end); });
  result.shows_owner = stack.complete || result.own_frame || !result.library.empty();
  return result;
}

}  // namespace poolstat::diagnose
