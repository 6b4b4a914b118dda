#include "render/timeline.hpp"

#include <fmt/format.h>

#include "model/format.hpp"
#include "model/names.hpp"

namespace poolstat::render {

namespace {

class TimelineBuilder {
 public:
  explicit TimelineBuilder(record::Time now) : now_(now) {}

  void add(const record::Event& event) {
    using enum record::EventKind;
    switch (event.kind) {
      case started: begin_run(event); break;
      case suspended:
        end_run(event, "suspended");
        suspensions_[event.task] = timeline_.suspensions.size();
        timeline_.suspensions.push_back({event.task, bar_from(event, "suspended")});
        break;
      case finished:
        if (event.outcome) end_run(event, model::name_of(*event.outcome));
        break;
      // A stop request is made on one thread but concerns another, so mark the lane of the task's thread.
      case stop_requested:
      case stop_seen: {
        const auto task = last_lanes_.find(event.task);
        mark(task != last_lanes_.end() ? task->second : event.tid, event);
        break;
      }
      case phase_started:
        phases_[event.name] = lane_of(Timeline::shutdown_lane).bars.size();
        lane_of(Timeline::shutdown_lane).bars.push_back({event.at, now_, event.name, "", "running"});
        break;
      case phase_ended:
        if (const auto phase = phases_.extract(event.name))
          end(lane_of(Timeline::shutdown_lane).bars[phase.mapped()], event.at, "ended");
        break;
      case state_changed:
        if (event.state > record::PoolState::running)
          lane_of(Timeline::shutdown_lane)
              .marks.push_back(
                  {event.at, event.kind, fmt::format("{}: {}", event.pool_name, model::name_of(*event.state))});
        break;
      case history_cut:
      case submitted:
      case stop_answered: break;
      default: mark(event.tid, event); break;
    }
  }

  void add_running_task(model::Pid tid, const record::Task& task) {
    if (const auto ended = last_ends_.find(task.id); ended != last_ends_.end() && ended->second > task.started_at)
      return;
    if (!runs_.try_emplace({tid, task.id}, lane_of(tid).bars.size()).second) return;
    lane_of(tid).bars.push_back({task.started_at, now_, task.name, model::format_site(task.site), "running"});
  }

  void locate(record::TaskId task, model::Pid tid) { last_lanes_[task] = tid; }

  void add_cut(const record::Event& event) {
    lane_of(event.tid).marks.push_back({event.at, event.kind, "history is cut here: " + event.detail});
  }

  Timeline take() && { return std::move(timeline_); }

 private:
  static void end(Bar& bar, record::Time at, std::string_view how) {
    bar.to = std::max(bar.from, at);
    bar.end = how;
  }

  [[nodiscard]] Bar bar_from(const record::Event& event, const char* state) const {
    return {event.at, now_, event.name, model::format_site(event.site), state};
  }

  Lane& lane_of(model::Pid tid, const std::string& pool = "") {
    Lane& lane = timeline_.lanes[tid];
    if (lane.name.empty())
      lane.name =
          tid == Timeline::shutdown_lane ? "shutdown" : fmt::format("{} ({})", pool.empty() ? "thread" : pool, tid);
    return lane;
  }

  void mark(model::Pid tid, const record::Event& event) {
    lane_of(tid).marks.push_back(
        {event.at, event.kind,
         fmt::format("{}: {}", model::name_of(event.kind), event.name.empty() ? event.pool_name : event.name)});
  }

  // A coroutine has one run for each time that it is resumed, and they may be on different threads.
  void begin_run(const record::Event& event) {
    if (const auto suspension = suspensions_.extract(event.task))
      end(timeline_.suspensions[suspension.mapped()].bar, event.at, "resumed");
    std::vector<Bar>& bars = lane_of(event.tid, event.pool_name).bars;
    if (runs_.try_emplace({event.tid, event.task}, bars.size()).second) bars.push_back(bar_from(event, "running"));
    locate(event.task, event.tid);
  }

  void end_run(const record::Event& event, std::string_view how) {
    last_ends_[event.task] = event.at;
    auto run = runs_.extract({event.tid, event.task});
    if (const auto lane = last_lanes_.find(event.task); !run && lane != last_lanes_.end())
      run = runs_.extract({lane->second, event.task});
    if (run) end(lane_of(run.key().first).bars[run.mapped()], event.at, how);
  }

  record::Time now_;
  Timeline timeline_;
  std::map<std::pair<model::Pid, record::TaskId>, std::size_t> runs_;  // the bar of each run that has not ended
  std::map<record::TaskId, model::Pid> last_lanes_;
  std::map<record::TaskId, record::Time> last_ends_;
  std::map<record::TaskId, std::size_t> suspensions_;  // those that have not ended
  std::map<std::string, std::size_t> phases_;
};

}  // namespace

Timeline timeline_of(std::span<const record::Event> events, std::span<const model::ReportedThread> threads,
                     record::Time now) {
  TimelineBuilder builder(now);
  for (const model::ReportedThread& thread : threads) {
    for (const record::Task& task : thread.slot.tasks) builder.locate(task.id, thread.tid);
  }
  for (const record::Event& event : events) builder.add(event);
  for (const model::ReportedThread& thread : threads) {
    for (const record::Task& task : thread.slot.tasks) builder.add_running_task(thread.tid, task);
  }
  // Cuts come last, so that each lane has been named after its pool by then.
  for (const record::Event& event : events) {
    if (event.kind == record::EventKind::history_cut) builder.add_cut(event);
  }
  Timeline timeline = std::move(builder).take();
  for (const model::ReportedThread& thread : threads) {
    if (timeline.lanes.contains(thread.tid)) timeline.lanes[thread.tid].name = thread.who;
  }
  return timeline;
}

}  // namespace poolstat::render
