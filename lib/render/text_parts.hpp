// The parts that the text views are put together from, and the sentences that the HTML view shares with them.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "model/report.hpp"
#include "render/page.hpp"

namespace poolstat::render {

void add_headline(Page& page, const model::Report& report);
void add_finding(Page& page, const model::Report& report, const model::Finding& finding, bool with_chain);
void add_findings(Page& page, const model::Report& report, bool all);
void add_pools(Page& page, const std::vector<record::Pool>& pools, bool all);
void add_holds(Page& page, const std::vector<record::HoldCounter>& counters);

void add_lifecycle(Page& page, const record::Lifecycle& lifecycle);
void add_events(Page& page, std::span<const record::Event> events);

// The coroutine that is suspended, and those that await it in turn, one to a line.
std::vector<std::string> describe_await_stack(const record::SuspendedGroup& group, std::size_t frames_shown = 6);
std::string_view warning_for(model::Context context);
std::string status_in_capitals(model::Status status);
std::string how_it_was_taken(const model::Report& report);  // "Watched for 1.0 s. No thread was stopped."
std::string describe_phase(const record::ShutdownPhase& phase);
std::string describe_shutdown(const record::Lifecycle& lifecycle);  // "draining, 2.0 s of a budget of 25.0 s"

std::string describe_state(const record::Pool& pool);
std::string describe_balance(const record::Ledger& ledger);
std::string describe_outcomes(const record::Pool& pool);  // The counts that are not routine, or nothing.
std::string describe_group(std::string_view what, const record::TaskGroup& group);  // `2 queued: "mail", from a.cpp:5`

std::string describe_thread(const model::ReportedThread& thread);
std::string describe_task(const record::Task& task);
std::string describe_lock(const record::HeldLock& lock);
std::string describe_wait(const model::ReportedThread& thread);
std::string describe_call(const model::Frame& frame);
bool is_std_frame(const model::Frame& frame);
inline constexpr const char* recovered_stack_note = "(the frame pointer was recovered from the stack)";
inline constexpr const char* cut_stack_note = "(the rest could not be unwound)";

std::string describe_subject(const record::Event& event);
bool is_routine(const record::Event& event);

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
