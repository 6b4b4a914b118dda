// When a report's shutdown began.
#pragma once

#include <optional>

#include "render/html/time_axis.hpp"

namespace poolstat::render::html {

std::optional<record::Time> closed_at(const record::Pool& pool);    // When it stopped taking tasks.
const record::Lifecycle* shutdown_of(const model::Report& report);  // Null unless a Lifecycle's shutdown has begun.

// Without a Lifecycle, the shutdown begins with the first pool that is still closing, or else the last that closed.
const record::Pool* first_closing_pool(const model::Report& report);

std::optional<Moment> start_of_shutdown(const model::Report& report);

}  // namespace poolstat::render::html
