#include "diagnose/graph/starts.hpp"

#include <algorithm>

namespace poolstat::diagnose {
namespace {

bool is_in_exit(const Analysis& analysis, const Thread& thread) {
  const StackFacts& facts = analysis.facts(thread);
  return facts.is_in(model::Context::exit_handlers) || facts.runtime_exit == RuntimeExit::runs_handlers;
}

// The threads that stand for the main one in a process with a language runtime.
Threads in_place_of_main(const Analysis& analysis, const model::Process& process, const Thread& main) {
  // The java command only starts the thread that runs the program's main, and joins it.
  const bool is_launcher = analysis.language(main) == Language::java && main.wait.kind == model::WaitKind::join &&
                           main.wait.owner && analysis.facts(main).language == Language::native &&
                           analysis.facts(main).runtime_exit == RuntimeExit::none;
  if (const Thread* started = is_launcher ? analysis.thread(main.wait.owner->tid) : nullptr) return {started};
  Threads blocked;
  for (const Thread& thread : process.threads) {
    if (analysis.is_opaque(main) && analysis.language(thread) == Language::go && !analysis.is_opaque(thread))
      blocked.push_back(&thread);
  }
  return blocked.empty() ? Threads{&main} : blocked;
}

bool is_closing(const record::Pool& pool) {
  return pool.state != record::PoolState::running && pool.state != record::PoolState::terminated;
}

// A program that makes pool after pool is often caught closing one, and that is no exit.
bool began_closing_late(const Analysis& analysis, const record::Pool& pool) {
  const model::Process& target = analysis.target();
  const auto closing = closing_for(pool);
  const bool is_new = target.earlier_recording && analysis.pool_at_window_start(target.pid, pool.id) == nullptr;
  return is_new || (closing && *closing < target.window / 2);
}

bool waits_for_pool_to_end(const Analysis& analysis, const Thread& thread) {
  const ResolvedWait& wait = analysis.wait(thread);
  if (wait.what != Awaits::pool_termination) return false;
  if (wait.proven || analysis.progress(thread) == Progress::blocked) return true;
  const record::Pool* pool = analysis.pool(thread.pid, wait.recorded->pool);
  return pool != nullptr && pool->state != record::PoolState::terminated && !began_closing_late(analysis, *pool);
}

// The main thread of a service often just waits to be told that the shutdown is over.
bool merely_waits(const Analysis& analysis, const Thread& main) {
  switch (analysis.wait(main).what) {
    case Awaits::nothing:
    case Awaits::time:
    case Awaits::signal:
    case Awaits::event:
    case Awaits::descriptors: return !is_stopped(main) && analysis.facts(main).contexts.empty();
    case Awaits::task_result: return analysis.wait(main).recorded->kind == record::WaitKind::promise;
    default: return false;
  }
}

// Threads that are at work come first: an idle thread is most likely waiting to be told by one of them.
Threads survivors(const Analysis& analysis, const model::Process& process) {
  Threads at_work, idle;
  for (const Thread& thread : process.threads) {
    if (thread.state != model::ThreadState::ended) (analysis.is_idle(thread) ? idle : at_work).push_back(&thread);
  }
  Threads chosen = at_work.empty() ? idle : at_work;
  analysis.sort(chosen);
  std::ranges::stable_partition(chosen, [](const Thread* thread) { return thread->wait.owner.has_value(); });
  return chosen;
}

std::vector<ExitStart> starts_at_pools(const Analysis& analysis) {
  const model::Process& target = analysis.target();
  Threads waiters;
  std::set<record::PoolId> waited_for;
  for (const Thread& thread : target.threads) {
    if (!waits_for_pool_to_end(analysis, thread)) continue;
    waiters.push_back(&thread);
    waited_for.insert(analysis.wait(thread).recorded->pool);
  }
  analysis.sort(waiters);
  std::vector<ExitStart> starts;
  for (const Thread* waiter : waiters) starts.push_back({Start::pool, waiter});
  for (const record::Pool& pool : analysis.pools(target.pid)) {
    const bool counts = !began_closing_late(analysis, pool) || analysis.shutdown_under_way() != nullptr;
    if (is_closing(pool) && counts && !pool.is_probe && !waited_for.contains(pool.id))
      starts.push_back({.why = Start::pool, .pool = &pool});
  }
  return starts;
}

}  // namespace

Threads threads_that_hold_up_exit(const Analysis& analysis, const model::Process& process) {
  // exit() waits for no other thread unless a handler does, so the main thread is then beside the point.
  Threads in_exit;
  for (const Thread& thread : process.threads) {
    if (is_in_exit(analysis, thread)) in_exit.push_back(&thread);
  }
  analysis.sort(in_exit);
  if (!in_exit.empty()) return in_exit;
  const Thread* main = analysis.thread(process.pid);
  if (main == nullptr) return {};
  return main->state == model::ThreadState::ended ? survivors(analysis, process)
                                                  : in_place_of_main(analysis, process, *main);
}

bool waits_for_poolstat_thread(const Analysis& analysis, const Thread& thread) {
  const ResolvedWait& wait = analysis.wait(thread);
  return analysis.facts(thread).library == "poolstat" && wait.what == Awaits::event && wait.recorded == nullptr &&
         thread.slot.tasks.empty() && thread.slot.worker_of == 0;
}

bool shutdown_has_begun(const Analysis& analysis) {
  const auto is_destructor = [](const model::Frame& frame) {
    return frame.application && frame.function.find("::~") != std::string::npos;
  };
  return std::ranges::any_of(find_starts(analysis), [&](const ExitStart& start) {
    if (start.why != Start::said_exiting) return start.why != Start::descendant;
    return !merely_waits(analysis, *start.thread) || std::ranges::any_of(analysis.frames(*start.thread), is_destructor);
  });
}

bool has_pool_closing_late(const Analysis& analysis) {
  return std::ranges::any_of(analysis.pools(analysis.target().pid), [&](const record::Pool& pool) {
    return is_closing(pool) && !pool.is_probe && began_closing_late(analysis, pool);
  });
}

std::vector<ExitStart> find_starts(const Analysis& analysis) {
  const model::Process& target = analysis.target();
  const std::vector<ExitStart> at_pools = starts_at_pools(analysis);
  const Threads exiting = threads_that_hold_up_exit(analysis, target);
  const record::Lifecycle* lifecycle = analysis.shutdown_under_way();

  std::vector<ExitStart> starts;
  for (const Thread* thread : exiting) {
    if (is_in_exit(analysis, *thread)) starts.push_back({Start::exit, thread});
  }
  for (const Pid tid : lifecycle != nullptr ? lifecycle->tids : std::vector<Pid>()) {
    const Thread* thread = analysis.thread(tid);
    if (thread != nullptr && !waits_for_poolstat_thread(analysis, *thread))
      starts.push_back({Start::lifecycle, thread});
  }
  const bool shutdown_shows = !starts.empty() || std::ranges::any_of(at_pools, [&](const ExitStart& start) {
    return start.thread != nullptr || lifecycle != nullptr;
  });
  for (const Thread* thread : exiting) {
    if (is_in_exit(analysis, *thread)) continue;
    // A wait for a signal that cannot arrive is the same fact as the finding about that signal.
    const bool awaits_lost_signal =
        analysis.wait(*thread).what == Awaits::signal && fate_of_sigterm(target) != TermFate::takes_effect;
    if (analysis.is_opaque(*thread) && !is_stopped(*thread)) continue;
    if (thread->tid != target.pid && analysis.thread(target.pid)->state == model::ThreadState::ended) {
      starts.push_back({Start::survivor, thread});
    } else if (analysis.exiting() && !awaits_lost_signal && !(shutdown_shows && merely_waits(analysis, *thread))) {
      starts.push_back({Start::said_exiting, thread});
    }
  }
  starts.insert(starts.end(), at_pools.begin(), at_pools.end());
  for (const model::Process& process : analysis.snapshot().processes) {
    if (!process.must_exit || process.ended) continue;
    for (const Thread* thread : threads_that_hold_up_exit(analysis, process))
      starts.push_back({Start::descendant, thread});
  }
  std::erase_if(starts, [&](const ExitStart& start) {
    return start.thread != nullptr && waits_for_poolstat_thread(analysis, *start.thread);
  });
  return starts;
}

}  // namespace poolstat::diagnose
