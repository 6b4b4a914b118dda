// The timeline: a lane for the budget, and for each phase, pool, worker and kind of suspended task. What a lane draws
// is also written below it, so that nothing depends on a mouse or on colour.
#include <algorithm>
#include <cmath>

#include "model/format.hpp"
#include "model/names.hpp"
#include "render/html/parts.hpp"
#include "render/html/shutdown_start.hpp"
#include "render/html/thread_lanes.hpp"
#include "render/html/time_axis.hpp"
#include "render/text_parts.hpp"
#include "render/timeline.hpp"

namespace poolstat::render::html {
namespace {

using record::EventKind;

TimeAxis axis_for(const model::Report& report, const Timeline& timeline) {
  constexpr Moment shortest = 0.005;
  if (const auto began = start_of_shutdown(report)) {
    // Neither a task that has run for a week nor a budget of an hour may squeeze the shutdown into one pixel.
    const Moment origin = std::min(*began, 0.0), elapsed = std::max(-origin, shortest);
    const Moment budget_end = shutdown_of(report) != nullptr ? origin + moment_of(report.lifecycle->budget) : 0;
    const Moment end = budget_end <= 2 * elapsed ? std::max(budget_end, 0.0) : 0;
    const Moment margin = (end + elapsed) / 8;
    return {-elapsed - 2 * margin, end + margin, origin};
  }
  Moment from = -shortest;
  for (const auto& [tid, lane] : timeline.lanes) {
    for (const Bar& bar : lane.bars) from = std::min(from, moment_of(bar.from));
    for (const Mark& mark : lane.marks) from = std::min(from, moment_of(mark.at));
  }
  for (const record::Pool& pool : report.pools) {
    for (const record::SuspendedGroup& group : pool.suspended) from = std::min(from, moment_of(group.since));
  }
  return {from * 1.02, -from / 12, 0};
}

class Lanes {
 public:
  Lanes(Markup& page, const ReportIndex& index)
      : page_(page),
        index_(index),
        report_(index.report()),
        timeline_(thread_lanes_of(report_)),
        axis_(axis_for(report_, timeline_)) {}

  void draw() {
    const auto has_suspended = [](const record::Pool& pool) { return !pool.suspended.empty(); };
    if (timeline_.lanes.empty() && !start_of_shutdown(report_) && std::ranges::none_of(report_.pools, has_suspended))
      return;
    add_introduction();
    page_.add(R"(<div class="lanes" style="{}">)", axis_.guides());
    axis_.add_ticks(page_, report_);
    page_.add("<ul>");
    if (const record::Lifecycle* lifecycle = shutdown_of(report_)) {
      add_budget(*lifecycle);
      for (const record::ShutdownPhase& phase : lifecycle->phases) add_phase(phase);
    }
    for (const record::Pool& pool : report_.pools) add_pool_lanes(pool);
    add_thread_lanes();
    page_.add(R"(</div><p class="legend keys"><span><i class="key bar running"></i> still running</span>
<span><i class="key bar"></i> ended</span> <span><i class="key bar failed"></i> failed or overran</span>
<span><i class="key limit"></i> time allowed</span> <span><i class="key mark stop-requested"></i> stop requested</span>
<span><i class="key mark stop-seen"></i> stop seen by the task</span> <span><i class="key mark"></i> another event</span>
<span><i class="key look"></i> the moment of the report, from which "ago" counts</span></p>)");
  }

 private:
  void add_introduction() {
    const auto began = start_of_shutdown(report_);
    if (!began)
      return page_.paragraph(
          "No shutdown has begun. The axis counts from the moment of the report, and times of day are in UTC.");
    const record::Lifecycle* lifecycle = shutdown_of(report_);
    const std::string clock = time_of_day(report_, *began);
    page_.add("<p>{} {}{} ago. ",
              lifecycle != nullptr ? "The shutdown began"
                                   : "Pool \"" + first_closing_pool(report_)->name + "\" began to shut down",
              clock.empty() ? "" : "at about " + clock + " UTC, ", format_length(-*began));
    page_.add("The axis counts from then.{}</p>",
              report_.lifecycle ? "" : " No Lifecycle was found, so there is no budget to show.");
  }

  void begin_lane(std::string_view kind, std::string_view name, model::Pid tid = 0) {
    page_.add(R"(<li class="lane"><p class="name"><span class="faint">{}</span> )", kind);
    index_.add_link(page_, tid, name);
    page_.add(R"(</p><div class="track" aria-hidden="true">)");
  }

  void end_lane(std::string_view caption, std::string_view style = "") {
    page_.add("</div><p class=\"caption {}\">{}</p></li>\n", style, caption);
  }

  void add_bar(Moment from, Moment to, std::string_view name, std::string_view end) {
    constexpr double room_for_a_name = 20;  // In percent.
    if (to < axis_.from()) return;
    page_.add(R"(<div class="bar {}" style="{}" title="{}: {}, {}">{}</div>)", end, axis_.place(from, to), name, end,
              format_length(to - from), axis_.share(from, to) >= room_for_a_name ? name : "");
  }

  void add_limit(Moment from, Moment to) {
    page_.add(R"(<div class="limit{}" style="{}"></div>)", to > axis_.to() ? " beyond" : "", axis_.place(from, to));
  }

  void add_budget(const record::Lifecycle& lifecycle) {
    const Moment began = moment_of(*lifecycle.began_at), end = began + moment_of(lifecycle.budget);
    begin_lane("", "shutdown");
    add_limit(began, end);
    add_bar(began, 0, "shutdown", end < 0 ? "overran" : "running");
    end_lane(describe_shutdown(lifecycle) +
                 (end < 0 ? ", which ran out " + format_length(-end) + " ago." : "; " + format_length(end) + " left."),
             end < 0 ? "error" : "");
  }

  void add_phase(const record::ShutdownPhase& phase) {
    using enum record::PhaseOutcome;
    begin_lane("phase", phase.name);
    std::string caption = describe_phase(phase);
    if (phase.started_at) {
      const Moment from = moment_of(*phase.started_at);
      if (phase.deadline) {
        add_limit(from, moment_of(*phase.deadline));
        // The deadline is set just before the phase starts, which would turn 200 ms into 199 ms.
        const Moment limit = std::ceil((moment_of(*phase.deadline) - from) * 1000) / 1000;
        caption += (caption.ends_with('.') ? " Its limit: " : ". Its limit: ") + format_length(limit) + ".";
      }
      add_bar(from, moment_of(phase.ended_at.value_or(record::Time{})), phase.name,
              phase.outcome == under_way ? "running" : model::name_of(phase.outcome));
    }
    end_lane(caption, phase.outcome == failed || phase.outcome == overran ? "error" : "");
  }

  void add_pool_lanes(const record::Pool& pool) {
    if (const auto closed = closed_at(pool)) {
      begin_lane("pool", pool.name);
      std::string caption = "Closed to new tasks " + ago(*closed) + ". ";
      if (!pool.stop_at && pool.drain_deadline > record::Time{}) {
        add_limit(moment_of(*closed), moment_of(*pool.drain_deadline));
        caption += "Its drain has " + model::format_duration(*pool.drain_deadline) + " left. ";
      }
      if (pool.state != record::PoolState::terminated) add_bar(moment_of(*closed), 0, describe_state(pool), "running");
      add_mark({*closed, EventKind::state_changed, "closed to new tasks"});
      if (pool.stop_at) {
        add_mark({*pool.stop_at, EventKind::stop_requested, "its tasks were asked to stop"});
        caption += "Its tasks were asked to stop " + ago(*pool.stop_at) + ". ";
      }
      end_lane(caption + "It is in state " + describe_state(pool) + ".");
    }
    for (const record::SuspendedGroup& group :
         std::span(pool.suspended).first(std::min(pool.suspended.size(), lanes_shown))) {
      begin_lane("on no thread:", group.name);
      add_bar(moment_of(group.since), 0, group.name, "suspended");
      end_lane(model::format_suspended(group));
    }
  }

  void add_mark(const Mark& mark) {
    if (!axis_.shows(moment_of(mark.at))) return;
    page_.add(R"(<div class="mark {}" style="{}" title="{}"></div>)", model::name_of(mark.kind),
              axis_.place(moment_of(mark.at)), mark.text);
  }

  void add_thread_lane(model::Pid tid, const Lane& lane) {
    begin_lane("", lane.name, tid);
    for (const Bar& bar : lane.bars) add_bar(moment_of(bar.from), moment_of(bar.to), bar.name, bar.end);
    for (const Mark& mark : lane.marks) add_mark(mark);
    const model::ReportedThread* thread = index_.thread(tid);
    const bool is_idle = thread != nullptr && thread->idle && thread->slot.tasks.empty();
    // A report that is in doubt may lack a thread for other reasons.
    const bool has_ended = thread == nullptr && !report_.threads.empty() && report_.unknowns.empty();
    const std::string state = is_idle ? "Idle. " : has_ended ? "This thread has ended. " : "";
    end_lane(state + describe_lane(lane));
  }

  // The report has its most telling threads first, and those that have ended follow.
  void add_thread_lanes() {
    std::vector<model::Pid> tids;
    for (const model::ReportedThread& thread : report_.threads) {
      if (timeline_.lanes.contains(thread.tid) && index_.thread(thread.tid) == &thread) tids.push_back(thread.tid);
    }
    for (const auto& [tid, lane] : timeline_.lanes) {
      if (index_.thread(tid) == nullptr) tids.push_back(tid);
    }
    for (std::size_t at = 0; at < tids.size(); ++at) {
      if (at == lanes_shown)
        page_.add("</ul><details><summary>{}</summary><ul>", model::format_count(tids.size() - at, "more thread"));
      add_thread_lane(tids[at], timeline_.lanes.at(tids[at]));
    }
    page_.add("</ul>");
    if (tids.size() > lanes_shown) page_.add("</details>");
  }

  static constexpr std::size_t lanes_shown = 12;

  Markup& page_;
  const ReportIndex& index_;
  const model::Report& report_;
  Timeline timeline_;
  TimeAxis axis_;
};

}  // namespace

void add_timeline(Markup& page, const ReportIndex& index) { Lanes(page, index).draw(); }

}  // namespace poolstat::render::html
