// What a snapshot lacks for a verdict, so that the tool can look again.
#include <algorithm>

#include "diagnose/diagnose.hpp"
#include "diagnose/graph/chain.hpp"
#include "diagnose/threads/services.hpp"

namespace poolstat::diagnose {
namespace {

// How long it takes to see whether a coroutine loops, or whether the promises of a slow drain are being kept.
Span window_for_await(const Analysis& analysis, const Chain& chain) {
  using namespace std::chrono_literals;
  const AwaitNode& end = *chain.end_await();
  const AwaitProgress& progress = analysis.progress_of(end);
  if (progress.state == AwaitState::pending) return progress.count > 1 && !chain.possibly_related.empty() ? 3s : 0s;
  const record::Pool* pool = analysis.pool(chain.end_process(analysis), end.pool);
  const auto closing = pool != nullptr ? closing_for(*pool) : std::nullopt;
  const bool began_in_drain = is_suspended(end) && closing && -end.group.since < *closing - 1s;
  return began_in_drain && !progress.was_resumed && progress.due_in && *progress.due_in <= 5s
             ? std::min<Span>(*progress.due_in - end.group.since, 5s) + 100ms
             : 0s;
}

// How long it takes to tell whether a loop on the chain is getting nearer its end. Zero if that is not in doubt.
Span window_needed(const Analysis& analysis, const Chain& chain) {
  using namespace std::chrono_literals;
  if (chain.end_await() != nullptr) return window_for_await(analysis, chain);
  const Thread* last = chain.last_thread();
  const auto has_trend = [&](const Thread* thread) {
    const model::ProgramState* state = analysis.state(*thread);
    return state != nullptr && !state->trends.empty();
  };
  if (last == nullptr || chain.cycle_from || chain.outlook == Outlook::draining || ends_by_itself_in(analysis, *last) ||
      waits_on_listener(analysis, *last) || (waits_on_connections(analysis, *last) && !has_source(analysis, *last)) ||
      std::ranges::none_of(chain.threads(), has_trend))
    return {};
  constexpr Span longest_step = 5s, for_unknown_steps = 3s;
  const ResolvedWait& wait = analysis.wait(*last);
  if (wait.what == Awaits::time) {
    return wait.period && *wait.period <= longest_step ? *wait.period * 9 / 4 : Span();
  }
  const auto is_own = [](const model::Trend& trend) {
    return trend.kind != model::TrendKind::count && trend.kind < model::TrendKind::nearby_items;
  };
  const bool may_be_in_a_step =
      wait.what == Awaits::descriptors || wait.what == Awaits::child || wait.what == Awaits::nothing;
  return may_be_in_a_step && has_trend(last) && std::ranges::any_of(analysis.state(*last)->trends, is_own)
             ? for_unknown_steps
             : Span();
}

}  // namespace

Gaps gaps_in(const model::Snapshot& snapshot, bool exiting) {
  const Analysis analysis(snapshot, exiting);
  if (analysis.target().ended || analysis.target().incomplete) return {};
  Chains chains = find_chains(analysis);
  const auto ends_in_late_wait = [&](const Chain& chain) {
    const Thread* last = chain.last_thread();
    if (chain.end_await() != nullptr) return false;
    // A master wakes for each worker that ends, and one that ended is not yet a series.
    if (last != nullptr && last->wait.kind != model::WaitKind::join && last->wait.kind != model::WaitKind::child &&
        analysis.progress_of(*last).collected == 1)
      return true;
    if (last == nullptr || chain.end_pool() != nullptr || chain.ends_in_library_thread() ||
        !analysis.began_wait_late(*last))
      return false;
    // One thread that ended is not yet a series: the next may be the one that never does.
    return !analysis.advances(*last) || analysis.progress_of(*last).collected == 1;
  };
  Span window{};
  for (const Chain& chain : chains.exits) window = std::max(window, window_needed(analysis, chain));
  return {.processes = std::move(chains.missing_processes),
          .longer_window = window > analysis.target().window ? std::optional(window) : std::nullopt,
          .late_wait = std::ranges::any_of(chains.exits, ends_in_late_wait) ||
                       (chains.exits.empty() && has_pool_closing_late(analysis))};
}

}  // namespace poolstat::diagnose
