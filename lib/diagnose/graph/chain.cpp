#include "diagnose/graph/chain.hpp"

#include <algorithm>

namespace poolstat::diagnose {

Threads Chain::threads() const {
  Threads threads;
  for (const Step& step : steps) {
    if (step.thread != nullptr) threads.push_back(step.thread);
  }
  return threads;
}

bool Chain::is_inferred() const {
  return std::ranges::any_of(steps,
                             [](const Step& step) { return step.evidence.certainty == model::Certainty::inferred; });
}

const Step* Chain::find(std::initializer_list<Awaits> kinds) const {
  const auto found = std::find_if(steps.rbegin(), steps.rend(), [&](const Step& step) {
    return std::ranges::find(kinds, step.awaits) != kinds.end();
  });
  return found != steps.rend() ? &*found : nullptr;
}

const record::Pool* Chain::end_pool() const {
  if (last().next != nullptr || end_await() != nullptr) return nullptr;
  return last().queue != nullptr ? last().queue : last().pool;
}

const AwaitNode* Chain::end_await() const {
  return last().next == nullptr && last().queue == nullptr && !last().path.empty() ? last().path.back() : nullptr;
}

const AwaitNode* Chain::last_suspended() const {
  const auto found =
      std::find_if(last().path.rbegin(), last().path.rend(), [](const AwaitNode* node) { return is_suspended(*node); });
  return found != last().path.rend() ? *found : nullptr;
}

Pid Chain::end_process(const Analysis& analysis) const {
  return last_thread() != nullptr ? last_thread()->pid : analysis.target().pid;
}

Chain Chain::ending_at(const Step& step) const {
  Chain part{.start = start, .steps = {steps.data(), &step + 1}, .outlook = outlook};
  part.steps.back() = {.thread = step.thread, .awaits = step.awaits};
  part.root = part.steps.size() - 1;
  return part;
}

Chain chain_of(const Thread& thread) { return {.steps = {{.thread = &thread}}}; }

const record::ShutdownPhase* phase_under_way(const record::Lifecycle& lifecycle) {
  const auto found =
      std::find_if(lifecycle.phases.rbegin(), lifecycle.phases.rend(),
                   [](const record::ShutdownPhase& phase) { return phase.started_at && !phase.ended_at; });
  return found != lifecycle.phases.rend() ? &*found : nullptr;
}

bool is_overdue(const Analysis& analysis, const Chain& chain) {
  if (const record::Lifecycle* lifecycle = analysis.shutdown_under_way()) {
    const record::ShutdownPhase* phase = phase_under_way(*lifecycle);
    if (-*lifecycle->began_at > lifecycle->budget ||
        (phase != nullptr && phase->deadline && *phase->deadline < record::Time::zero()))
      return true;
  }
  return std::ranges::any_of(chain.steps, [](const Step& step) {
    const record::Pool* pool = step.awaits == Awaits::pool_termination ? step.pool : nullptr;
    return (pool != nullptr && pool->drain_deadline && *pool->drain_deadline < record::Time::zero()) ||
           (step.thread != nullptr && unanswered_stop(*step.thread) != nullptr);
  });
}

}  // namespace poolstat::diagnose
