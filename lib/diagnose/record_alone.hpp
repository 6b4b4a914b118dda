#pragma once

#include "model/live_view.hpp"

namespace poolstat::diagnose {

// The findings that need no stack and no system call, as of the view's last reading.
std::vector<model::Finding> findings_from_record(const model::LiveView& view);

}  // namespace poolstat::diagnose
