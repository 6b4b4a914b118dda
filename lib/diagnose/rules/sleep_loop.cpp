#include <algorithm>

#include "diagnose/rules/state_causes.hpp"
#include "diagnose/text/state_phrases.hpp"
#include "diagnose/threads/variables.hpp"

namespace poolstat::diagnose {
namespace {

// A sleep this long is a problem by itself, whether or not a loop is around it.
constexpr std::chrono::seconds long_sleep{2};

// A library's own sleep function is as good as the runtime's. Any other call does its own looping.
bool loops_inside_library(const Analysis& analysis, const Thread& thread) {
  const StackFacts& facts = analysis.facts(thread);
  return facts.is_in_library_call() && facts.call.find("leep") == std::string::npos && analysis.wait(thread).lasted;
}

// If not, the thread is the one that is exiting, and its loop or sleep is its own way of waiting for something else.
bool is_waited_for(const Chain& chain) { return chain.steps.size() > 1 || chain.start == Start::survivor; }

Cause one_wait(const Analysis& analysis, const Chain& chain) {
  const Thread& thread = *chain.last_thread();
  const ResolvedWait& wait = analysis.wait(thread);
  const std::string start = subject(analysis, thread);
  if (wait.what != Awaits::time) {
    return {
        .summary = fmt::format("{}{} {}.", start, where(analysis, thread), waits_for(analysis, thread)),
        .advice = is_waited_for(chain) ? "have the shutdown end this wait, instead of leaving it to time out." : ""};
  }
  const std::string length = wait.period ? " for " + model::format_duration(*wait.period) : "";
  return {.summary = fmt::format("{} is sleeping{}{}.", start, length, where(analysis, thread)),
          .advice = "replace the sleep with a timed wait that the shutdown can end early."};
}

// A flag that asked for the stop all through the window, and that the thread would test once it was out of its loop.
const model::Variable* find_unheeded_stop_flag(const Analysis& analysis, const Thread& thread) {
  const model::ProgramState* state = analysis.state(thread);
  if (state == nullptr || ends_by_itself_in(analysis, thread)) return nullptr;
  const auto flag = std::ranges::find_if(state->variables, [](const model::Variable& variable) {
    return variable.is_tested && !variable.changed && asks_to_stop(variable) == true;
  });
  return flag != state->variables.end() ? &*flag : nullptr;
}

Cause polling_loop(const Analysis& analysis, const Chain& chain) {
  const Thread& thread = *chain.last_thread();
  const ResolvedWait& wait = analysis.wait(thread);
  const bool starts_helpers = std::ranges::any_of(thread.waits_seen, [](const model::WaitSample& seen) {
    return seen.wait.kind == model::WaitKind::join || seen.wait.kind == model::WaitKind::child;
  });
  const std::string count = thread.activity
                                ? fmt::format(" ({} in {})", model::format_count(thread.activity->wakeups, "time"),
                                              model::format_duration(analysis.process_of(thread).window))
                                : "";
  Cause cause{.summary = fmt::format("{} wakes only to {} again{}{}.", subject(analysis, thread),
                                     wait.what == Awaits::time ? "sleep" : "wait", count, where(analysis, thread))};
  if (starts_helpers) cause.details.emplace_back("It keeps starting new threads or children, and waiting for them.");
  cause.advice =
      is_waited_for(chain)
          ? "have this loop test for the stop, and request the stop before waiting for it; or bound its retries."
          : "bound this loop, or make sure that what it polls for happens on every path.";
  if (const model::Variable* flag = is_waited_for(chain) ? find_unheeded_stop_flag(analysis, thread) : nullptr) {
    cause.summary = fmt::format("{}{} has been asked to stop ({}), but it goes on with an inner loop that sleeps{}.",
                                subject(analysis, thread), where(analysis, thread), describe(*flag), count);
    cause.advice = fmt::format("test {} in this inner loop too, or bound its retries.", short_name(flag->name));
  }
  return cause;
}

// A drain lets an ordinary task run to its end, and does not ask it to stop.
bool runs_task_in_drain(const Analysis& analysis, const Thread& thread) {
  return std::ranges::any_of(thread.slot.tasks, [&](const record::Task& task) {
    const record::Pool* pool = analysis.pool(thread.pid, task.pool);
    return pool != nullptr && !pool->is_probe && pool->state == record::PoolState::shutdown &&
           !task.stop_requested_at && !task.is_protected;
  });
}

std::optional<Cause> word_sleep_loop(const Analysis& analysis, const Chain& chain) {
  const Thread* thread = chain.last_thread();
  if (thread == nullptr || chain.end_pool() != nullptr || chain.last().process != 0 ||
      !analysis.process_of(*thread).refusal.empty())
    return std::nullopt;
  const ResolvedWait& wait = analysis.wait(*thread);
  const bool has_woken =
      analysis.progress(*thread) == Progress::looping && thread->state != model::ThreadState::unknown;
  const bool waits_for_time = wait.what == Awaits::time || (wait.timed && wait.what == Awaits::event);
  if (!waits_for_time && (!has_woken || chain.last().awaits == Awaits::child)) return std::nullopt;

  const bool is_one_wait = waits_for_time && (!has_woken || (wait.period && *wait.period >= long_sleep));
  Cause cause = is_one_wait ? one_wait(analysis, chain) : polling_loop(analysis, chain);
  const bool may_poll = wait.what == Awaits::time || wait.what == Awaits::event;
  if (auto in_state =
          may_poll && !ends_by_itself_in(analysis, *thread) ? find_cause_in_state(analysis, chain) : std::nullopt) {
    in_state->details.insert(in_state->details.end(), cause.details.begin(), cause.details.end());
    return in_state;
  }
  if (loops_inside_library(analysis, *thread)) {
    const StackFacts& facts = analysis.facts(*thread);
    cause.details.push_back(fmt::format("Every sample found it inside {} ({}).",
                                        facts.call.empty() ? "a call" : facts.call, facts.library));
    cause.advice.clear();
  } else if (wait.what == Awaits::time && runs_task_in_drain(analysis, *thread)) {
    cause.advice =
        "if this task need not finish, post it with OnShutdown::stop and sleep with this_task::sleep_for, which then "
        "throws when the pool shuts down; otherwise shorten its sleeps or bound its retries.";
  }
  return cause;
}

}  // namespace

Rule rules::sleep_loop() {
  return {
      .title = "A thread sleeps, or wakes only to sleep again",
      .meaning =
          "Waking is not progress: the thread completed no task and moved no data. It polls for something that does "
          "not "
          "happen, retries without end, or is in one long sleep. It might end by itself, so this is an error only with "
          "--exiting, a passed deadline or an unanswered stop request.",
      .fixes = {"Set the flag that it polls before waiting for it.",
                "Bound the retries, and give up when the shutdown begins.",
                "Sleep on a condition variable that the shutdown notifies."},
      .on_chain = word_sleep_loop};
}

}  // namespace poolstat::diagnose
