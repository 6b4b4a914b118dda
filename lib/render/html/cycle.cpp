#include "render/html/cycle.hpp"

#include <algorithm>
#include <functional>

namespace poolstat::render::html {
namespace {

using model::Link;
using StepTest = std::function<bool(const Link&)>;

bool is_at_other_end(const model::Wait& wait, model::Pid pid) {
  const auto has_it = [&](const std::vector<model::Peer>& peers) {
    return std::ranges::count(peers, pid, &model::Peer::pid) > 0;
  };
  return has_it(wait.children) || std::ranges::any_of(wait.descriptors, has_it, &model::Descriptor::peers);
}

std::string task_of(const ReportIndex& index, const Link& link) {
  if (link.suspended) return link.suspended->name;
  const model::ReportedThread* thread = index.thread(link.tid);
  return thread == nullptr || thread->slot.tasks.empty() ? "" : thread->slot.tasks.back().name;
}

// The ways in which the last step can name another, the most exact first.
std::vector<StepTest> tests_for(const ReportIndex& index, const Link& last) {
  std::vector<StepTest> tests;
  const model::ReportedThread* thread = last.suspended ? nullptr : index.thread(last.tid);
  if (thread != nullptr && thread->wait.owner)
    tests.emplace_back([thread](const Link& link) { return link.tid == thread->wait.owner->tid; });
  if (thread != nullptr)
    tests.emplace_back(
        [thread](const Link& link) { return link.pid != thread->pid && is_at_other_end(thread->wait, link.pid); });
  if (last.state) {
    tests.emplace_back([&](const Link& link) {
      return &link != &last && std::ranges::count(last.state->ties, link.tid, &model::Tie::tid) > 0;
    });
  }
  tests.emplace_back([&](const Link& link) {
    const std::string task = task_of(index, link);
    return !task.empty() && last.waits_for.find("task \"" + task + '"') != std::string::npos;
  });
  // A serial queue is held up by a task that has begun.
  if (last.suspended && last.suspended->awaits == record::AwaitKind::turn) {
    tests.emplace_back([](const Link& link) {
      return link.suspended ? link.suspended->awaits != record::AwaitKind::turn : !link.task.empty();
    });
  }
  return tests;
}

}  // namespace

std::optional<std::size_t> find_cycle_start(const ReportIndex& index, const std::vector<Link>& chain) {
  if (chain.empty() || !chain.back().certainty) return std::nullopt;
  if (chain.size() == 1) return 0;
  for (const StepTest& test : tests_for(index, chain.back())) {
    if (std::ranges::count_if(chain, test) == 1) return std::ranges::find_if(chain, test) - chain.begin();
  }
  return std::nullopt;
}

}  // namespace poolstat::render::html
