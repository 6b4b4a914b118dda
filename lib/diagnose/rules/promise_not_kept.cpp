#include "diagnose/rules/await_causes.hpp"

namespace poolstat::diagnose {
namespace {

std::optional<Cause> word_promise_not_kept(const Analysis& analysis, const Chain& chain) {
  if (!ends_in(analysis, chain, AwaitState::pending) || chain.end_await()->kind != record::AwaitNodeKind::promise)
    return std::nullopt;
  const record::SuspendedGroup& promise = chain.end_await()->group;
  // The site of a promise that was made by emplace() or make_shared() is inside the standard library.
  const bool is_in_library = promise.site.file.find("/include/c++/") != std::string::npos;
  const std::string site = is_in_library ? "" : model::format_site(promise.site);
  const AwaitNode* task = chain.last_suspended();
  const bool may_be_a_loop = task != nullptr && task->group.is_coroutine && !task->group.is_protected;
  Cause cause = cause_at_await(
      analysis, chain, describe_last_await(analysis, chain) + ", which nobody has kept.",
      fmt::format("keep or destroy {} on every path, and keep whatever answers it running until the wait is over.{}",
                  name_of_awaited(*chain.end_await()),
                  may_be_a_loop ? " A coroutine that only waits for more work should have OnShutdown::stop." : ""));
  cause.details.insert(cause.details.begin(),
                       fmt::format("The promise{} still exists, and has neither a value nor an error.",
                                   site.empty() ? "" : ", made at " + site + ","));
  weigh_open_wait(analysis, chain, cause);
  return cause;
}

}  // namespace

Rule rules::promise_not_kept() {
  return {.title = "The exit waits for a promise that nobody has kept",
          .meaning =
              "A coroutine, a continuation or a thread waits for a poolstat::Promise that is still stored somewhere, "
              "as in a table of pending requests. Any thread might still give it a value, so none is blamed. In the "
              "first 10 s this is only a warning if --exiting was not given, or if a task, a timer or a connection may "
              "yet bring the answer.",
          .fixes = {"Fail or destroy the pending promises when the connection or thread that answers them stops.",
                    "Stop what keeps the promises only after the pool that awaits them has drained.",
                    "Close the pool with close(), which cancels what is left when the drain time is over."},
          .on_chain = word_promise_not_kept,
          .needs_stacks = false,
          .for_awaits = true};
}

}  // namespace poolstat::diagnose
