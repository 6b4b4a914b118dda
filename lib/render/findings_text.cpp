#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/format.hpp"
#include "model/names.hpp"
#include "render/text.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render {
namespace {

using model::Finding;

constexpr std::size_t findings_shown = 6;

Tone tone_of(model::Severity severity) {
  if (severity == model::Severity::error) return Tone::bad;
  return severity == model::Severity::warning ? Tone::doubtful : Tone::strong;
}

void add_chain(Page& page, const Finding& finding) {
  std::size_t width = 0;
  for (const model::Link& link : finding.chain) width = std::max(width, printable(link.who).size());
  for (const model::Link& link : finding.chain) {
    const std::string indent(2 + width + 2, ' ');
    const bool is_root = finding.has_root_at(link) && finding.severity != model::Severity::note;
    const std::string site = model::format_site(link.site);
    page.line({{"  "},
               {link.who, Tone::strong},
               {std::string(width - printable(link.who).size() + 2, ' ')},
               {link.doing},
               {site.empty() ? "" : "  " + site, Tone::faint},
               {is_root ? "  <- root cause" : "", tone_of(finding.severity)}});
    if (!link.task.empty()) page.line(indent + link.task);
    if (link.suspended) {
      for (const std::string& frame : describe_await_stack(*link.suspended)) page.line(indent + frame, Tone::faint);
    }
    if (link.waits_for.empty() && !link.certainty) continue;
    const bool closes_cycle = link.certainty && &link == &finding.chain.back();
    page.line({{"   └ " + (link.waits_for.empty() ? "waits" : link.waits_for)},
               {closes_cycle ? ", which closes the cycle" : ""},
               {link.certainty ? fmt::format("  [{}]", model::name_of(*link.certainty)) : "",
                link.certainty == model::Certainty::inferred ? Tone::doubtful : Tone::faint}});
    if (link.certainty == model::Certainty::inferred && !link.evidence.empty())
      page.line("     The next thread is named because " + link.evidence + ".", Tone::faint);
  }
}

}  // namespace

std::vector<std::string> describe_await_stack(const record::SuspendedGroup& group, std::size_t frames_shown) {
  std::vector<std::string> lines;
  for (const record::AwaitSite& frame : std::span(group.stack).first(std::min(group.stack.size(), frames_shown))) {
    const std::string function = model::fold_function(frame.function);
    lines.push_back(lines.empty() ? "in " + function
                                  : fmt::format("awaited by {} ({})", function, model::format_site(frame.site)));
    if (lines.size() == 1 && group.frames_left_out > 0)
      lines.push_back("awaited by " + model::format_count(group.frames_left_out, "unrecorded coroutine"));
  }
  if (group.stack.size() > frames_shown)
    lines.push_back("awaited by " + model::format_count(group.stack.size() - frames_shown, "more coroutine"));
  return lines;
}

std::string_view warning_for(model::Context context) {
  switch (context) {
    case model::Context::exit_handlers:
      return "This is in an exit handler or a static destructor, while other threads still run.";
    case model::Context::signal_handler:
      return "This is in a signal handler, which may have interrupted the very code that it waits for.";
    case model::Context::dlclose: return "This is in dlclose, which holds the dynamic loader's lock.";
    case model::Context::forked_child:
      return "This is in a forked child, which has none of its parent's other threads.";
    case model::Context::main_thread_ended:
      return "The main thread has ended, so the process lasts until every other thread does.";
  }
  return "";
}

void add_finding(Page& page, const model::Report& report, const Finding& finding, bool with_chain) {
  const bool is_headline = finding.summary == report.summary;
  page.line(
      {{fmt::format("{} {}", model::name_of(finding.severity), model::name_of(finding.id)), tone_of(finding.severity)},
       {is_headline ? "" : "  " + finding.summary}});
  if (with_chain) {
    add_chain(page, finding);
    if (!finding.chain.empty()) page.gap();
    for (const model::Context context : finding.contexts) page.line("  " + std::string(warning_for(context)));
  }
  for (const std::string& detail : finding.details) page.line("  " + detail);
  if (!finding.advice.empty()) page.line({{"  Change: ", Tone::strong}, {finding.advice}});
  if (!finding.now.empty()) page.line({{"  Now: ", Tone::strong}, {finding.now}});
}

void add_findings(Page& page, const model::Report& report, bool all) {
  std::set<model::Pid> shown_threads;
  std::size_t count = 0;
  for (const Finding& finding : report.findings) {
    page.gap();
    if (!all && ++count > findings_shown) {
      page.line(fmt::format("{} (--all shows them).",
                            model::format_count(report.findings.size() - findings_shown, "more finding")));
      return;
    }
    const bool has_news = std::ranges::any_of(
        finding.chain, [&](const model::Link& link) { return link.suspended || !shown_threads.contains(link.tid); });
    add_finding(page, report, finding, has_news || all);
    for (const model::Link& link : finding.chain) shown_threads.insert(link.tid);
  }
}

std::string to_text(const model::Tally& tally, const TextOptions& options) {
  Page page(options.colour);
  page.line(fmt::format("{}, {}.", model::format_count(tally.reports, "report"),
                        model::format_count(tally.causes.size(), "cause")),
            Tone::strong);
  if (tally.unknown > 0) page.line(fmt::format("{} reached no verdict.", model::format_count(tally.unknown, "report")));
  for (const auto& [finding, files] : tally.causes) {
    page.gap();
    page.line(
        {{fmt::format("{:>5} x {} {}", files.size(), model::name_of(finding.severity), model::name_of(finding.id)),
          tone_of(finding.severity)},
         {"  " + finding.fingerprint, Tone::faint}});
    page.line("        " + finding.summary);
    for (const std::string& file : std::span(files).first(options.all ? files.size() : 1))
      page.line("        " + file, Tone::faint);
  }
  return page.take();
}

}  // namespace poolstat::render
