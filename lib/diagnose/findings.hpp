#pragma once

#include "diagnose/rules.hpp"

namespace poolstat::diagnose {

// Runs every rule. Errors come first, then warnings, then notes; within each, the exit's chains lead.
Findings find_all(const Scene& scene, const std::vector<Chain>& exits);

}  // namespace poolstat::diagnose
