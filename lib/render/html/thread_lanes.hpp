// What each thread did, as lanes and in words.
#pragma once

#include <string>

#include "render/timeline.hpp"

namespace poolstat::render::html {

// A lane for each thread that has events, and for each worker even if it has none.
Timeline thread_lanes_of(const model::Report& report);

// `Last ran "mail" for 3 ms: succeeded 1.2 s ago. Stop requested 1.0 s ago.`
std::string describe_lane(const Lane& lane);

}  // namespace poolstat::render::html
