// One picture of `poolstat top`.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "model/live_view.hpp"
#include "render/text.hpp"

namespace poolstat::render {

struct Screen {
  std::size_t columns = 0, rows = 0;
};

// Cut to fit the screen. With none, it is whole, and has no graphs.
std::string to_text(const model::LiveView& view, const TextOptions& options, std::optional<Screen> screen);

}  // namespace poolstat::render
