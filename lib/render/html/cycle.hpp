// A report says that a chain's last step closes a cycle, but not where. This finds that out from the step's wait.
#pragma once

#include <cstddef>
#include <optional>

#include "render/html/report_index.hpp"

namespace poolstat::render::html {

// The step that the last one waits for. Empty if there is no cycle, or if the report does not single one step out.
std::optional<std::size_t> find_cycle_start(const ReportIndex& index, const std::vector<model::Link>& chain);

}  // namespace poolstat::render::html
