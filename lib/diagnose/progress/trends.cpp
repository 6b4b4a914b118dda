#include "diagnose/progress/trends.hpp"

#include <algorithm>

#include "diagnose/threads/loops.hpp"

namespace poolstat::diagnose {
namespace {

using FloatSeconds = std::chrono::duration<double>;

constexpr Span longest_estimate = std::chrono::years(100);

std::optional<Convergence> converge(const model::Trend& trend, std::optional<Span> period) {
  const auto& readings = trend.readings;
  Convergence result{&trend};
  for (std::size_t i = 1; i < readings.size(); ++i) {
    if (readings[i].left > readings[i - 1].left) return std::nullopt;
    if (readings[i].left < readings[i - 1].left) ++result.falls;
  }
  if (result.falls == 0) return std::nullopt;
  const double seconds = FloatSeconds(readings.back().at).count() - FloatSeconds(readings.front().at).count();
  if (seconds <= 0) return std::nullopt;
  const std::uint64_t fallen = readings.front().left - readings.back().left;
  result.per_second = static_cast<double>(fallen) / seconds;
  // A few long steps do not divide the window evenly, so their own length gives a better rate.
  const double step = FloatSeconds(period.value_or(Span::zero())).count();
  if (!trend.is_relative && step > 0 && fallen < 8 && std::abs(seconds / step - static_cast<double>(fallen)) < 1)
    result.per_second = 1 / step;
  const FloatSeconds left(static_cast<double>(readings.back().left) / result.per_second);
  result.time_left = std::chrono::duration_cast<Span>(std::min<FloatSeconds>(left, longest_estimate));
  return result;
}

TrendMeaning meaning_of(const model::Trend& trend) {
  if (trend.kind == model::TrendKind::nearby_count) return TrendMeaning::doubtful;
  return trend.kind == model::TrendKind::retries ? TrendMeaning::retries : TrendMeaning::progress;
}

}  // namespace

std::optional<Convergence> find_convergence(const SnapshotIndex& index, const Thread& thread, TrendMeaning meaning) {
  const model::ProgramState* state = index.state(thread);
  if (state == nullptr || !thread.activity) return std::nullopt;
  const ResolvedWait& wait = index.wait(thread);
  // Other threads may be emptying the queue of a worker that is itself stuck in one of its tasks.
  const bool may_get_on = thread.activity->wakeups > 0 || thread.state == model::ThreadState::running ||
                          (wait.what == Awaits::time && wait.period < time_allowed(index));
  const std::size_t readings_needed = is_spinning(thread, index.process_of(thread).window) ? 3 : 2;
  std::optional<Convergence> slowest;
  for (const model::Trend& trend : state->trends) {
    const bool is_of_event_loop = trend.kind >= model::TrendKind::nearby_items && !trend.variable.empty();
    if (meaning_of(trend) != meaning || (is_of_event_loop && !index.facts(thread).is_in_library_call()) ||
        trend.readings.size() < readings_needed || (!may_get_on && (!trend.of_wait || wait.what != Awaits::event)))
      continue;
    const auto found = converge(trend, wait.what == Awaits::time ? wait.period : std::nullopt);
    if (found && (!slowest || found->time_left > slowest->time_left)) slowest = found;
  }
  return slowest;
}

std::optional<Span> time_left_in_wait(const SnapshotIndex& index, const Thread& thread) {
  const ResolvedWait& wait = index.wait(thread);
  if (!wait.timed || !wait.period) return std::nullopt;
  const Span period = std::clamp(*wait.period, Span::zero(), longest_estimate);
  return period - std::clamp(wait.age.value_or(Span::zero()), Span::zero(), period);
}

std::optional<Span> ends_by_itself_in(const SnapshotIndex& index, const Thread& thread) {
  const model::ProgramState* state = index.state(thread);
  if (state == nullptr || index.process_of(thread).dead || is_stopped(thread)) return std::nullopt;
  if (const auto retries = find_convergence(index, thread, TrendMeaning::retries)) return retries->time_left;
  const auto left = time_left_in_wait(index, thread);
  if (index.facts(thread).has_no_limit) return std::nullopt;
  if (state->deadline_in > longest_estimate / 2) return std::nullopt;  // Such a deadline stands for none.
  if (state->deadline_in) return std::max(*state->deadline_in, left.value_or(Span::zero()));
  // A thread that went round a loop during the window, and is said to be in none, was read wrongly or is just leaving.
  const bool is_one_wait =
      !thread.activity || thread.activity->wakeups <= 1 || state->if_woken == model::IfWoken::unknown;
  const bool is_last_wait = state->leaves_after_wait && is_one_wait;
  // A bare futex is some library's own, and its time-out may be only one of many rounds.
  const bool has_own_limit = index.wait(thread).what == Awaits::event && thread.wait.kind != model::WaitKind::futex;
  if (index.wait(thread).what == Awaits::event && !has_own_limit) return std::nullopt;
  return is_last_wait || (state->leaves_on_timeout && has_own_limit) ? left : std::nullopt;
}

Span time_allowed(const SnapshotIndex& index) {
  constexpr std::chrono::seconds usual_grace{25};  // Kubernetes allows 30 s in all.
  const record::Lifecycle* lifecycle = index.shutdown_under_way();
  if (lifecycle == nullptr) return usual_grace;
  return std::clamp<Span>(lifecycle->budget, Span::zero(), longest_estimate) +
         std::clamp<Span>(*lifecycle->began_at, -longest_estimate, Span::zero());
}

}  // namespace poolstat::diagnose
