#include "diagnose/rules/await_causes.hpp"

namespace poolstat::diagnose {
namespace {

std::optional<Cause> word_outside_work_pending(const Analysis& analysis, const Chain& chain) {
  if (!ends_in(analysis, chain, AwaitState::pending) || !is_suspended(*chain.end_await())) return std::nullopt;
  const std::string start = describe_last_await(analysis, chain);
  Cause cause = chain.end_await()->group.awaits == record::AwaitKind::outside_work
                    ? cause_at_await(analysis, chain, start + " is an asio operation or work guard that has not ended.",
                                     "before the drain, reset the work guards and cancel or close the acceptors, idle "
                                     "sockets and timers; keep their io_context running until the drain is over.")
                    : cause_at_await(analysis, chain, start + ", which has not resumed it.",
                                     "complete or cancel that operation before the drain, since no stop request can; "
                                     "or await a poolstat::Promise that its callback keeps.");
  weigh_open_wait(analysis, chain, cause);
  return cause;
}

}  // namespace

Rule rules::outside_work_pending() {
  return {.title = "A drain waits for another library's operation",
          .meaning =
              "The pool has outstanding asio work, or a coroutine that awaits something of another library. The "
              "executor can neither see into that operation nor cancel it. The severity is as for promise-not-kept.",
          .fixes = {"Reset work guards, and cancel acceptors, idle sockets and timers, when the shutdown begins.",
                    "Keep the io_context running until the pool has drained.",
                    "Wrap a callback API in a poolstat::Promise, whose await a stop request ends."},
          .on_chain = word_outside_work_pending,
          .needs_stacks = false,
          .for_awaits = true};
}

}  // namespace poolstat::diagnose
