#include "diagnose/finding.hpp"

#include <algorithm>

#include "diagnose/findings.hpp"
#include "diagnose/text/await_phrases.hpp"
#include "diagnose/text/headline.hpp"
#include "diagnose/text/library_calls.hpp"
#include "diagnose/text/runtime_phrases.hpp"
#include "diagnose/text/service_phrases.hpp"
#include "diagnose/text/state_phrases.hpp"
#include "diagnose/threads/services.hpp"

namespace poolstat::diagnose {
namespace {

using model::Context;

// The exiting thread's own time-out is no way to clear: it ends the wait, but not what is waited for.
bool may_clear(const Analysis& analysis, const Chain& chain) {
  return chain.outlook != Outlook::proven && std::ranges::any_of(chain.steps, [&](const Step& step) {
           if (step.thread == nullptr || step.awaits == Awaits::pool_termination) return false;
           const bool timed = analysis.wait(*step.thread).timed;
           if (step.next != nullptr) return timed && (&step != &chain.steps.front() || chain.start == Start::none);
           return timed || analysis.progress(*step.thread) != Progress::blocked;
         });
}

// How long the chain's last wait has lasted, if that is short and something else may yet end it.
std::optional<Span> age_of_routine_wait(const Analysis& analysis, const Chain& chain) {
  const Thread* last = chain.last_thread();
  if (chain.start != Start::pool || chain.outlook != Outlook::undecided || chain.is_deadlock || last == nullptr ||
      analysis.shutdown_under_way() != nullptr || last->died) {
    return std::nullopt;
  }
  std::optional<Span> age = analysis.wait(*last).age;
  if (!age && !last->slot.tasks.empty()) age = -last->slot.tasks.back().started_at;
  return age && *age < routine_wait ? age : std::nullopt;
}

std::vector<Context> contexts_of(const Analysis& analysis, const Chain& chain) {
  std::set<Context> contexts;
  for (const Thread* thread : chain.threads()) {
    contexts.insert(analysis.facts(*thread).contexts.begin(), analysis.facts(*thread).contexts.end());
    // A master may start its workers from a signal handler, whose frames then stay on their stacks for good.
    if (analysis.process_of(*thread).forked && !is_lock(thread->wait.kind) && !has_source(analysis, *thread))
      contexts.erase(Context::signal_handler);
    // Having been forked is normal for a server, and matters only to a wait for another thread.
    const bool waits_for_thread = is_lock(thread->wait.kind) || is_event(thread->wait.kind) ||
                                  thread->wait.kind == model::WaitKind::join ||
                                  thread->wait.kind == model::WaitKind::condition_destroy;
    if (waits_for_thread && analysis.process_of(*thread).forked) contexts.insert(Context::forked_child);
  }
  const Thread* main = analysis.thread(analysis.target().pid);
  if (main != nullptr && main->state == model::ThreadState::ended) contexts.insert(Context::main_thread_ended);
  return {contexts.begin(), contexts.end()};
}

// To name only one of two equally plausible threads would be a guess.
void name_alternatives(const Analysis& analysis, const Chain& chain, model::Finding& finding) {
  for (const Step& step : chain.steps) {
    std::vector<std::string> names;
    for (const Thread* other : step.alternatives) names.push_back(introduce(analysis, *other));
    if (!names.empty()) finding.summary += fmt::format(" Just as plausible: {}.", join_list(names, 2));
  }
}

void name_other_threads(const Analysis& analysis, const Chain& chain, model::Finding& finding) {
  if (!chain.same_for.empty())
    finding.details.push_back(fmt::format("The same goes for {}.", who(analysis, chain.same_for)));
  std::vector<std::string> names;
  for (const Thread* thread : chain.possibly_related) {
    finding.possibly_related.push_back(thread->tid);
    names.push_back(fmt::format("{} {}", who(analysis, *thread), doing(analysis, *thread)));
  }
  if (!names.empty())
    finding.details.push_back(
        fmt::format("Possibly related, though nothing ties them to this wait: {}.", join_list(names)));
}

// Whether anything speaks for an end in time: a computation, a variable that changes, or one wait that is short enough.
bool might_end_in_time(const Analysis& analysis, const Thread& last) {
  const model::ProgramState* state = analysis.state(last);
  if (state != nullptr && state->if_woken == model::IfWoken::waits_again && !state->leaves_on_timeout)
    return std::ranges::any_of(state->variables, &model::Variable::changed);
  if (waits_on_listener(analysis, last) || waits_on_connections(analysis, last) ||
      !pending_work_of(analysis, last).empty())
    return false;
  if (analysis.wait(last).what == Awaits::lock) return analysis.wait(last).timed;
  const auto left = time_left_in_wait(analysis, last);
  return left ? *left <= time_allowed(analysis) && analysis.progress(last) == Progress::blocked
              : analysis.progress(last) != Progress::looping;
}

// The time until the last thread gets on by itself, and with it the whole chain.
std::optional<Span> time_to_clear(const Analysis& analysis, const Chain& chain) {
  const Thread* last = chain.last_thread();
  if (last == nullptr || chain.cycle_from || chain.end_pool() != nullptr || chain.end_await() != nullptr ||
      chain.start == Start::none)
    return std::nullopt;
  return ends_by_itself_in(analysis, *last);
}

void set_severity(const Analysis& analysis, const Chain& chain, model::Finding& finding) {
  const bool is_urgent = analysis.exiting() || is_overdue(analysis, chain);
  if (const auto left = time_to_clear(analysis, chain)) {
    constexpr Span longest_useful_wait =
        std::chrono::minutes(10);  // Whatever the budget, nobody waits longer for a sleep.
    const bool is_in_time =
        *left <= std::min(time_allowed(analysis), longest_useful_wait) && !is_overdue(analysis, chain);
    finding.severity = is_urgent && !is_in_time ? Severity::error : Severity::warning;
    const bool retries = find_convergence(analysis, *chain.last_thread(), TrendMeaning::retries).has_value();
    finding.summary +=
        fmt::format(" {} will {} in about {}{}.", chain.find({Awaits::lock}) != nullptr ? "That thread" : "It",
                    retries ? "run out of rounds" : "go on by itself", model::format_duration(*left),
                    *left > time_allowed(analysis) ? ", which is longer than " + describe_time_allowed(analysis) : "");
  } else if (may_clear(analysis, chain)) {
    finding.severity = is_urgent ? Severity::error : Severity::warning;
    if (chain.last_thread() == nullptr || might_end_in_time(analysis, *chain.last_thread()))
      finding.details.emplace_back(
          "This might end by itself: a thread on the chain is running, polling or in a timed wait.");
  } else if (chain.start == Start::none && chain.is_inferred()) {
    finding.severity = is_urgent ? Severity::error : Severity::warning;
    finding.details.emplace_back(
        "A file lock belongs to a whole process, so another of its threads might yet release it.");
  } else if (const auto age = is_urgent ? std::nullopt : age_of_routine_wait(analysis, chain)) {
    finding.severity = Severity::warning;
    finding.summary += fmt::format(" It has waited only {}, and another thread or process may yet end the wait.",
                                   model::format_duration(*age));
  }
}

}  // namespace

std::string opening_of(const Analysis& analysis, const Chain& chain) {
  const auto closing = std::ranges::find_if(
      chain.steps, [](const Step& step) { return step.awaits == Awaits::pool_termination && step.pool != nullptr; });
  if (closing != chain.steps.end()) {
    const record::Pool& pool = *closing->pool;
    if (const auto time = closing_for(pool)) {
      if (analysis.target().dead) return fmt::format("The process ended while {} was stopping.", pool_of(pool));
      return fmt::format("{} has been stopping for {}.", pool_of(pool), model::format_duration(*time));
    }
  }
  if (std::string opening = runtime_opening(analysis, chain); !opening.empty()) return opening;
  if (chain.start == Start::exit) return "The process is inside exit().";
  if (const record::ShutdownPhase* phase =
          chain.start == Start::lifecycle ? phase_under_way(*analysis.shutdown_under_way()) : nullptr) {
    return fmt::format("The shutdown has been in phase \"{}\" for {}.", phase->name,
                       model::format_duration(-*phase->started_at));
  }
  return chain.start == Start::survivor ? "The main thread has ended, but the process lives on." : "";
}

model::Finding finding_of(const Analysis& analysis, const Chain& whole_chain, FindingId id, Cause cause) {
  Chain chain = cause.last_step != nullptr ? whole_chain.ending_at(*cause.last_step) : whole_chain;
  chain.same_for = whole_chain.same_for;
  if (cause.is_conclusive) chain.possibly_related.clear();
  model::Finding finding{
      .id = id,
      .severity = cause.severity.value_or(Severity::error),
      .summary = (chain.is_inferred() ? "Most likely: " + as_clause(cause.summary) : capitalised(cause.summary)),
      .advice = std::move(cause.advice),
      .details = std::move(cause.details),
      .contexts = contexts_of(analysis, chain),
      .fingerprint = fingerprint_of(id, names_on(analysis, chain, rule_for(id).for_any_task)),
      .now = std::move(cause.now)};
  std::vector<std::string> from_state;
  for (const Thread* thread : cause.is_outside_the_code ? Threads() : chain.threads())
    std::ranges::move(details_of_state(analysis, *thread, thread == chain.last_thread()),
                      std::back_inserter(from_state));
  finding.details.insert(finding.details.begin(), from_state.begin(), from_state.end());
  name_alternatives(analysis, chain, finding);
  name_other_threads(analysis, chain, finding);
  if (!cause.severity) set_severity(analysis, chain, finding);
  for (const Step& step : chain.steps) {
    if (step.thread != nullptr) finding.chain.push_back(link_of(analysis, step));
    add_links_of_awaits(analysis, step, cause.root_task, finding.chain);
  }
  const Thread* root = cause.root != nullptr ? cause.root : chain.root_thread();
  if (root != nullptr && cause.root_task == nullptr) finding.root_tid = root->tid;
  if (!cause.is_outside_the_code) explain_library_calls(analysis, chain, finding);
  describe_service(analysis, chain, finding);
  return finding;
}

void withhold_verdict(const Analysis& analysis, const Thread& worker, model::Finding& finding) {
  finding.severity = Severity::warning;
  finding.advice.clear();
  finding.summary += fmt::format(" Meanwhile {} {}, and whether the wait is for that work could not be told.",
                                 who(analysis, worker), describe_work(analysis, worker));
}

std::optional<Span> grace_period_left(const Analysis& analysis, const Chain& chain) {
  const Step& first = chain.steps.front();
  if (chain.start == Start::none || chain.cycle_from || first.thread == nullptr || first.next == nullptr ||
      first.awaits != Awaits::event || analysis.wait(*first.thread).recorded != nullptr)
    return std::nullopt;
  const auto left = ends_by_itself_in(analysis, *first.thread);
  return left && *left <= time_allowed(analysis) ? left : std::nullopt;
}

void withhold_verdict(const Analysis& analysis, const Thread& exiting, Span left, model::Finding& finding) {
  finding.severity = Severity::warning;
  finding.details.insert(finding.details.begin(), finding.summary);
  finding.summary = fmt::format("{} waits{} for about {} more, and whether the exit goes on then could not be told.",
                                who(analysis, exiting), where(analysis, exiting), model::format_duration(left));
}

void withhold_verdict(const Convergence& doubtful, model::Finding& finding) {
  finding.severity = Severity::warning;
  finding.advice.clear();
  if (doubtful.trend->variable.empty()) {
    finding.summary += fmt::format(" Its inner loop will end in about {}, and whether it stops then could not be told.",
                                   model::format_duration(doubtful.time_left));
    return;
  }
  finding.summary += fmt::format(
      " Meanwhile {} falls, and would reach zero in about {}. Whether the loop ends then could not be told.",
      short_name(doubtful.trend->variable), model::format_duration(doubtful.time_left));
}

}  // namespace poolstat::diagnose
