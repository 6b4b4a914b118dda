#pragma once

#include <string>

#include "model/report.hpp"

namespace poolstat::render {

// One page that needs no other file and no network.
std::string to_html(const model::Report& report);

}  // namespace poolstat::render
