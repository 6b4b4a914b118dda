#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "model/format.hpp"
#include "model/names.hpp"
#include "render/text.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render {
namespace {

using model::Report;
using model::Status;

constexpr std::size_t stacks_shown = 4, events_shown = 8;

// Beside a chain, the only stack worth the space is the root's, and only if it shows how the thread got there.
bool is_worth_showing(const Report& report, const ThreadGroup& group) {
  const model::ReportedThread& thread = *group.front();
  const auto chained =
      std::ranges::find_if(report.findings, [](const model::Finding& finding) { return !finding.chain.empty(); });
  if (chained == report.findings.end()) return !thread.idle;
  return std::ranges::find(group, chained->root_tid, &model::ReportedThread::tid) != group.end() && thread.stack &&
         std::ranges::count_if(report.stacks.at(*thread.stack).frames, &model::Frame::application) > 2;
}

// Returns a sentence about the threads that were left out, or an empty string.
std::string add_chosen_threads(Page& page, const Report& report) {
  std::set<model::Pid> shown;
  std::size_t groups = 0;
  for (const ThreadGroup& group : group_threads(report)) {
    if (!is_worth_showing(report, group) || ++groups > stacks_shown) continue;
    add_thread_group(page, report, group, StackDetail::brief);
    for (const model::ReportedThread* thread : group) shown.insert(thread->tid);
  }
  for (const model::Finding& finding : report.findings) {
    for (const model::Link& link : finding.chain) shown.insert(link.tid);
  }
  std::size_t idle = 0, other = 0;
  for (const model::ReportedThread& thread : report.threads) {
    if (!shown.contains(thread.tid)) ++(thread.idle ? idle : other);
  }
  if (idle + other == 0) return "";
  const std::string idle_text = idle > 0 ? model::format_count(idle, "idle thread") : "";
  const std::string other_text = other > 0 ? model::format_count(other, "other thread") : "";
  return fmt::format("{}{}{} folded (--all shows {}). ", idle_text, idle > 0 && other > 0 ? " and " : "", other_text,
                     idle + other > 1 ? "them" : "it");
}

}  // namespace

void add_headline(Page& page, const Report& report) {
  const bool is_bad = report.status == Status::stuck || report.status == Status::lost_work;
  page.line({{status_in_capitals(report.status), is_bad                        ? Tone::bad
                                                 : report.status == Status::ok ? Tone::good
                                                                               : Tone::doubtful},
             {"  " + report.summary}});
}

std::string status_in_capitals(Status status) {
  std::string name(model::name_of(status));
  std::ranges::transform(name, name.begin(), [](char letter) { return static_cast<char>(std::toupper(letter)); });
  return name;
}

std::string how_it_was_taken(const Report& report) {
  if (report.source != model::Source::live)
    return fmt::format("Read from the {} of process {}.",
                       report.source == model::Source::core ? "core" : "flight record", report.pid);
  const std::string watched =
      report.window > model::Span::zero() ? fmt::format("Watched for {}. ", model::format_duration(report.window)) : "";
  if (report.threads_stopped == 0) return watched + "No thread was stopped.";
  return fmt::format("{}Stopped {}, for at most {}.", watched, model::format_count(report.threads_stopped, "thread"),
                     model::format_duration(report.longest_stop));
}

std::string to_text(const Report& report, const TextOptions& options) {
  Page page(options.colour);
  if (report.view == model::View::stacks && report.status == Status::ok) {
    page.line({{fmt::format("{} ({})", report.process_name, report.pid), Tone::strong}, {"  " + report.summary}});
  } else {
    add_headline(page, report);
  }
  add_findings(page, report, options.all);
  if (report.view == model::View::verdict && report.lifecycle) add_lifecycle(page, *report.lifecycle);
  if (report.view != model::View::stacks) add_pools(page, report.pools, options.all);
  if (options.all) add_holds(page, report.hold_counters);

  std::string footer;
  if (report.view == model::View::stacks || options.all) {
    for (const ThreadGroup& group : group_threads(report))
      add_thread_group(page, report, group, options.all ? StackDetail::whole : StackDetail::folded);
  } else {
    footer = add_chosen_threads(page, report);
  }

  if (!report.events.empty() && (options.all || report.source == model::Source::record)) {
    page.gap();
    page.line("The last events, in seconds:", Tone::strong);
    add_events(
        page,
        std::span(report.events).last(std::min(report.events.size(), options.all ? events_shown * 5 : events_shown)));
  }

  const bool has_footer = report.view != model::View::check;
  if (has_footer || !report.unknowns.empty()) page.gap();
  for (const std::string& unknown : report.unknowns) {
    if (unknown != report.summary) page.line({{"Not known: ", Tone::doubtful}, {unknown}});
  }

  if (has_footer) page.line(footer + how_it_was_taken(report), Tone::faint);
  return page.take();
}

}  // namespace poolstat::render
