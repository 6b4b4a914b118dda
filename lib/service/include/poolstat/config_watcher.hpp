// Applies a JSON file of pool settings, now and whenever it changes. docs/configuration.md describes the file.
//
//   poolstat::ConfigWatcher config("/etc/shop/pools.json", {orders, mail});
//
// A file that is bad in any part changes nothing. Declare the watcher after its pools: they must outlive it.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <poolstat/executor.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace poolstat {

// The message names the file, the key and the reason.
struct ConfigError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The callbacks run on the watcher's thread, or in its constructor, and must not destroy it.
struct ConfigWatcherOptions {
  Duration poll_interval = std::chrono::milliseconds(250);
  // A bad file, or a change that a pool refused because it is shutting down. By default it is printed on stderr.
  std::function<void(const std::string& message)> on_warning{};
  std::function<void(Executor& pool)> on_change{};  // the pool has its new settings
};

class ConfigWatcher {
 public:
  // Throws ConfigError if the file is missing or bad, so that a service does not start with settings nobody chose; and
  // std::invalid_argument for two pools of one name, or an interval that is not above zero.
  ConfigWatcher(const std::filesystem::path& file, const std::vector<std::reference_wrapper<Executor>>& pools,
                ConfigWatcherOptions options = {});
  ConfigWatcher(const ConfigWatcher&) = delete;
  ConfigWatcher& operator=(const ConfigWatcher&) = delete;
  ~ConfigWatcher();  // waits for a change that is being applied

 private:
  class Watch;
  std::unique_ptr<Watch> watch_;
};

}  // namespace poolstat
