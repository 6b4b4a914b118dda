// The parts that the page is put together from. A section that would have nothing to say adds nothing.
#pragma once

#include "render/html/markup.hpp"
#include "render/html/report_index.hpp"

namespace poolstat::render::html {

// The sections, without their headings.
void add_work_at_risk(Markup& page, const ReportIndex& index);
void add_findings(Markup& page, const ReportIndex& index);
void add_unknowns(Markup& page, const ReportIndex& index);
void add_timeline(Markup& page, const ReportIndex& index);
void add_ledgers(Markup& page, const ReportIndex& index);
void add_processes(Markup& page, const ReportIndex& index);
void add_threads(Markup& page, const ReportIndex& index);
void add_events(Markup& page, const ReportIndex& index);

void add_verdict(Markup& page, const model::Report& report);
void add_wait_graph(Markup& page, const ReportIndex& index, const model::Finding& finding);
void add_program_state(Markup& page, const ReportIndex& index, const model::ProgramState& state, bool is_root);
void add_await_stack(Markup& page, const record::SuspendedGroup& group);
void add_stack(Markup& page, const model::Stack& stack);

// For a thread of which ReportIndex::may_have_changed_task() is true.
inline constexpr const char* two_moments_note =
    "The task and the stack were read at different moments. The thread may have run in between, so the stack may be of "
    "another task.";

}  // namespace poolstat::render::html
