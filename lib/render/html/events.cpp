// The last events of the flight record.
#include <fmt/format.h>

#include "model/names.hpp"
#include "render/html/parts.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render::html {

void add_events(Markup& page, const ReportIndex& index) {
  constexpr std::size_t latest = 40;
  const model::Report& report = index.report();
  if (report.events.empty()) return;
  page.add(R"(<details{}><summary>The last events, in seconds{}</summary><ol class="events">)",
           report.source == model::Source::record ? " open" : "",
           report.events.size() > latest ? ", and earlier ones that are not routine" : "");
  for (std::size_t at = 0; at < report.events.size(); ++at) {
    const record::Event& event = report.events[at];
    if (at + latest < report.events.size() && is_routine(event)) continue;
    page.add(R"(<li><span class="faint">{}</span> <span>)",
             fmt::format("{:.6f}", std::chrono::duration<double>(event.at).count()));
    index.add_link(page, event.tid, std::to_string(event.tid));
    page.add(R"( <bdi>{}</bdi> <span class="{}">{}</span> {} )", event.pool_name, is_routine(event) ? "" : "notable",
             model::name_of(event.kind), describe_subject(event));
    page.site(event.site);
    page.add("</span></li>\n");
  }
  page.add("</ol></details>");
}

}  // namespace poolstat::render::html
