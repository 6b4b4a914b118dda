#include "render/html.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/format.hpp"
#include "model/names.hpp"
#include "render/html_assets.hpp"
#include "render/text_parts.hpp"
#include "render/timeline.hpp"

namespace poolstat::render {
namespace {

using model::Report;

// Markup comes only from format strings. Every text value is escaped as it is added.
class Html {
 public:
  template <class... Values>
  void add(std::string_view markup, const Values&... values) {
    text += fmt::format(fmt::runtime(markup), escaped(values)...);
  }
  void paragraph(std::string_view content, std::string_view style = "") {
    if (!content.empty()) add(R"(<p class="{}">{}</p>)", style, content);
  }

  std::string text;

 private:
  template <class Value>
  static auto escaped(const Value& value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      return value;
    } else {
      std::string result;
      for (const char letter : printable(value)) {
        result += std::string_view("<>&\"'").find(letter) == std::string_view::npos
                      ? std::string(1, letter)
                      : fmt::format("&#{};", static_cast<int>(letter));
      }
      return result;
    }
  }
};

void add_chain(Html& html, const model::Finding& finding) {
  html.add(R"(<div class="chain">)");
  for (const model::Link& link : finding.chain) {
    const bool is_root = finding.has_root_at(link) && finding.severity != model::Severity::note;
    html.add(R"(<div class="thread{}"><b>{}</b> <b class="error">{}</b>)", is_root ? " root" : "", link.who,
             is_root ? "root cause" : "");
    html.paragraph(link.doing);
    html.paragraph(model::format_site(link.site), "faint");
    html.paragraph(link.task);
    if (link.suspended) {
      for (const std::string& frame : describe_await_stack(*link.suspended)) html.paragraph(frame, "faint");
    }
    if (!link.certainty) html.paragraph(link.waits_for);
    html.add("</div>");
    if (link.certainty)
      html.add(R"(<div class="edge {0}">{1} <span class="faint">[{0}]</span></div>)", model::name_of(*link.certainty),
               link.waits_for);
  }
  if (!finding.chain.empty() && finding.chain.back().certainty)
    html.add(R"(<div class="faint">back into the cycle</div>)");
  html.add("</div>");
}

void add_findings(Html& html, const Report& report) {
  std::set<model::Pid> drawn;
  for (const model::Finding& finding : report.findings) {
    html.add(R"(<h2><span class="{0}">{0}</span> {1}</h2>)", model::name_of(finding.severity),
             model::name_of(finding.id));
    if (finding.summary != report.summary) html.paragraph(finding.summary);
    if (std::ranges::any_of(finding.chain,
                            [&](const model::Link& link) { return link.suspended || !drawn.contains(link.tid); }))
      add_chain(html, finding);
    for (const model::Link& link : finding.chain) drawn.insert(link.tid);
    for (const model::Context context : finding.contexts) html.paragraph(warning_for(context));
    for (const std::string& detail : finding.details) html.paragraph(detail);
    if (!finding.advice.empty()) html.add("<p><b>Change:</b> {}</p>\n", finding.advice);
    if (!finding.now.empty()) html.add("<p><b>Now:</b> {}</p>\n", finding.now);
  }
}

void add_timeline(Html& html, const Report& report) {
  const Timeline timeline = timeline_of(report.events, report.threads, {});
  record::Time start{-1};
  for (const auto& [tid, lane] : timeline.lanes) {
    for (const Bar& bar : lane.bars) start = std::min(start, bar.from);
    for (const Mark& mark : lane.marks) start = std::min(start, mark.at);
  }
  // A task that has run for a week must not squeeze the shutdown into one pixel.
  if (report.lifecycle && report.lifecycle->began_at < record::Time{})
    start = std::max(start, report.lifecycle->began_at.value_or(start) / 2 * 3 - record::Time{1});
  if (timeline.lanes.empty()) return;
  const auto place = [&](record::Time time) {
    return std::clamp(100 * (1 - static_cast<double>(time.count()) / static_cast<double>(start.count())), 0.0, 100.0);
  };

  html.add(R"(<h2>Timeline</h2><div class="lanes">)");
  for (const auto& [tid, lane] : timeline.lanes) {
    html.add(R"(<div>{}</div><div class="lane">)", lane.name);
    for (const Bar& bar : lane.bars) {
      if (bar.to < start) continue;
      html.add(R"(<div class="bar {0}" style="left:{1:.2f}%;width:{2:.2f}%" title="{3}: {0}, {4}. {5}">{3}</div>)",
               bar.end, place(bar.from), place(bar.to) - place(bar.from), bar.name,
               model::format_duration(bar.to - bar.from), bar.site);
    }
    for (const Mark& mark : lane.marks) {
      if (mark.at >= start)
        html.add(R"(<div class="mark {}" style="left:{:.2f}%" title="{}"></div>)", model::name_of(mark.kind),
                 place(mark.at), mark.text);
    }
    html.add("</div>\n");
  }
  html.add(
      R"(<div></div><div class="axis faint"><span>{} before</span><span><b class="warning">&#9632;</b> still running &nbsp; <b class="error">|</b> stop requested &nbsp; <b class="ok">|</b> stop seen &nbsp; <b>|</b> pool state</span><span>the look</span></div></div>)",
      model::format_duration(-start));
}

void add_lifecycle(Html& html, const record::Lifecycle& lifecycle) {
  html.add("<h2>Shutdown: {}</h2><table>", model::name_of(lifecycle.status));
  for (const record::ShutdownPhase& phase : lifecycle.phases)
    html.add("<tr><td>{}<td>{}\n", phase.name, describe_phase(phase));
  html.add("</table>");
}

void add_ledgers(Html& html, const Report& report) {
  if (report.pools.empty()) return;
  html.add(
      "<h2>Ledger</h2><table class=\"ledger\"><tr><th>pool<th>state<th>submitted<th>= completed<th>+ active<th>+ "
      "queued<th><th>failed<th>interrupted<th>cancelled<th>discarded<th>returned<th>abandoned<th>rejected");
  for (const record::Pool& pool : report.pools) {
    const record::Ledger& ledger = pool.ledger;
    html.add("\n<tr><td><b>{}</b><td>{}", pool.name, model::name_of(pool.state));
    for (const std::uint64_t count : {ledger.submitted, ledger.completed, ledger.active, ledger.queued})
      html.add(R"(<td class="number">{})", count);
    html.add(R"(<td class="{}">{})", ledger.balanced ? "ok" : "error", ledger.balanced ? "balanced" : "NOT BALANCED");
    for (const std::uint64_t count : {ledger.failed, ledger.interrupted, ledger.cancelled, ledger.discarded,
                                      ledger.returned, ledger.abandoned, ledger.rejected})
      html.add(R"(<td class="number">{})", count);
  }
  html.add("</table>");
  for (const record::Pool& pool : report.pools) {
    for (const record::TaskGroup& group : pool.queued)
      html.paragraph(fmt::format("{}: {} queued \"{}\", from {}", pool.name, group.count, group.name,
                                 model::format_site(group.site)));
    for (const record::SuspendedGroup& group : pool.suspended)
      html.paragraph(pool.name + ": " + model::format_suspended(group));
  }
}

void add_stacks(Html& html, const Report& report) {
  html.add(
      R"(<h2>Stacks</h2><input id="search" type="search" aria-label="Search the stacks" placeholder="Search for a function, file, thread or task">)");
  for (const ThreadGroup& group : group_threads(report)) {
    const model::ReportedThread& first = *group.front();
    html.add("\n<details{}><summary><b>{}</b> {}</summary>", first.idle ? "" : " open",
             group.size() > 1 ? fmt::format("{} threads", group.size()) : first.who, first.doing);
    for (const model::ReportedThread* thread : group) {
      const std::string task =
          thread->slot.tasks.empty() ? "" : fmt::format("task \"{}\" ", thread->slot.tasks.back().name);
      html.paragraph((group.size() > 1 ? thread->who + " " : "") + task + thread->waits_for, "faint");
    }
    html.add("<table>");
    for (const model::Frame& frame :
         first.stack ? report.stacks.at(*first.stack).frames : std::vector<model::Frame>()) {
      html.add(R"(<tr class="{}"><td title="{}">{}{}<td title="{}">{})", frame.application ? "" : "faint",
               frame.function, model::format_frame(frame), frame.inlined ? " (inlined)" : "", frame.file,
               model::format_site({frame.file, frame.line}));
    }
    html.add("</table></details>");
  }
}

}  // namespace

std::string to_html(const Report& report) {
  Html html;
  html.add(R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{} {} ({}) - poolstat</title><style>)",
           status_in_capitals(report.status), report.process_name, report.pid);
  html.text += html_style;
  html.add(R"(</style><p class="faint">{} ({}), {}. {}</p><h1><b class="{}">{}</b> {}</h1>)", report.process_name,
           report.pid, report.taken_at, how_it_was_taken(report), model::name_of(report.status),
           status_in_capitals(report.status), report.summary);
  add_findings(html, report);
  add_timeline(html, report);
  if (report.lifecycle && report.lifecycle->began_at) add_lifecycle(html, *report.lifecycle);
  add_ledgers(html, report);
  if (!report.unknowns.empty()) html.add("<h2>Not known</h2>");
  for (const std::string& unknown : report.unknowns) html.paragraph(unknown);
  add_stacks(html, report);
  return html.text.append("<script>").append(html_script).append("</script></html>\n");
}

}  // namespace poolstat::render
