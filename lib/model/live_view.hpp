// What `poolstat top` knows: the last few readings of a process's record.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "model/report.hpp"

namespace poolstat::model {

struct LiveReading {
  Span at{};                  // since the watching began
  record::Contents contents;  // its times count from this reading
};

struct LiveView {
  std::string process_name;
  bool ended = false;
  std::deque<LiveReading> readings;  // oldest first, and never empty once it is shown
  std::map<Pid, std::string> thread_names;
  std::vector<Finding> findings;
};

}  // namespace poolstat::model
