// The timeline's scale: where a moment is drawn, the ticks, and the time of day.
#pragma once

#include <optional>
#include <string>

#include "render/html/markup.hpp"

namespace poolstat::render::html {

// Seconds from the look, so the past is negative. Sums of a stored report's times could overflow record::Time.
using Moment = double;
Moment moment_of(record::Time time);
std::string format_length(Moment seconds);
std::string ago(record::Time time);  // "1.2 s ago"

// "19:13:47", in UTC and true to about a second. Empty if the report does not say when the look was.
std::string time_of_day(const model::Report& report, Moment moment);

class TimeAxis {
 public:
  // The ticks count from `origin`.
  TimeAxis(Moment from, Moment to, Moment origin) : from_(from), to_(to), origin_(origin) {}

  [[nodiscard]] bool shows(Moment moment) const { return moment >= from_ && moment <= to_; }
  [[nodiscard]] Moment from() const { return from_; }
  [[nodiscard]] Moment to() const { return to_; }
  [[nodiscard]] double share(Moment from, Moment to) const;  // Of the axis, in percent.

  // These are CSS declarations.
  [[nodiscard]] std::string place(Moment moment) const;
  [[nodiscard]] std::string place(Moment from, Moment to) const;
  [[nodiscard]] std::string guides() const;  // Where each track draws the origin and the look.

  void add_ticks(Markup& page, const model::Report& report) const;

 private:
  [[nodiscard]] double percent(Moment moment) const;

  Moment from_, to_, origin_;
};

}  // namespace poolstat::render::html
