// The hangs of samples/hangs that need no instrumentation.
#pragma once

#include <functional>
#include <vector>

#include "support/expected_hang.hpp"

namespace poolstat::test {

std::vector<ExpectedHang> lock_hangs();
std::vector<ExpectedHang> ownerless_hangs();
std::vector<ExpectedHang> io_hangs();
std::vector<ExpectedHang> other_hangs();

void check_catalogue(const std::vector<ExpectedHang>& hangs, const std::function<Launch(const Words&)>& launch_of);

}  // namespace poolstat::test
