// The parts that the text views are put together from.
#pragma once

#include <cstddef>
#include <vector>

#include "model/report.hpp"
#include "render/page.hpp"

namespace poolstat::render {

void add_findings(Page& page, const model::Report& report, bool all);
void add_pools(Page& page, const std::vector<record::Pool>& pools, bool all);
void add_holds(Page& page, const std::vector<record::HoldCounter>& counters);

// Threads that have one and the same stack.
using ThreadGroup = std::vector<const model::ReportedThread*>;
std::vector<ThreadGroup> group_threads(const model::Report& report);

enum class StackDetail {
  brief,   // the call that it is in, and the first of the program's own frames
  folded,  // every frame but runs of the standard library's plumbing
  whole,
};
void add_thread_group(Page& page, const model::Report& report, const ThreadGroup& group, StackDetail detail);

}  // namespace poolstat::render
