#pragma once

#include <string_view>

namespace poolstat::model {

// Wait::kernel_function for a thread that a cgroup freezer holds. Its state is ThreadState::stopped.
inline constexpr std::string_view freezer_name = "the cgroup freezer";

}  // namespace poolstat::model
