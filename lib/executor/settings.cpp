#include "executor/settings.hpp"

#include <cstdint>
#include <stdexcept>

namespace poolstat::detail {

Sizes sizes_from(const ExecutorOptions& options) {
  const std::size_t core = options.core_threads
                               ? *options.core_threads
                               : std::min(available_processors(), options.max_threads.value_or(unbounded));
  const Sizes sizes{core, options.max_threads.value_or(std::max<std::size_t>(core, 1)), options.queue_capacity,
                    options.keep_alive.nanoseconds()};
  check(sizes, options);
  return sizes;
}

Sizes with_changes(Sizes sizes, const PoolSettings& changes) {
  return {changes.core_threads.value_or(sizes.core_threads), changes.max_threads.value_or(sizes.max_threads),
          changes.queue_capacity.value_or(sizes.queue_capacity),
          changes.keep_alive.value_or(sizes.keep_alive).nanoseconds()};
}

void check(const Sizes& sizes, const ExecutorOptions& options) {
  const auto refuse = [&](const std::string& reason) {
    throw std::invalid_argument("pool \"" + options.name + "\": " + reason);
  };
  // A negative int arrives as a huge count. Of those, -1 is the same as `unbounded`.
  const auto is_negative = [](std::uint64_t count) { return static_cast<std::int64_t>(count) < 0; };
  if (is_negative(sizes.core_threads)) refuse("core_threads must not be negative or unbounded");
  if (is_negative(sizes.max_threads) && sizes.max_threads != unbounded) refuse("max_threads must not be negative");
  if (is_negative(sizes.queue_capacity) && sizes.queue_capacity != unbounded)
    refuse("queue_capacity must not be negative");
  if (sizes.max_threads == 0) refuse("max_threads must be at least 1");
  if (sizes.max_threads < sizes.core_threads) {
    refuse("max_threads (" + std::to_string(sizes.max_threads) + ") must not be below core_threads (" +
           std::to_string(sizes.core_threads) + ")");
  }
  if (static_cast<bool>(options.hooks.capture_context) != static_cast<bool>(options.hooks.restore_context)) {
    refuse("hooks.capture_context and hooks.restore_context must be given together");
  }
  if (sizes.keep_alive.count() < 0) refuse("keep_alive must not be negative");
  if (sizes.keep_alive.count() == 0 && options.core_threads_time_out) {
    refuse("keep_alive must be above zero when core_threads_time_out is set");
  }
}

}  // namespace poolstat::detail
