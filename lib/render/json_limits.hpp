// Parses JSON that anyone may have written, in time and memory that are linear in its size.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace poolstat::render {

nlohmann::json parse_within_limits(std::string_view text);  // throws BadReport

}  // namespace poolstat::render
