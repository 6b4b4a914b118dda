#include "diagnose/text/fingerprint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "model/format.hpp"
#include "model/names.hpp"

namespace poolstat::diagnose {
namespace {

using model::Frame;

std::string name_of(const Frame& frame) {
  if (frame.function.empty()) return fmt::format("{}+{:x}", model::base_name(frame.module), frame.function_offset);
  return fmt::format("{} in {}", model::fold_function(frame.function),
                     model::base_name(frame.file.empty() ? frame.module : frame.file));
}

// A thread that runs is caught in another function each time.
bool runs(const Analysis& analysis, const Thread& thread) { return analysis.progress(thread) >= Progress::spinning; }

std::string place_of(const Analysis& analysis, const Thread& thread) {
  const Frame* place = analysis.place(thread);
  if (!thread.slot.tasks.empty() && (place == nullptr || runs(analysis, thread))) return thread.slot.tasks.back().name;
  const auto entry = analysis.facts(thread).entry_frame;
  if (entry && runs(analysis, thread)) return name_of(analysis.frames(thread)[*entry]);
  return place != nullptr ? name_of(*place) : "";
}

// Different bugs often end in one and the same helper, such as a queue's pop().
std::string caller_of(const Analysis& analysis, const Thread& thread) {
  const Frame* place = analysis.place(thread);
  if (place == nullptr || runs(analysis, thread)) return "";
  const Frame* end = analysis.frames(thread).data() + analysis.frames(thread).size();
  const Frame* caller = std::find_if(
      place, end, [&](const Frame& frame) { return frame.application && name_of(frame) != name_of(*place); });
  return caller != end ? name_of(*caller) : "";
}

std::string object_of(const Analysis& analysis, const Thread& thread) {
  const ResolvedWait& wait = analysis.wait(thread);
  const StackFacts& facts = analysis.facts(thread);
  if (runs(analysis, thread) || wait.what == Awaits::time || wait.what == Awaits::nothing) return "";
  if (wait.recorded != nullptr) return wait.what == Awaits::task_result ? "" : wait.recorded->name;
  if (facts.is_in_library_call()) return facts.call;
  if (!wait.lasted) return "";  // Which of a loop's waits are seen depends on how busy the machine is.
  // A path may have a process id in it, and an offset says which element of an array a lock is in.
  const std::string name =
      wait.kind == model::WaitKind::open ? "" : thread.wait.name.substr(0, thread.wait.name.find('+'));
  return fmt::format("{} {}", model::name_of(wait.kind), name);
}

std::set<std::string> names_at_await(const Analysis& analysis, const Chain& chain) {
  const auto name_of_await = [](const AwaitNode& node) {
    // A task's name may hold a request's id, and its function does not.
    return node.group.stack.empty() ? node.group.name : model::fold_function(node.group.stack.front().function);
  };
  const Step& last = chain.last();
  std::set<std::string> names{name_of_await(*chain.end_await())};
  for (const AwaitNode* node : std::span(last.path).subspan(last.path_cycle_from.value_or(last.path.size())))
    names.insert(name_of_await(*node));
  if (last.path_cycle_from) return names;
  const AwaitNode* task = chain.last_suspended();
  if (task != nullptr || last.thread != nullptr)
    names.insert(task != nullptr ? name_of_await(*task) : place_of(analysis, *last.thread));
  return names;
}

}  // namespace

std::string fingerprint_of(model::FindingId id, const std::set<std::string>& names) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, which unlike std::hash is the same everywhere.
  const auto mix = [&](std::string_view text) {
    for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
    hash *= 0x100000001b3;
  };
  mix(model::name_of(id));
  for (const std::string& name : names) mix(name);
  return fmt::format("{:016x}", hash);
}

std::set<std::string> names_on(const Analysis& analysis, const Chain& chain, bool by_task) {
  if (chain.end_await() != nullptr) return names_at_await(analysis, chain);
  if (const record::Pool* pool = chain.end_pool()) return {pool->name};
  const Thread& root = *chain.root_thread();
  if (by_task) return {unanswered_stop(root)->name};
  std::set<std::string> names;
  if (chain.cycle_from) {
    // Any thread of a cycle may come first, and the same two locks may be reached from many callers.
    for (const Step& step : std::span(chain.steps).subspan(*chain.cycle_from))
      names.insert(place_of(analysis, *step.thread) + " " + object_of(analysis, *step.thread));
    return names;
  }
  names = {place_of(analysis, root), caller_of(analysis, root), object_of(analysis, root)};
  // Who runs into the trouble may differ, but for a wait on a lock or on another process both ends are the trouble.
  for (const Step& step : std::span(chain.steps).first(chain.root)) {
    if (step.thread != nullptr && (step.awaits == Awaits::lock || step.process != 0))
      names.insert(place_of(analysis, *step.thread));
  }
  return names;
}

}  // namespace poolstat::diagnose
