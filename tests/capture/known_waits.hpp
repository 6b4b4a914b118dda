// The waits that targets/waits.cpp is known to have.
#pragma once

#include "support/tool.hpp"

namespace poolstat::test {

void check_known_waits(const Launch& launch);

}  // namespace poolstat::test
