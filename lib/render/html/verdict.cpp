// The verdict, the findings, and what could not be told.
#include <algorithm>
#include <set>

#include "model/names.hpp"
#include "render/html/parts.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render::html {
namespace {

// The script shows the button. Without it, the text can be selected.
void add_copy(Markup& page, std::string_view label, const std::string& text) {
  page.add(R"(<div class="copy"><button type="button" hidden>{}</button> <span role="status"></span>)", label);
  page.add("<details><summary>As text</summary><pre>\n");
  page.lines(text);
  page.add("</pre></details></div>\n");
}

void add_certainties(Markup& page) {
  page.add(R"(<p class="legend">Each arrow is a wait. A solid one is <b>seen</b>: the kernel, the lock itself or the
program's flight record names the other end. A dashed one is <b>inferred</b>: stacks or the program's code suggest it,
and it may be wrong. A thread's name leads to its stack.</p>)");
}

// `drawn` has the threads on the chains of earlier findings.
void add_one_finding(Markup& page, const ReportIndex& index, const model::Finding& finding,
                     const std::set<model::Pid>& drawn, bool explains_arrows) {
  const bool is_chain_new = std::ranges::any_of(
      finding.chain, [&](const model::Link& link) { return link.suspended || !drawn.contains(link.tid); });
  const model::Report& report = index.report();
  const bool is_first = &finding == &report.findings.front();
  page.add(R"(<article class="finding"><h3><span class="{}">{}</span> {}</h3>)", model::name_of(finding.severity),
           model::name_of(finding.severity), model::name_of(finding.id));
  if (finding.summary != report.summary) page.paragraph(finding.summary);
  if (is_chain_new) {
    add_wait_graph(page, index, finding);
  } else if (!finding.chain.empty()) {
    page.add("<details><summary>Its chain, whose threads are all shown above</summary>");
    add_wait_graph(page, index, finding);
    page.add("</details>");
  }
  for (const model::Context context : finding.contexts) page.paragraph(warning_for(context));
  for (const std::string& detail : finding.details) page.paragraph(detail);
  if (!finding.now.empty()) page.add(R"(<p class="action"><b>Now:</b> {}</p>)", finding.now);
  if (!finding.advice.empty()) page.add(R"(<p class="action"><b>Change:</b> {}</p>)", finding.advice);
  if (explains_arrows) add_certainties(page);
  if (!is_first) {  // The verdict's own button copies the first.
    Page text(false);
    add_finding(text, report, finding, true);
    add_copy(page, "Copy this finding", text.take());
  }
  page.add("</article>\n");
}

}  // namespace

void add_verdict(Markup& page, const model::Report& report) {
  page.add(R"(<header><h1><b class="status {}">{}</b> )", model::name_of(report.status),
           status_in_capitals(report.status));
  page.sentence(report.summary);
  page.add("</h1>");
  page.add(R"(<p class="faint"><bdi>{}</bdi> ({}){}. {}</p>)", report.process_name, report.pid,
           report.taken_at.empty() ? "" : ", " + report.taken_at, how_it_was_taken(report));
  Page text(false);
  add_headline(text, report);
  if (!report.findings.empty()) {
    text.gap();
    add_finding(text, report, report.findings.front(), true);
  }
  add_copy(page, "Copy the verdict", text.take());
  page.add("</header>\n");
}

void add_findings(Markup& page, const ReportIndex& index) {
  std::set<model::Pid> drawn;
  const auto& findings = index.report().findings;
  const auto first_with_arrows = std::ranges::find_if(findings, [](const model::Finding& finding) {
    return !finding.chain.empty() && finding.chain.front().certainty;
  });
  for (const model::Finding& finding : findings) {
    add_one_finding(page, index, finding, drawn,
                    first_with_arrows != findings.end() && &finding == &*first_with_arrows);
    for (const model::Link& link : finding.chain) drawn.insert(link.tid);
  }
}

void add_unknowns(Markup& page, const ReportIndex& index) {
  for (const std::string& unknown : index.report().unknowns) page.paragraph(unknown);
}

}  // namespace poolstat::render::html
