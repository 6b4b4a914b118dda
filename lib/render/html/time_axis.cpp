#include "render/html/time_axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "model/format.hpp"

namespace poolstat::render::html {
namespace {

constexpr double longest_time = 9e9;  // What record::Time can hold, in seconds.

struct TickStep {
  double count = 1, unit = 1;  // The step is `count` units of `unit` seconds.
  const char* name = "s";
};

// The smallest round step that gives few enough ticks for their labels to fit on a phone.
TickStep step_for(double length) {
  constexpr double most_steps = 5;
  const double least = length / most_steps;
  TickStep step = least > 1800   ? TickStep{1, 3600, "h"}
                  : least > 30   ? TickStep{1, 60, "min"}
                  : least > 0.05 ? TickStep{0.1, 1, "s"}
                                 : TickStep{1, 1e-3, "ms"};
  for (int round = 0; step.count * step.unit < least; ++round) step.count *= round % 3 == 1 ? 2.5 : 2;
  return step;
}

}  // namespace

Moment moment_of(record::Time time) { return std::chrono::duration<double>(time).count(); }

std::string format_length(Moment seconds) {
  return model::format_duration(model::Span(std::llround(std::clamp(seconds, 0.0, longest_time) * 1e9)));
}

std::string ago(record::Time time) { return format_length(-moment_of(time)) + " ago"; }

std::string time_of_day(const model::Report& report, Moment moment) {
  std::tm parts{};
  // The date of a flight record is that of its file, which says little about its last event.
  if (report.source == model::Source::record ||
      strptime(report.taken_at.c_str(), "%Y-%m-%dT%H:%M:%SZ", &parts) == nullptr)
    return "";
  // The report's own time was rounded down to a second.
  const std::string date = model::format_date(timegm(&parts) + static_cast<std::time_t>(std::floor(moment + 0.5)));
  return date.substr(date.find('T') + 1, 8);
}

double TimeAxis::percent(Moment moment) const { return std::clamp(100 * (moment - from_) / (to_ - from_), 0.0, 100.0); }

double TimeAxis::share(Moment from, Moment to) const { return std::max(percent(to) - percent(from), 0.0); }

std::string TimeAxis::place(Moment moment) const { return fmt::format("left:{:.2f}%", percent(moment)); }

std::string TimeAxis::place(Moment from, Moment to) const {
  return fmt::format("{};width:{:.2f}%", place(from), share(from, to));
}

std::string TimeAxis::guides() const {
  return fmt::format("--origin:{:.2f}%;--look:{:.2f}%", percent(origin_), percent(0));
}

void TimeAxis::add_ticks(Markup& page, const model::Report& report) const {
  constexpr double margin = 5;  // In percent. A label that is nearer to an end of the axis would stick out.
  const TickStep step = step_for(to_ - from_);
  const double length = step.count * step.unit;
  page.add(R"(<div class="axis">)");
  for (auto tick = std::llround(std::ceil((from_ - origin_) / length));; ++tick) {
    const auto steps = static_cast<double>(tick);
    const Moment moment = origin_ + steps * length;
    if (moment > to_) break;
    if (percent(moment) < margin || percent(moment) > 100 - margin) continue;
    page.add(R"(<span class="tick" style="{}">{}<small>{}</small></span>)", place(moment),
             tick == 0 ? "0" : fmt::format("{:+g} {}", steps * step.count, step.name),
             tick == 0 || length >= 1 ? time_of_day(report, moment) : "");
  }
  page.add("</div>");
}

}  // namespace poolstat::render::html
