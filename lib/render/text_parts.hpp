// The parts that the text views are put together from.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "model/report.hpp"
#include "render/page.hpp"

namespace poolstat::render {

void add_findings(Page& page, const model::Report& report, bool all);
void add_pools(Page& page, const std::vector<record::Pool>& pools, bool all);
void add_holds(Page& page, const std::vector<record::HoldCounter>& counters);

void add_lifecycle(Page& page, const record::Lifecycle& lifecycle);
void add_events(Page& page, std::span<const record::Event> events);

// The coroutine that is suspended, and those that await it in turn, one to a line.
std::vector<std::string> describe_await_stack(const record::SuspendedGroup& group);
std::string_view warning_for(model::Context context);
std::string status_in_capitals(model::Status status);
std::string how_it_was_taken(const model::Report& report);  // "Watched for 1.0 s. No thread was stopped."
std::string describe_phase(const record::ShutdownPhase& phase);

// Threads that have one and the same stack.
using ThreadGroup = std::vector<const model::ReportedThread*>;
std::vector<ThreadGroup> group_threads(const model::Report& report);

enum class StackDetail {
  brief,   // the call that the thread is in, and the first of the program's own frames
  folded,  // every frame, except that runs of std:: frames are folded
  whole,
};
void add_thread_group(Page& page, const model::Report& report, const ThreadGroup& group, StackDetail detail);

}  // namespace poolstat::render
