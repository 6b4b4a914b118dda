#include "service/config_file.hpp"

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

namespace poolstat::service {
namespace {

using Json = nlohmann::json;

[[noreturn]] void refuse(const std::string& key, const std::string& reason) { throw ConfigError(key + ": " + reason); }

[[noreturn]] void refuse_value(const std::string& key, const Json& value, const std::string& expected) {
  refuse(key, "must be " + expected + ", not " +
                  (value.is_structured() ? std::string("an ") + value.type_name() : value.dump()));
}

// Follows the parser, to place a syntax error and to catch a repeated key, of which the last would silently win.
class KeyTrail {
 public:
  bool follow(int depth, Json::parse_event_t event, const Json& parsed) {
    if (++steps_ > step_limit) throw ConfigError("it holds more than the settings of 4,000 pools, the limit");
    if (depth > depth_limit) refuse(path(), "is nested over 64 deep");
    if (event == Json::parse_event_t::object_start) objects_.emplace_back();
    if (event == Json::parse_event_t::object_end) objects_.pop_back();
    if (event == Json::parse_event_t::key) {
      Object& object = objects_.back();
      object.last_key = parsed.get<std::string>();
      if (!object.keys.insert(object.last_key).second) refuse(path(), "is given twice");
    }
    return true;
  }

  [[nodiscard]] std::string path() const {
    std::string path;
    for (const Object& object : objects_) {
      if (!object.last_key.empty()) path.append(path.empty() ? "" : ".").append(object.last_key);
    }
    return path;
  }

 private:
  struct Object {
    std::set<std::string> keys;
    std::string last_key;
  };
  static constexpr int depth_limit = 64;
  // A pool with every setting takes 11 steps. With a callback the parser is quadratic in the members of one object.
  static constexpr std::size_t step_limit = 11 * 4000 + 5;

  std::vector<Object> objects_;
  std::size_t steps_ = 0;
};

Json parse_json(const std::string& text) {
  if (text.empty()) throw ConfigError("the file is empty");
  if (text.find('\0') != std::string::npos) throw ConfigError("it holds NUL bytes, as UTF-16 does: save it as UTF-8");
  KeyTrail trail;
  try {
    const auto follow = [&](int depth, Json::parse_event_t event, Json& parsed) {
      return trail.follow(depth, event, parsed);
    };
    return Json::parse(text, follow, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string message = error.what();  // it starts with the library's own code, in brackets
    throw ConfigError((trail.path().empty() ? "" : "after " + trail.path() + ": ") +
                      message.substr(message.find(' ') + 1));
  }
}

bool is_count(const Json& value) { return value.is_number_unsigned() && value.get<std::uint64_t>() <= INT64_MAX; }

std::size_t count_of(const std::string& key, const Json& value) {
  if (!is_count(value)) refuse_value(key, value, "a whole number from 0 up");
  return value.get<std::size_t>();
}

std::size_t limit_of(const std::string& key, const Json& value) {
  if (value == "unbounded") return unbounded;
  if (!is_count(value)) refuse_value(key, value, "a whole number from 0 up, or \"unbounded\"");
  return value.get<std::size_t>();
}

// Zero is left out because some pools refuse it, and a file must be known to be good before any pool is changed.
Duration duration_of(const std::string& key, const Json& value) {
  static const std::map<std::string_view, double> seconds_in = {
      {"", 1}, {"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}};
  double seconds = value.is_number() ? value.get<double>() : 0;
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    const auto unit =
        seconds_in.find(std::from_chars(text.data(), text.data() + text.size(), seconds, std::chars_format::fixed).ptr);
    seconds = unit != seconds_in.end() ? seconds * unit->second : 0;
  }
  if (!(seconds > 0)) refuse_value(key, value, R"(a duration above zero, such as "500ms", "30s" or "2m")");
  return std::chrono::duration<double, std::nano>(std::round(std::max(seconds * 1e9, 1.0)));
}

PoolSettings settings_of(const std::string& pool_key, const Json& fields) {
  if (!fields.is_object()) refuse_value(pool_key, fields, "an object of settings");
  PoolSettings settings;
  for (const auto& [name, value] : fields.items()) {
    const std::string key = (pool_key + '.').append(name);
    if (name == "core_threads") {
      settings.core_threads = count_of(key, value);
    } else if (name == "max_threads") {
      settings.max_threads = limit_of(key, value);
    } else if (name == "queue_capacity") {
      settings.queue_capacity = limit_of(key, value);
    } else if (name == "keep_alive") {
      settings.keep_alive = duration_of(key, value);
    } else {
      refuse(key, "unknown key; a pool has core_threads, max_threads, queue_capacity and keep_alive");
    }
  }
  return settings;
}

}  // namespace

std::map<std::string, PoolSettings> parse_config(const std::string& text) {
  const Json document = parse_json(text);
  if (!document.is_object()) refuse_value("the file", document, "an object with the key \"pools\"");
  std::map<std::string, PoolSettings> settings;
  for (const auto& [key, pools] : document.items()) {
    if (key != "pools") refuse(key, "unknown key; the only one at the top is \"pools\"");
    if (!pools.is_object()) refuse_value(key, pools, "an object with a key for each pool");
    for (const auto& [name, fields] : pools.items()) settings[name] = settings_of("pools." + name, fields);
  }
  return settings;
}

}  // namespace poolstat::service
