#include <algorithm>
#include <span>

#include "diagnose/rules/await_causes.hpp"

namespace poolstat::diagnose {
namespace {

constexpr std::string_view cycle_advice =
    "remove one of these waits: let one task go on without the other's result, or move what they share into a task "
    "that awaits neither.";

std::optional<Cause> among_suspended_tasks(const Analysis& analysis, const Chain& chain) {
  std::vector<const AwaitNode*> tasks;
  std::ranges::copy_if(std::span(chain.last().path).subspan(*chain.last().path_cycle_from), std::back_inserter(tasks),
                       [](const AwaitNode* node) { return is_suspended(*node); });
  if (tasks.empty() || (chain.outlook != Outlook::proven && chain.outlook != Outlook::stuck)) return std::nullopt;
  // A coroutine that has moved to another pool is on the cycle twice.
  const auto has_moved = [](const AwaitNode* task) { return task->group.awaits == record::AwaitKind::other_pool; };
  if (!std::ranges::all_of(tasks, has_moved)) std::erase_if(tasks, has_moved);
  std::vector<std::string> members;
  std::ranges::transform(tasks, std::back_inserter(members),
                         [](const AwaitNode* task) { return name_with_place(*task); });
  std::ranges::sort(members);
  Cause cause =
      members.size() == 1
          ? cause_at_await(analysis, chain, fmt::format("Deadlock: {} awaits its own result.", members.front()),
                           "do not await a future that can resolve only after this task has ended.")
          : cause_at_await(analysis, chain,
                           fmt::format("Deadlock: {} await each other, on no thread.", join_list(members)),
                           std::string(cycle_advice));
  // A task that only waits for its turn has no await that could be removed.
  const auto awaiting = std::ranges::find_if(tasks.rbegin(), tasks.rend(), [](const AwaitNode* task) {
    return task->group.awaits != record::AwaitKind::turn;
  });
  cause.root_task = awaiting != tasks.rend() ? *awaiting : tasks.back();
  cause.severity = Severity::error;
  cause.is_conclusive = true;
  cause.identity = fingerprint_of(FindingId::await_cycle, names_on(analysis, chain, false));
  return cause;
}

// A cycle in which a thread waits for anything but a future, such as a lock, is an ordinary deadlock.
std::optional<Cause> through_threads(const Analysis& analysis, const Chain& chain) {
  const auto cycle = std::span(chain.steps).subspan(*chain.cycle_from);
  if (!std::ranges::all_of(cycle, [](const Step& step) { return step.awaits == Awaits::task_result; }))
    return std::nullopt;
  for (const Step& step : cycle) {
    const auto task = std::ranges::find_if(step.path, [](const AwaitNode* node) { return is_suspended(*node); });
    if (task == step.path.end()) continue;
    const bool is_next_in_line = (*task)->group.awaits == record::AwaitKind::turn;
    return Cause{.summary = fmt::format("Deadlock: {}{} waits for {}, which {} it.", subject(analysis, *step.thread),
                                        where(analysis, *step.thread), name_with_place(**task),
                                        is_next_in_line ? "is in a serial queue behind" : "cannot go on without"),
                 .advice = is_next_in_line ? "do not wait inside a serial queue's task for a later task of that "
                                             "queue: call the work directly, or attach the rest with then."
                                           : std::string(cycle_advice),
                 .root = step.thread};
  }
  return std::nullopt;
}

std::optional<Cause> word_await_cycle(const Analysis& analysis, const Chain& chain) {
  if (chain.last().path_cycle_from) return among_suspended_tasks(analysis, chain);
  return chain.is_deadlock ? through_threads(analysis, chain) : std::nullopt;
}

}  // namespace

Rule rules::await_cycle() {
  return {.title = "Suspended tasks await each other in a cycle",
          .meaning =
              "Each coroutine or continuation awaits the result of the next, or a running task waits for one that "
              "cannot start before it ends. A suspended task is on no stack, so every thread may look idle. Only "
              "cancellation can end the cycle, and it is reported with no exit under way too.",
          .fixes = {"Remove one of the awaits, or move what the tasks share into a task that awaits neither.",
                    "Never wait inside a SerialQueue's task for a later task of the same queue.",
                    "Close the pool with close(), which cancels what is left when the drain time is over."},
          .on_chain = word_await_cycle,
          .without_exit = true,
          .needs_stacks = false,
          .for_awaits = true};
}

}  // namespace poolstat::diagnose
