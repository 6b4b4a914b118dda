// Events put together into what each thread did when, for the HTML view and the trace.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "model/report.hpp"

namespace poolstat::render {

struct Bar {
  record::Time from{}, to{};
  std::string name, site;
  std::string end;  // its outcome, "suspended" or "running"
};

struct Mark {
  record::Time at{};
  record::EventKind kind = record::EventKind::stop_requested;
  std::string text;
};

struct Lane {
  std::string name;
  std::vector<Bar> bars;
  std::vector<Mark> marks;
};

// The time from a coroutine's leaving its thread to its next start.
struct Suspension {
  record::TaskId task = 0;
  Bar bar;  // its end is "resumed" or "suspended"
};

struct Timeline {
  static constexpr model::Pid shutdown_lane = 0;  // phases and pool states
  std::map<model::Pid, Lane> lanes;
  std::vector<Suspension> suspensions;
};

// A bar that has not ended lasts until `now`. `threads` supplies running tasks whose start events have been
// overwritten.
Timeline timeline_of(std::span<const record::Event> events, std::span<const model::ReportedThread> threads,
                     record::Time now);

}  // namespace poolstat::render
