#include "diagnose/graph/ties.hpp"

#include <algorithm>

namespace poolstat::diagnose {
namespace {

using model::Frame;
using model::WaitKind;

Threads others_where(const Analysis& analysis, const Thread& waiter, const auto& test) {
  Threads threads;
  for (const Thread& thread : analysis.process_of(waiter).threads) {
    if (&thread != &waiter && thread.state != model::ThreadState::ended && test(thread)) threads.push_back(&thread);
  }
  analysis.sort(threads);
  return threads;
}

bool is_same_function(const Frame& one, const Frame& other) {
  if (!one.function.empty()) return one.function == other.function;
  return one.function_offset != 0 && one.function_offset == other.function_offset && one.module == other.module;
}

Ties find_initialisers(const Analysis& analysis, const Thread& waiter) {
  const std::vector<Frame>& frames = analysis.frames(waiter);
  const bool is_static = waiter.wait.kind == WaitKind::static_initialiser;
  const auto is_guard = [&](const Frame& frame) {
    return is_static ? is_function(frame, "cxa_guard_acquire")
                     : is_function(frame, "pthread_once") || is_function(frame, "pthread_once_slow") ||
                           frame.function.starts_with("std::__1::__call_once(");
  };
  // Whoever runs the initialiser came through the same function as the waiter. For call_once that is only likely.
  auto caller = std::find_if_not(std::ranges::find_if(frames, is_guard), frames.end(), is_guard);
  if (!is_static) caller = std::ranges::find_if(caller, frames.end(), &Frame::application);

  Threads through_same_function, in_any_once;
  for (const Thread& thread : analysis.process_of(waiter).threads) {
    const std::vector<Frame>& other = analysis.frames(thread);
    // A thread's own wait at a guard does not count, but it may have passed the same guard further out.
    auto from = other.begin();
    if (thread.wait.kind == waiter.wait.kind) {
      from = std::find_if_not(std::ranges::find_if(other, is_guard), other.end(), is_guard);
      if (is_static && thread.wait.address == waiter.wait.address && from != other.end()) ++from;
    }
    if (!is_static) from = std::find_if(from, other.end(), is_guard);
    if (!is_static && from != other.end()) in_any_once.push_back(&thread);
    if (caller != frames.end() &&
        std::any_of(from, other.end(), [&](const Frame& frame) { return is_same_function(*caller, frame); })) {
      through_same_function.push_back(&thread);
    }
  }
  analysis.sort(through_same_function);
  analysis.sort(in_any_once);
  if (!through_same_function.empty())
    return {through_same_function, "it is inside the function that has the initialiser"};
  return {in_any_once, "it is running a call_once function"};
}

Ties find_library_tasks(const Analysis& analysis, const Thread& waiter) {
  const std::string& library = analysis.facts(waiter).library;
  const auto runs_a_task = [&](const Thread& thread) {
    const StackFacts& facts = analysis.facts(thread);
    // A thread that waits in the same call for the same tasks may have been called from the library too.
    return facts.task_runners.contains(library) && !(facts.waits_for_tasks && facts.library == library);
  };
  return {others_where(analysis, waiter, runs_a_task), "it runs a task of the library whose call is waiting"};
}

// A library's join can only be for a thread that the library started.
Ties find_joined_thread(const Analysis& analysis, const Thread& waiter) {
  const StackFacts& join = analysis.facts(waiter);
  Threads started = others_where(analysis, waiter, [&](const Thread& thread) {
    return thread.tid != thread.pid && analysis.facts(thread).started_by == join.library;
  });
  if (started.size() == 1) return {started, "it is the only thread that the joining library started"};
  std::erase_if(started,
                [&](const Thread* thread) { return !analysis.facts(*thread).classes.contains(join.own_class); });
  if (started.size() == 1) return {started, "it is the library's only thread that is in the joiner's class"};
  return {};
}

// The waiter is in a method of a hand-written pool, and these threads run that pool's tasks. Being in the same class is
// not enough, for a service's heartbeat is in its class too.
Ties find_pool_tasks(const Analysis& analysis, const Thread& waiter) {
  const StackFacts& wait = analysis.facts(waiter);
  if (wait.own_class.empty() || wait.is_in_library_call() || analysis.is_idle(waiter)) return {};
  constexpr std::uint64_t object_size = 512;
  std::set<std::string> worker_entries;      // Of the threads that wait for work inside the same object.
  std::map<std::string, int> thread_counts;  // By the function that they started in.
  for (const Thread& thread : analysis.process_of(waiter).threads) {
    ++thread_counts[analysis.facts(thread).entry];
    const std::uint64_t low = std::min(thread.wait.address, waiter.wait.address);
    const std::uint64_t high = std::max(thread.wait.address, waiter.wait.address);
    if (&thread != &waiter && low != 0 && high - low < object_size &&
        analysis.facts(thread).own_class == wait.own_class)
      worker_entries.insert(analysis.facts(thread).entry);
  }
  const auto runs_a_task = [&](const Thread& thread) {
    const StackFacts& facts = analysis.facts(thread);
    const bool has_left_the_class = facts.classes.contains(wait.own_class) && facts.own_class != wait.own_class;
    return has_left_the_class && facts.entry != wait.entry &&
           (worker_entries.contains(facts.entry) ||
            (facts.dispatchers.contains(wait.own_class) && thread_counts[facts.entry] > 1));
  };
  return {others_where(analysis, waiter, runs_a_task), "it runs a task of the pool whose method is waiting"};
}

}  // namespace

Ties find_ties(const Analysis& analysis, const Thread& waiter) {
  switch (analysis.wait(waiter).what) {
    case Awaits::initialiser: return find_initialisers(analysis, waiter);
    case Awaits::library_tasks: return find_library_tasks(analysis, waiter);
    case Awaits::library_thread: return find_joined_thread(analysis, waiter);
    case Awaits::event: return find_pool_tasks(analysis, waiter);
    default: return {};
  }
}

Threads find_possibly_related(const Analysis& analysis, const Thread& waiter, const Threads& on_chain) {
  return others_where(analysis, waiter, [&](const Thread& thread) {
    const ResolvedWait& wait = analysis.wait(thread);
    const bool only_waits = (wait.what == Awaits::event || wait.what == Awaits::signal) && !wait.timed &&
                            analysis.progress(thread) == Progress::blocked;
    const bool is_busy = !analysis.is_idle(thread) && (!only_waits || !thread.slot.tasks.empty());
    // Daemon threads are meant to run to the very end, so being busy says nothing of them.
    const bool is_bystander = thread.daemon == true && !analysis.advances(thread);
    const bool is_launcher =
        analysis.process_of(thread).runtime && thread.tid == thread.pid && thread.wait.kind == model::WaitKind::join;
    const bool runs_lifecycle = analysis.facts(thread).call == "poolstat::Lifecycle::run_until_signal";
    const bool waits_for_waiter = thread.wait.owner && thread.wait.owner->tid == waiter.tid;
    return is_busy && !is_bystander && !is_launcher && !runs_lifecycle && !waits_for_waiter &&
           std::ranges::find(on_chain, &thread) == on_chain.end();
  });
}

const Thread* find_untied_work(const Analysis& analysis, const Thread& waiter, const Threads& related, bool only_bulk) {
  constexpr double bytes_per_second = 4096;
  const double seconds = std::chrono::duration<double>(analysis.process_of(waiter).window).count();
  const auto found = std::ranges::find_if(related, [&](const Thread* thread) {
    const auto& transfer = analysis.progress_of(*thread).transfer;
    if (transfer && only_bulk) return is_bulk(transfer->bytes, analysis.process_of(waiter).window);
    return transfer && (transfer->bytes == 0 || static_cast<double>(transfer->bytes) >= bytes_per_second * seconds ||
                        analysis.facts(*thread).classes.contains(analysis.facts(waiter).own_class));
  });
  return found != related.end() ? *found : nullptr;
}

}  // namespace poolstat::diagnose
