#include "diagnose/rules/state_causes.hpp"

#include <algorithm>

#include "diagnose/graph/state_ties.hpp"
#include "diagnose/text/state_phrases.hpp"
#include "diagnose/threads/variables.hpp"

namespace poolstat::diagnose {
namespace {

using model::IfWoken;
using model::ObjectKind;
using model::UseKind;
using model::WaitKind;

// Each member function gives one cause, if that fits the thread.
class StateCauses {
 public:
  StateCauses(const Analysis& analysis, const Chain& chain)
      : analysis_(analysis),
        thread_(*chain.last_thread()),
        state_(*analysis.state(thread_)),
        object_(analysis.object(thread_)),
        waiters_(chain.threads()),
        start_(subject(analysis, thread_) + where(analysis, thread_)),
        polls_(analysis.wait(thread_).what != Awaits::event) {
    waiters_.pop_back();
    is_waited_for_ = !waiters_.empty() || chain.start == Start::survivor;
    if (is_waited_for_) stop_flag_ = find_untested_stop_flag(analysis, thread_, waiters_);
  }

  std::optional<Cause> no_condition() const {
    if (state_.if_woken != IfWoken::tests_nothing || polls_) return std::nullopt;
    return Cause{
        .summary =
            fmt::format("{} waits on {} and tests no condition, so a notification that came before the wait is lost{}.",
                        start_, event(), stop_flag_ != nullptr ? ", although " + describe(*stop_flag_) : ""),
        .advice = fmt::format("wait in a loop that tests {}, and set that with the mutex held before notifying.",
                              stop_flag_ != nullptr ? short_name(stop_flag_->name) : "a flag")};
  }

  std::optional<Cause> full_queue() const {
    const model::Comparison* unmet = find_unmet(Need::room);
    if (unmet == nullptr || has_live_writer(unmet->variable)) return std::nullopt;
    const model::Variable& queue = *find_variable(state_, unmet->variable);
    const model::Variable* limit = find_variable(state_, unmet->other);
    const auto most = limit != nullptr                                    ? limit->value
                      : unmet->relation == model::Relation::less_or_equal ? std::nullopt
                                                                          : std::optional(unmet->constant);
    if (queue.changed || most.value_or(1) <= 0) return std::nullopt;
    // A producer stops at the limit. A size that is far beyond it is compared for some other reason.
    if (queue.value && most && *queue.value / 2 > *most) return std::nullopt;
    const std::string fill = queue.value && most ? fmt::format(" ({} of {})", *queue.value, *most) : "";
    const std::string takers = describe(queue.uses, {UseKind::lowers});
    return Cause{
        .summary = fmt::format("{} waits for room: {} is at its limit{}, and no live thread is seen to take from it{}.",
                               start_, short_name(queue.name), fill, takers.empty() ? "" : ", as " + takers + " does"),
        .advice = fmt::format(
            "stop the producers before the consumer, or have this wait test {} too and notify it at shutdown.",
            stop_flag_ != nullptr ? short_name(stop_flag_->name) : "a stop flag"),
        .details = stop_flag_details()};
  }

  // The thread waits in a method of the class whose queued function it is running, and no other thread runs those.
  std::optional<Cause> waits_for_own_queue() const {
    const StackFacts& facts = analysis_.facts(thread_);
    const auto runs_them_too = [&](const Thread& other) {
      return &other != &thread_ && analysis_.facts(other).entry == facts.entry;
    };
    const auto is_in_own_closure = [&](const model::Use& use) {
      return function_of(use).starts_with(caller_of(thread_) + "::");
    };
    if (polls_ || !facts.dispatchers.contains(facts.own_class) || object_ == nullptr ||
        std::ranges::none_of(object_->uses, is_in_own_closure) ||
        std::ranges::any_of(analysis_.process_of(thread_).threads, runs_them_too))
      return std::nullopt;
    return Cause{
        .summary = fmt::format("{} waits for itself: it {}, which a function that it has queued would end, but it is "
                               "the only thread that runs the functions of {}.",
                               start_, wait(), facts.own_class),
        .advice = fmt::format(
            "do not call {} from a function that {} runs, or have it do the work at once when it is on that thread.",
            caller_of(thread_), facts.own_class),
        .is_conclusive = true};
  }

  std::optional<Cause> missing_arrivals() const {
    const bool is_barrier = object_ != nullptr && object_->kind == ObjectKind::barrier;
    if (object_ == nullptr || (!is_barrier && object_->kind != ObjectKind::latch) ||
        find_blocked_waker(analysis_, thread_))
      return std::nullopt;
    const std::string arrivals = describe_arrivals(*object_);
    return Cause{.summary = fmt::format("{} waits at {}{}, and no other thread is seen on its way there.", start_,
                                        event(), arrivals.empty() ? "" : ": " + arrivals),
                 .advice = is_barrier
                               ? "have every thread that the barrier counts arrive at it, even one that is stopping."
                               : "count the latch down on every path, error paths and work that never starts too."};
  }

  std::optional<Cause> untested_stop_flag() const {
    if (stop_flag_ == nullptr || (polls_ && state_.if_woken != IfWoken::waits_again)) return std::nullopt;
    const std::string flag = short_name(stop_flag_->name);
    const std::string tested = until(analysis_, thread_);
    Cause cause{.details = stop_flag_details(false), .is_conclusive = true};
    if (polls_) {
      cause.summary = fmt::format("{} has been asked to stop ({}), but its loop does not test that{}.", start_,
                                  describe(*stop_flag_), tested.empty() ? "" : ": it goes on" + tested);
      const bool may_be_hoisted = tested.empty() && analysis_.progress(thread_) == Progress::spinning;
      cause.advice = may_be_hoisted ? fmt::format(
                                          "have the loop test {}, and make that a std::atomic: the compiler may read a "
                                          "plain variable only once.",
                                          flag)
                                    : fmt::format("have this loop test {} too.", flag);
      return cause;
    }
    cause.summary = fmt::format("{} has been asked to stop ({}), but it {}, and that wait does not test {}.", start_,
                                describe(*stop_flag_), waits_for(analysis_, thread_), flag);
    cause.advice = advice_to_end_wait(flag);
    return cause;
  }

  std::optional<Cause> blocked_waker() const {
    const auto waker = find_blocked_waker(analysis_, thread_);
    if (!waker) return std::nullopt;
    const bool writes = waker->tie->kind == model::TieKind::would_write;
    const model::Variable* written = find_variable(state_, waker->tie->variable);
    const bool is_clear_flag = written != nullptr && written->kind == model::ValueKind::flag && written->value == 0;
    const std::string verb = is_clear_flag ? "set " : "change ";
    const std::string act = writes                                            ? verb + short_name(waker->tie->variable)
                            : waker->tie->kind == model::TieKind::has_promise ? "keep the promise"
                                                                              : "signal it";
    if (waker->thread == &thread_) {
      return Cause{
          .summary = fmt::format("{} waits for itself: it {}, and only this same thread would {}, after the wait.",
                                 start_, wait(), act),
          .advice = fmt::format("{} before this wait, or wait from another thread.", act)};
    }
    return Cause{.summary = fmt::format("{} {}. Only {} would {}, but first it waits for this thread{}.", start_,
                                        wait(), who(analysis_, *waker->thread), act, where(analysis_, *waker->thread)),
                 .advice = fmt::format("have {} {}{} before it waits for this thread.", caller_of(*waker->thread), act,
                                       writes ? and_notify() : "")};
  }

  std::optional<Cause> stop_not_requested() const {
    const model::Comparison* unmet = find_unmet(Need::stop_request);
    if (unmet == nullptr) return std::nullopt;
    const model::Variable& flag = *find_variable(state_, unmet->variable);
    if (flag.changed) return std::nullopt;
    if (auto undone = stop_request_undone(flag)) return undone;
    std::vector<std::string> details;
    if (const model::Use* own = find_setter(analysis_, flag, {&thread_});
        own != nullptr && is_on_stack(analysis_, *own, thread_))
      details.push_back(fmt::format("This thread sets {} itself in {}, which would undo a request that came first.",
                                    short_name(flag.name), describe(*own)));
    return Cause{.summary = fmt::format("{} has not been asked to stop: it {}{}.", start_, wait(),
                                        flag.value ? ", and " + describe(flag) : ""),
                 .advice = fmt::format(
                     "{} {}{} before waiting for this thread.",
                     flag.value == 0 || flag.kind == model::ValueKind::enumerator || !flag.value ? "set" : "clear",
                     short_name(flag.name), and_notify()),
                 .details = std::move(details)};
  }

  std::optional<Cause> count_never_zero() const {
    const model::Comparison* unmet = find_unmet(Need::zero);
    if (unmet == nullptr) return std::nullopt;
    const model::Variable& count = *find_variable(state_, unmet->variable);
    if (count.changed || has_live_writer(count.name)) return std::nullopt;
    const std::string name = short_name(count.name);
    const bool is_size = count.kind == model::ValueKind::size;
    const std::string stays = count.value ? fmt::format("{} stays at {}{}", name, *count.value,
                                                        is_size ? count.value == 1 ? " item" : " items" : "")
                                          : name + " does not change";
    const std::string raisers = describe(count.uses, {UseKind::raises});
    Cause cause{.summary = fmt::format("{} {}, but {}, and no live thread is seen that would {}.", start_, wait(),
                                       stays, is_size ? "empty it" : "lower it")};
    if (count.value < 0) {
      cause.advice = fmt::format("lower {} only once for each time that it is raised: it has gone past zero.", name);
    } else if (is_size) {
      cause.advice = fmt::format(
          "empty {} before stopping the threads that take from it, and remove each item on every path, error paths "
          "too.",
          name);
    } else {
      cause.advice = fmt::format(
          "lower {} again on every path that raises it{}: also on errors, and for work that is dropped or never "
          "starts.",
          name, raisers.empty() ? "" : ", in " + raisers);
    }
    return cause;
  }

  std::optional<Cause> promise_not_kept() const {
    if (object_ == nullptr || object_->promise.empty()) return std::nullopt;
    return Cause{
        .summary = fmt::format("{} {}. Its promise, {}, still exists, and no live thread is seen that would keep it.",
                               start_, wait(), object_->promise),
        .advice = fmt::format("set {} on every path, the shutdown's too, or destroy it so that the wait throws.",
                              short_name(object_->promise))};
  }

  std::optional<Cause> waits_only_for_work() const {
    if (find_unmet(Need::work) == nullptr || state_.until.size() != 1) return std::nullopt;
    return Cause{.summary = fmt::format("{} {}, and no more work comes. That wait tests no stop flag.", start_, wait()),
                 .advice = fmt::format("have the wait test a stop flag too, and set that{} before waiting for this "
                                       "thread; or queue one last item for each such thread, which tells it to end.",
                                       and_notify())};
  }

  std::optional<Cause> condition_stays_false() const {
    const auto is_steady = [&](const model::Variable& variable) {
      return !variable.changed || !is_in_exit_condition(state_, variable.name);
    };
    if (state_.if_woken != IfWoken::waits_again || state_.until.empty() ||
        !std::ranges::all_of(state_.variables, is_steady))
      return std::nullopt;
    std::vector<std::string> values;
    for (const model::Variable& variable : state_.variables) {
      if (is_in_exit_condition(state_, variable.name) && variable.value) values.push_back(describe(variable));
    }
    return Cause{
        .summary = fmt::format("{} {}, but {}, and no live thread is seen that would change that.", start_, wait(),
                               values.empty() ? "that is false" : join_list(values)),
        .advice =
            is_waited_for_
                ? fmt::format("at shutdown, make that condition true{}; or have this thread test a stop flag too.",
                              and_notify())
                : fmt::format("on every path, error paths too, make that condition true{}; or give the wait a limit.",
                              and_notify())};
  }

 private:
  // The waiting thread's own function has asked for the stop, so some other code has since taken that back.
  std::optional<Cause> stop_request_undone(const model::Variable& flag) const {
    const auto request = std::ranges::find_if(flag.uses, [&](const model::Use& use) {
      return use.constant && flag.value && use.constant != flag.value && !is_constructor(use.function) &&
             std::ranges::any_of(waiters_, [&](const Thread* waiter) { return is_on_stack(analysis_, use, *waiter); });
    });
    const model::Use* undoing = find_setter(analysis_, flag, {&thread_});
    if (request == flag.uses.end() || undoing == nullptr || !is_on_stack(analysis_, *undoing, thread_))
      return std::nullopt;
    return Cause{.summary = fmt::format("{} {}. {} asks for that, but {}: this thread sets it itself in {}, which "
                                        "undoes a request that came first.",
                                        start_, wait(), describe(*request), describe(flag), describe(*undoing)),
                 .advice = fmt::format("give {} its first value before the thread is started, and not in {}.",
                                       short_name(flag.name), function_of(*undoing)),
                 .is_conclusive = true};
  }

  std::string event() const {
    const std::string name = name_of_object(analysis_, thread_);
    const bool is_barrier = object_ != nullptr && object_->kind == ObjectKind::barrier;
    return !name.empty() ? (is_barrier                           ? "barrier "
                            : object_->kind == ObjectKind::latch ? "latch "
                                                                 : "") +
                               name
           : is_barrier ? "a barrier"
                        : "a condition variable";
  }

  std::string wait() const {
    if (!polls_) return waits_for(analysis_, thread_);
    return (analysis_.progress(thread_) == Progress::spinning ? "spins" : "polls") + until(analysis_, thread_);
  }

  bool is_condition_wait() const {
    return !polls_ && (object_ != nullptr ? object_->kind == ObjectKind::condition
                                          : thread_.wait.kind == WaitKind::condition &&
                                                !analysis_.facts(thread_).is_in_library_call());
  }

  std::string and_notify() const {
    const std::string name = object_ != nullptr && !object_->name.empty() ? short_name(object_->name) : "every waiter";
    if (is_condition_wait())
      return fmt::format(" (with {} held) and notify {}", state_.mutex.empty() ? "the mutex" : short_name(state_.mutex),
                         name);
    if (object_ == nullptr || polls_) return "";
    return object_->kind == ObjectKind::semaphore ? " and post " + name
           : object_->kind == ObjectKind::atomic  ? " and notify " + name
                                                  : "";
  }

  std::string advice_to_end_wait(const std::string& flag) const {
    const std::string name = object_ != nullptr ? short_name(object_->name) : "";
    const ObjectKind kind = object_ != nullptr ? object_->kind : ObjectKind::other;
    if (is_condition_wait())
      return fmt::format("add {0} to this wait's condition, and notify {1} after setting {0} with the mutex held.",
                         flag, name.empty() ? "every waiter" : name);
    if (kind == ObjectKind::semaphore)
      return fmt::format(
          "after setting {}, post {} once for each thread that waits on it, and test the flag after the wait.", flag,
          name);
    if (kind == ObjectKind::atomic) return fmt::format("after setting {}, change {} and notify it.", flag, name);
    if (kind == ObjectKind::future || thread_.wait.kind == WaitKind::future)
      return fmt::format("after setting {}, keep or destroy the promise, so that this wait ends.", flag);
    return fmt::format(
        "have the shutdown end this wait after it sets {}, or wait with a limit and test the flag in between.", flag);
  }

  std::vector<std::string> stop_flag_details(bool with_value = true) const {
    if (stop_flag_ == nullptr) return {};
    const model::Use* setter = find_setter(analysis_, *stop_flag_, waiters_);
    std::vector<std::string> details;
    if (with_value) details.push_back(fmt::format("{}, which this wait does not test.", describe(*stop_flag_)));
    if (setter != nullptr)
      details.push_back(fmt::format("{} is set in {}.", short_name(stop_flag_->name), describe(*setter)));
    return details;
  }

  std::string caller_of(const Thread& thread) const {
    const std::string function = function_of(analysis_, thread);
    return function.empty() ? who(analysis_, thread) : function;
  }

  // An unmet comparison with this need, from the exit condition that has the fewest that are unmet.
  const model::Comparison* find_unmet(Need need) const {
    if (state_.if_woken != IfWoken::waits_again) return nullptr;
    for (const model::ExitCondition& condition : state_.until) {
      for (const model::Comparison& comparison : condition.all_of) {
        if (!comparison.holds && need_of(state_, comparison, is_waited_for_) == need) return &comparison;
      }
    }
    return nullptr;
  }

  bool has_live_writer(const std::string& variable) const {
    return std::ranges::any_of(state_.ties, [&](const model::Tie& tie) {
      const Thread* tied = analysis_.thread(tie.tid);
      return tie.variable == variable && tied != nullptr && tied != &thread_ &&
             std::ranges::count(waiters_, tied) == 0 && (tie.after_its_loop || !waits_for_work(analysis_, *tied));
    });
  }

  const Analysis& analysis_;
  const Thread& thread_;
  const model::ProgramState& state_;
  const model::WaitedObject* object_;
  Threads waiters_;
  std::string start_;
  bool polls_, is_waited_for_ = false;
  const model::Variable* stop_flag_ = nullptr;
};

}  // namespace

std::optional<Cause> find_cause_in_state(const Analysis& analysis, const Chain& chain) {
  const Thread& thread = *chain.last_thread();
  const model::ProgramState* state = analysis.state(thread);
  if (state == nullptr || !analysis.is_state_of_wait(thread) || analysis.wait(thread).recorded != nullptr ||
      analysis.language(thread) != Language::native)
    return std::nullopt;
  if (state->if_woken == IfWoken::goes_on) {
    const bool is_missed = analysis.progress(thread) == Progress::blocked && !state->mutex_is_held;
    return is_missed ? std::optional(word_missed_wakeup(analysis, chain)) : std::nullopt;
  }
  const StateCauses causes(analysis, chain);
  for (const auto cause :
       {&StateCauses::no_condition, &StateCauses::full_queue, &StateCauses::waits_for_own_queue,
        &StateCauses::missing_arrivals, &StateCauses::untested_stop_flag, &StateCauses::blocked_waker,
        &StateCauses::stop_not_requested, &StateCauses::count_never_zero, &StateCauses::promise_not_kept,
        &StateCauses::waits_only_for_work, &StateCauses::condition_stays_false}) {
    if (auto found = (causes.*cause)()) return found;
  }
  return std::nullopt;
}

}  // namespace poolstat::diagnose
