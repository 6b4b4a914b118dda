// A pool's sizes, with the defaults filled in and the rules checked.
#pragma once

#include <poolstat/executor_options.hpp>

#include "record/pool_writer.hpp"

namespace poolstat::detail {

using Sizes = record::PoolSizes;

[[nodiscard]] Sizes sizes_from(const ExecutorOptions& options);
[[nodiscard]] Sizes with_changes(Sizes sizes, const PoolSettings& changes);
void check(const Sizes& sizes, const ExecutorOptions& options);  // throws std::invalid_argument

}  // namespace poolstat::detail
