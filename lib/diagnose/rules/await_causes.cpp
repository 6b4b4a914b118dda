#include "diagnose/rules/await_causes.hpp"

#include <algorithm>

#include "diagnose/threads/services.hpp"

namespace poolstat::diagnose {
namespace {

Span age_of_wait(const Analysis& analysis, const Chain& chain) {
  if (const AwaitNode* task = chain.last_suspended()) return -task->group.since;
  return analysis.wait(*chain.last_thread()).age.value_or(Span::zero());
}

// Something under way in the process that may end a wait for which it is not known who will end it.
struct OtherWork {
  std::string text;
  bool is_drained = false;  // A closing pool waits for it anyway, and it has a known end.
};

std::optional<OtherWork> find_timer(const Analysis& analysis, const model::Process& process) {
  std::optional<OtherWork> found;
  const auto consider = [&](const std::string& task, Span due_in, const record::Pool* pool) {
    if (found && found->is_drained) return;
    found = {fmt::format("{} is due in {}", task, model::format_duration(std::max(due_in, Span::zero()))),
             pool != nullptr && closing_for(*pool)};
  };
  for (const AwaitNode& node : awaits_of(process)) {
    const AwaitProgress& progress = analysis.progress_of(node);
    if (is_suspended(node) && progress.due_in && progress.state != AwaitState::due_late) {
      consider(name_of_task(node.group), *progress.due_in,
               progress.state == AwaitState::due_soon ? analysis.pool(process.pid, node.pool) : nullptr);
    }
  }
  for (const record::Pool& pool : analysis.pools(process.pid)) {
    for (const record::TaskGroup& group : pool.delayed) {
      if (group.next_due_at && *group.next_due_at <= time_allowed(analysis))
        consider(fmt::format("task \"{}\"", group.name), *group.next_due_at, &pool);
    }
  }
  return found;
}

bool may_be_about_to_act(const Analysis& analysis, const Thread& thread) {
  const auto left = time_left_in_wait(analysis, thread);
  const bool is_in_one_timed_wait =
      left && *left <= time_allowed(analysis) &&
      (analysis.progress(thread) == Progress::blocked || ends_by_itself_in(analysis, thread));
  return is_in_one_timed_wait || !thread.slot.tasks.empty() || analysis.progress(thread) == Progress::converging ||
         waits_on_connections(analysis, thread);
}

std::optional<OtherWork> find_other_work(const Analysis& analysis, const Chain& chain) {
  const model::Process& process = *analysis.process(chain.end_process(analysis));
  if (auto timer = find_timer(analysis, process)) return timer;
  for (const record::Pool& pool : analysis.pools(process.pid)) {
    if (analysis.progress_of(process.pid, pool).tasks_run > 0) return OtherWork{pool_of(pool) + " completes tasks"};
  }
  const Threads on_chain = chain.threads();
  Threads active;
  for (const Thread& thread : process.threads) {
    const bool is_ours = analysis.facts(thread).library == "poolstat" && thread.slot.tasks.empty();
    if (!is_ours && std::ranges::count(on_chain, &thread) == 0 && may_be_about_to_act(analysis, thread))
      active.push_back(&thread);
  }
  if (active.empty()) return std::nullopt;
  analysis.sort(active);
  const Thread& thread = *active.front();
  return OtherWork{
      fmt::format("{} is {}", subject(analysis, thread),
                  waits_on_connections(analysis, thread) ? "waiting on a connection" : doing(analysis, thread))};
}

}  // namespace

bool ends_in(const Analysis& analysis, const Chain& chain, AwaitState state) {
  return chain.end_await() != nullptr && !chain.last().path_cycle_from &&
         analysis.progress_of(*chain.end_await()).state == state;
}

Cause cause_at_await(const Analysis& analysis, const Chain& chain, std::string summary, std::string advice) {
  Cause cause{.summary = std::move(summary), .advice = std::move(advice), .is_outside_the_code = true};
  cause.root_task = chain.last_suspended();
  if (cause.root_task != nullptr && cause.root_task->group.stop_requested) {
    const bool is_foreign = cause.root_task->group.awaits == record::AwaitKind::foreign;
    cause.details.emplace_back(is_foreign ? "It has been asked to stop, but a stop request cannot interrupt that await."
                                          : "It has been asked to stop, and that has not interrupted its await.");
  } else if (cause.root_task != nullptr && cause.root_task->group.is_protected) {
    cause.details.emplace_back("It is protected, so no shutdown will cancel it.");
  }
  if (std::string held_up = describe_held_up(analysis, chain, *chain.end_await()); !held_up.empty())
    cause.details.push_back(std::move(held_up));
  return cause;
}

Span time_in_exit(const Analysis& analysis, const Chain& chain) {
  const Step* closing = chain.find({Awaits::pool_termination});
  if (const auto time = closing != nullptr && closing->pool != nullptr ? closing_for(*closing->pool) : std::nullopt)
    return *time;
  if (const record::Lifecycle* lifecycle = analysis.shutdown_under_way()) return -*lifecycle->began_at;
  const Thread* first = chain.steps.front().thread;
  return first != nullptr ? analysis.wait(*first).age.value_or(Span::zero()) : Span::zero();
}

bool expect_cancellation(const Analysis& analysis, const Chain& chain, Cause& cause) {
  const Step& last = chain.last();
  const auto first = std::ranges::find_if(last.path, [](const AwaitNode* node) { return is_suspended(*node); });
  if (last.awaits != Awaits::pool_termination || last.pool == nullptr || first == last.path.end()) return false;
  const record::SuspendedGroup& group = (*first)->group;
  const auto deadline = last.pool->drain_deadline;
  if (!deadline || analysis.target().dead || is_overdue(analysis, chain) || *deadline > time_allowed(analysis) ||
      group.is_protected || group.stop_requested || group.awaits >= record::AwaitKind::foreign)
    return false;
  cause.severity = Severity::warning;
  cause.summary += fmt::format(" The drain ends in {}, and then it is cancelled.", model::format_duration(*deadline));
  cause.now = fmt::format("wait about {}.", model::format_duration(*deadline));
  return true;
}

void weigh_open_wait(const Analysis& analysis, const Chain& chain, Cause& cause) {
  cause.severity = Severity::error;
  if (analysis.target().dead || is_overdue(analysis, chain) || expect_cancellation(analysis, chain, cause)) return;
  const Span age = age_of_wait(analysis, chain);
  const bool is_early = std::min(age, time_in_exit(analysis, chain)) < routine_wait;
  const auto work = find_other_work(analysis, chain);
  if (work && (work->is_drained || is_early)) {
    cause.summary += fmt::format(" Meanwhile {}, and may yet end the wait.", work->text);
    cause.is_doubtful = !work->is_drained;
  } else if (age < analysis.target().window / 2) {
    cause.summary += " That wait has only just begun.";
    cause.is_doubtful = true;
  } else if (is_early && !analysis.exiting()) {
    cause.summary += " Another thread or process may yet end the wait.";
  } else {
    return;
  }
  cause.severity = Severity::warning;
  cause.advice = "nothing yet; look again in some seconds.";
}

}  // namespace poolstat::diagnose
