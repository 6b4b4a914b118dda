// The text of a configuration file, as settings.
#pragma once

#include <map>
#include <poolstat/config_watcher.hpp>
#include <string>

namespace poolstat::service {

// By pool name. Throws ConfigError, naming the key. Whether the settings suit one another is not checked.
std::map<std::string, PoolSettings> parse_config(const std::string& text);

}  // namespace poolstat::service
