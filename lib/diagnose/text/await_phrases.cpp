#include "diagnose/text/await_phrases.hpp"

#include <algorithm>
#include <span>

namespace poolstat::diagnose {
namespace {

using record::AwaitKind;
using record::AwaitNodeKind;

std::string suspension_of(const Analysis& analysis, const record::SuspendedGroup& group) {
  const char* state = group.awaits == AwaitKind::outside_work ? "outstanding"
                      : group.awaits == AwaitKind::turn       ? "queued"
                                                              : "suspended";
  if (analysis.target().dead) return state;
  return fmt::format("{} for {}{}", state, group.count > 1 ? "up to " : "",
                     model::format_duration(std::max(-group.since, Span::zero())));
}

std::string quoted_task(const record::SuspendedGroup& group) {
  const char* noun = group.awaits == AwaitKind::outside_work ? "work" : "task";
  if (group.name == model::format_site(group.site)) return fmt::format("{} from {}", noun, group.name);
  return fmt::format("{} \"{}\"", noun, group.name);
}

// `rest` is what follows the task on the chain.
std::string await_of(const Analysis& analysis, Pid pid, const AwaitNode& task, std::span<const AwaitNode* const> rest) {
  const record::SuspendedGroup& group = task.group;
  if (group.awaits == AwaitKind::sleep && analysis.target().dead) return "sleeps in resume_after";
  if (const record::Pool* pool = analysis.pool(pid, group.awaited_pool);
      pool != nullptr && group.awaits == AwaitKind::other_pool)
    return "has moved to " + pool_of(*pool);
  const auto input = std::ranges::find_if(
      rest, [](const AwaitNode* node) { return node->kind != AwaitNodeKind::all && node->kind != AwaitNodeKind::any; });
  if (group.awaits != AwaitKind::join || input == rest.end() || input == rest.begin())
    return model::format_await(group);
  const std::string name = is_suspended(**input) ? quoted_task((*input)->group) : name_of_awaited(**input);
  if (rest.front()->kind == AwaitNodeKind::any) return fmt::format("awaits {}, or another input of a when_any", name);
  return fmt::format("awaits {}{}", name, rest.front()->targets.size() > 1 ? ", among others" : "");
}

}  // namespace

std::string name_of_task(const record::SuspendedGroup& group) {
  return group.count > 1 ? fmt::format("{} x {}", group.count, quoted_task(group)) : quoted_task(group);
}

std::string name_with_place(const AwaitNode& task) {
  return fmt::format("{} ({})", name_of_task(task.group), model::format_site(model::place_of(task.group)));
}

std::string introduce(const Analysis& analysis, const AwaitNode& task) {
  const std::string site = model::format_site(model::place_of(task.group));
  return fmt::format("{} {}{}", name_of_task(task.group), suspension_of(analysis, task.group),
                     site.empty() || site == task.group.name ? "" : " at " + site);
}

std::string name_of_awaited(const AwaitNode& node) {
  const char* noun = node.kind == AwaitNodeKind::promise ? "promise" : "task";
  if (node.group.name.empty()) return fmt::format("a {}", noun);
  if (node.group.name == model::format_site(node.group.site)) return fmt::format("a {} from {}", noun, node.group.name);
  return fmt::format("{} \"{}\"", noun, node.group.name);
}

std::string describe_last_await(const Analysis& analysis, const Chain& chain) {
  const AwaitNode* task = chain.last_suspended();
  if (task == nullptr) {
    const Thread& thread = *chain.last_thread();
    return fmt::format("{}{} waits for {}", subject(analysis, thread), where(analysis, thread),
                       name_of_awaited(*chain.end_await()));
  }
  if (task->group.awaits == AwaitKind::outside_work) return introduce(analysis, *task);
  const auto& path = chain.last().path;
  const std::span rest(std::ranges::find(path, task) + 1, path.end());
  return introduce(analysis, *task) + ", " + await_of(analysis, chain.end_process(analysis), *task, rest);
}

void add_links_of_awaits(const Analysis& analysis, const Step& step, const AwaitNode* root,
                         std::vector<model::Link>& links) {
  const Pid pid = step.thread != nullptr ? step.thread->pid : analysis.target().pid;
  const std::size_t first = links.size();
  for (auto next = step.path.begin(); next != step.path.end(); ++next) {
    const AwaitNode& task = **next;
    if (!is_suspended(task)) continue;
    std::vector<const AwaitNode*> rest(next + 1, step.path.end());
    if (step.path_cycle_from) rest.push_back(step.path[*step.path_cycle_from]);
    const record::Pool* pool = analysis.pool(pid, task.pool);
    links.push_back({.pid = pid,
                     .who = name_of_task(task.group),
                     .doing = suspension_of(analysis, task.group) + (pool != nullptr ? " in " + pool_of(*pool) : ""),
                     .site = model::place_of(task.group),
                     .waits_for = await_of(analysis, pid, task, rest),
                     .certainty = model::Certainty::seen,
                     .evidence = "the flight record says what it awaits",
                     .suspended = task.group,
                     .is_root = &task == root});
  }
  if (links.size() > first && step.next == nullptr && !step.path_cycle_from) {
    links.back().certainty.reset();
    links.back().evidence.clear();
  }
}

std::string describe_held_up(const Analysis& analysis, const Chain& chain, const AwaitNode& root) {
  std::multimap<record::AwaitId, const AwaitNode*> waiters;
  for (const AwaitNode& node : awaits_of(*analysis.process(chain.end_process(analysis)))) {
    if (node.kind == AwaitNodeKind::any && node.targets.size() > 1) continue;
    for (const record::AwaitId target : node.targets) waiters.emplace(target, &node);
  }
  const std::set<const AwaitNode*> on_chain(chain.last().path.begin(), chain.last().path.end());
  std::vector<const AwaitNode*> found{&root};
  std::set<const AwaitNode*> known{&root};
  std::vector<std::string> names;
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (auto [waiter, end] = waiters.equal_range(found[next]->id); waiter != end; ++waiter) {
      const AwaitNode* node = waiter->second;
      if (!known.insert(node).second) continue;
      found.push_back(node);
      if (is_suspended(*node) && !on_chain.contains(node)) names.push_back(name_with_place(*node));
    }
  }
  return names.empty() ? "" : fmt::format("Held up in the same way, or in turn: {}.", join_list(names));
}

}  // namespace poolstat::diagnose
