#include "render/html/thread_lanes.hpp"

#include <algorithm>

#include "model/names.hpp"
#include "render/html/time_axis.hpp"

namespace poolstat::render::html {
namespace {

using record::EventKind;

// A saved report does not say whose worker a thread is, but a worker is named after its pool: "orders-4".
bool is_worker(const model::Report& report, const model::ReportedThread& thread) {
  constexpr std::size_t longest_name = 15;
  if (thread.slot.worker_of != 0) return true;
  const std::size_t dash = thread.name.find_last_not_of("0123456789");
  if (dash == std::string::npos || dash + 1 == thread.name.size() || thread.name[dash] != '-') return false;
  const std::string_view stem = std::string_view(thread.name).substr(0, dash);
  return std::ranges::any_of(report.pools, [&](const record::Pool& pool) {
    return pool.name == stem || (thread.name.size() == longest_name && pool.name.starts_with(stem));
  });
}

// A running task knows of its stop request even if the event has been overwritten.
void add_stops_of(const record::Task& task, Lane& lane) {
  for (const auto& [at, kind] : {std::pair(task.stop_requested_at, EventKind::stop_requested),
                                 std::pair(task.stop_seen_at, EventKind::stop_seen)}) {
    const auto is_it = [&, wanted = kind](const Mark& mark) {
      return mark.kind == wanted && mark.at >= task.started_at;
    };
    if (at && std::ranges::none_of(lane.marks, is_it))
      lane.marks.push_back({*at, kind, std::string(model::name_of(kind)) + ": " + task.name});
  }
}

std::string length_of(const Bar& bar) { return format_length(moment_of(bar.to) - moment_of(bar.from)); }

std::string describe_last_run(const Bar& bar) {
  if (bar.end == "running") return "Running \"" + bar.name + "\" for " + length_of(bar) + ". ";
  return "Last ran \"" + bar.name + "\" for " + length_of(bar) + ": " + bar.end + " " + ago(bar.to) + ". ";
}

std::string describe_earlier_runs(const std::vector<Bar>& bars) {
  constexpr std::size_t names_shown = 3;
  std::string text;
  std::map<std::string_view, std::size_t> earlier;
  for (const Bar& bar : std::span(bars).first(bars.size() - 1)) ++earlier[bar.name];
  std::size_t count = 0;
  for (const auto& [name, runs] : earlier) {
    if (++count > names_shown) break;
    text += (count == 1 ? "Earlier in the recorded history: " : ", ") + std::to_string(runs) + " x \"" +
            std::string(name) + '"';
  }
  return text + (count > names_shown ? " and others. " : count > 0 ? ". " : "");
}

// The last mark of each kind.
std::string describe_marks(const std::vector<Mark>& marks) {
  std::map<EventKind, const Mark*> latest;
  for (const Mark& mark : marks) latest[mark.kind] = &mark;
  std::string text;
  for (const auto& [kind, mark] : latest) {
    text += kind == EventKind::stop_requested ? "Stop requested " + ago(mark->at)
            : kind == EventKind::stop_seen    ? "Stop seen " + ago(mark->at)
                                              : "Event " + mark->text + ", " + ago(mark->at);
    text += ". ";
  }
  return text;
}

}  // namespace

Timeline thread_lanes_of(const model::Report& report) {
  Timeline timeline = timeline_of(report.events, report.threads, {});
  timeline.lanes.erase(Timeline::shutdown_lane);  // The Lifecycle and the pools know more than their events do.
  for (const model::ReportedThread& thread : report.threads) {
    if (is_worker(report, thread)) timeline.lanes[thread.tid].name = thread.who;
    for (const record::Task& task : thread.slot.tasks) add_stops_of(task, timeline.lanes[thread.tid]);
  }
  return timeline;
}

std::string describe_lane(const Lane& lane) {
  if (lane.bars.empty())
    return lane.marks.empty() ? "None of its tasks is in the recorded history." : describe_marks(lane.marks);
  return describe_last_run(lane.bars.back()) + describe_marks(lane.marks) + describe_earlier_runs(lane.bars);
}

}  // namespace poolstat::render::html
