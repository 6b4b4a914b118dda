#include <poolstat/detail/stored_options.hpp>

#include "executor/task/extras.hpp"

namespace poolstat::detail {

StoredOptions::StoredOptions(const TaskOptions& options) : name_(options.name) {
  if (needs_extras(options) || !options.detail.empty()) {
    rest_ = std::make_shared<const Rest>(Rest{std::string(options.detail), options});
  }
}

TaskOptions StoredOptions::view() const {
  if (!rest_) return {.name = name_};
  TaskOptions options = rest_->options;
  options.name = name_;
  options.detail = rest_->detail;
  return options;
}

}  // namespace poolstat::detail
