#pragma once

#include <memory>
#include <poolstat/task.hpp>
#include <string>

namespace poolstat::detail {

// A copy of TaskOptions that owns its texts. It is small unless there is more to it than a name.
class StoredOptions {
 public:
  explicit StoredOptions(std::string_view name) : name_(name) {}
  explicit StoredOptions(const TaskOptions& options);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_only_a_name() const { return rest_ == nullptr; }
  [[nodiscard]] TaskOptions view() const;  // its texts point into this object

 private:
  struct Rest {
    std::string detail;
    TaskOptions options;
  };
  std::string name_;
  std::shared_ptr<const Rest> rest_;
};

}  // namespace poolstat::detail
