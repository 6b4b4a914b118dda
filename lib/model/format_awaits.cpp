// The part of format.hpp that is about suspended tasks.
#include <algorithm>

#include "model/format.hpp"

namespace poolstat::model {
namespace {

using record::AwaitKind;

std::string awaited_by_name(const record::SuspendedGroup& group, const std::string& noun) {
  if (!group.awaited_name.empty()) return '"' + group.awaited_name + '"';
  const std::string site = format_site(group.awaited_site);
  return site.empty() ? "a " + noun : "a " + noun + " from " + site;
}

}  // namespace

std::string format_await(const record::SuspendedGroup& group) {
  switch (group.awaits) {
    case AwaitKind::task:
      return (group.awaited_name.empty() ? "awaits " : "awaits task ") + awaited_by_name(group, "task");
    case AwaitKind::promise: return "awaits " + awaited_by_name(group, "promise");
    case AwaitKind::join: return "awaits a combination of futures";
    case AwaitKind::sleep:
      if (!group.wakes_at || *group.wakes_at <= Span::zero()) return "is due to wake";
      return (group.count > 1 ? "sleeps for at most " : "sleeps for ") + format_duration(*group.wakes_at) + " more";
    case AwaitKind::turn: return "waits for its turn in a serial queue";
    case AwaitKind::other_pool: return "has moved to another pool with resume_on";
    case AwaitKind::foreign: return "awaits another library's operation";
    case AwaitKind::outside_work: return "is an operation or a work guard outside the pool";
  }
  return "";
}

std::string format_suspended(const record::SuspendedGroup& group) {
  const bool is_suspended = group.awaits != AwaitKind::turn && group.awaits != AwaitKind::outside_work;
  const char* state = is_suspended                      ? " suspended: "
                      : group.awaits == AwaitKind::turn ? " in a serial queue: "
                                                        : " outstanding: ";
  const bool has_name = group.name != format_site(group.site);
  std::string text = std::to_string(group.count) + state + (has_name ? '"' + group.name + '"' : "from " + group.name);
  if (const std::string site = format_site(place_of(group)); !site.empty() && site != group.name)
    text += (group.stack.empty() ? ", from " : " at ") + site;
  text += (group.count > 1 ? ", the oldest for " : ", for ") + format_duration(std::max(-group.since, Span::zero()));
  return is_suspended ? text + ", " + format_await(group) : text;
}

const record::Site& place_of(const record::SuspendedGroup& group) {
  return group.stack.empty() ? group.site : group.stack.front().site;
}

}  // namespace poolstat::model
