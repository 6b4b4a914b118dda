#include <fmt/format.h>

#include "model/format.hpp"
#include "model/names.hpp"
#include "render/json_format.hpp"
#include "render/text.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render {

std::string describe_subject(const record::Event& event) {
  std::string text;
  const auto add = [&](std::string_view part) {
    if (!part.empty()) text.append(text.empty() ? "" : "  ").append(part);
  };
  if (event.state) add(model::name_of(*event.state));
  add(event.name);
  if (event.task != 0) add(fmt::format("#{}", event.task));
  if (event.outcome) add(model::name_of(*event.outcome));
  if (event.waited) add("waited " + model::format_duration(*event.waited));
  add(event.detail);
  return text;
}

bool is_routine(const record::Event& event) {
  return event.kind == record::EventKind::submitted || event.kind == record::EventKind::started ||
         event.kind == record::EventKind::suspended || event.outcome == record::Outcome::succeeded;
}

// The columns have fixed widths, so that a history that is followed lines up from one batch to the next.
void add_events(Page& page, std::span<const record::Event> events) {
  for (const record::Event& event : events) {
    const std::string site = model::format_site(event.site);
    page.line({{fmt::format("{:12.6f}  {:>7}  ", Seconds(event.at).count(), event.tid), Tone::faint},
               {fmt::format("{:<12}  ", printable(event.pool_name.empty() ? "-" : event.pool_name))},
               {fmt::format("{:<14}", model::name_of(event.kind)), is_routine(event) ? Tone::plain : Tone::strong},
               {"  " + describe_subject(event)},
               {site.empty() || site == event.name ? "" : "  " + site, Tone::faint}});
  }
}

std::string to_text(const model::History& history, const TextOptions& options) {
  Page page(options.colour);
  add_events(page, history.events);
  return page.take();
}

}  // namespace poolstat::render
