#include "render/html.hpp"

#include <array>

#include "html_assets.hpp"
#include "render/html/parts.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render {
namespace {

struct Section {
  std::string_view id, heading;
  void (*add)(html::Markup&, const html::ReportIndex&);
};

// In the order in which someone on call needs them.
constexpr std::array<Section, 8> sections{{{"work", "Work at risk", html::add_work_at_risk},
                                           {"findings", "Findings", html::add_findings},
                                           {"unknowns", "Not known", html::add_unknowns},
                                           {"timeline", "Timeline", html::add_timeline},
                                           {"ledger", "Ledger", html::add_ledgers},
                                           {"processes", "Processes and connections", html::add_processes},
                                           {"events", "Events", html::add_events},
                                           {"threads", "Threads", html::add_threads}}};

}  // namespace

std::string to_html(const model::Report& report) {
  const html::ReportIndex index(report);
  html::Markup contents, body;
  for (const Section& section : sections) {
    html::Markup part;
    section.add(part, index);
    if (part.empty()) continue;
    contents.add(R"(<a href="#{}">{}</a> )", section.id, section.heading);
    body.add("<section id=\"{}\"><h2>{}</h2>\n", section.id, section.heading);
    body.append(part);
    body.add("</section>\n");
  }

  html::Markup page;
  page.add(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{} {} ({}) - poolstat</title>
)",
           status_in_capitals(report.status), report.process_name, report.pid);
  page.add(html::style_element);
  page.add("</head><body>\n");
  html::add_verdict(page, report);
  page.add(R"(<nav aria-label="Sections">)");
  page.append(contents);
  page.add("</nav>\n<main>\n");
  page.append(body);
  page.add("</main>\n");
  page.add(html::script_element);
  page.add("</body></html>\n");
  return page.take();
}

}  // namespace poolstat::render
