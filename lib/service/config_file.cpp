#include "service/config_file.hpp"

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

namespace poolstat::service {
namespace {

using Json = nlohmann::json;

[[noreturn]] void refuse(const std::string& key, const std::string& reason) { throw ConfigError(key + ": " + reason); }

[[noreturn]] void refuse_value(const std::string& key, const Json& value, const std::string& expected) {
  refuse(key, "must be " + expected + ", not " +
                  (value.is_structured() ? std::string("an ") + value.type_name() : value.dump()));
}

bool is_count(const Json& value) { return value.is_number_unsigned() && value.get<std::uint64_t>() <= INT64_MAX; }

std::size_t count_of(const std::string& key, const Json& value) {
  if (!is_count(value)) refuse_value(key, value, "a whole number from 0 up");
  return value.get<std::size_t>();
}

std::size_t limit_of(const std::string& key, const Json& value) {
  if (value.is_string() && value.get_ref<const std::string&>() == "unbounded") return unbounded;
  if (!is_count(value)) refuse_value(key, value, "a whole number from 0 up, or \"unbounded\"");
  return value.get<std::size_t>();
}

// Reads the number at the start of `text`, whatever the locale, and returns the rest.
const char* parse_decimal(const std::string& text, double& number) {
#ifdef __cpp_lib_to_chars
  return std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed).ptr;
#else  // libc++ 19 has from_chars only for integers
  const std::string digits = text.substr(0, text.find_first_not_of("0123456789."));
  std::istringstream stream(digits);
  stream.imbue(std::locale::classic());
  return stream >> number && stream.eof() ? text.data() + digits.size() : text.data();
#endif
}

// Zero is refused here because some pools refuse it, and a file must be known to be good before any pool is changed.
Duration duration_of(const std::string& key, const Json& value) {
  static const std::map<std::string_view, double> seconds_in = {
      {"", 1}, {"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}};
  double seconds = value.is_number() ? value.get<double>() : 0;
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    const auto unit = seconds_in.find(parse_decimal(text, seconds));
    seconds = unit != seconds_in.end() ? seconds * unit->second : 0;
  }
  if (!(seconds > 0)) refuse_value(key, value, R"(a duration above zero, such as "500ms", "30s" or "2m")");
  return std::chrono::duration<double, std::nano>(std::round(std::max(seconds * 1e9, 1.0)));
}

void set(PoolSettings& settings, const std::string& name, const std::string& key, const Json& value) {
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

// A SAX handler that collects the settings during parsing. A parsed document would silently drop a repeated key, and
// its destructor allocates, which ends a process that has no memory.
class SettingsReader final : public nlohmann::json_sax<Json> {
 public:
  std::map<std::string, PoolSettings> pools;

  bool null() override { return take(nullptr); }
  bool boolean(bool value) override { return take(value); }
  bool number_integer(std::int64_t value) override { return take(value); }
  bool number_unsigned(std::uint64_t value) override { return take(value); }
  bool number_float(double value, const std::string& /*text*/) override { return take(value); }
  bool string(std::string& value) override { return take(Json(std::move(value))); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(std::size_t /*size*/) override { return take(Json::array()); }
  bool end_array() override { return false; }

  bool start_object(std::size_t /*size*/) override {
    if (objects_.size() == in_pool) return take(Json::object());
    if (objects_.size() == in_pools) pools[objects_.back().last_key];
    objects_.emplace_back();
    return true;
  }
  bool end_object() override {
    objects_.pop_back();
    return true;
  }
  bool key(std::string& name) override {
    objects_.back().last_key = name;
    if (!objects_.back().keys.insert(name).second) refuse(path(), "is given twice");
    if (objects_.size() == in_file && name != "pools")
      refuse(name, "unknown key; the only one at the top is \"pools\"");
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string message = error.what();  // it starts with the library's own code, in brackets
    throw ConfigError((path().empty() ? "" : "after " + path() + ": ") + message.substr(message.find(' ') + 1));
  }

 private:
  struct Object {
    std::set<std::string> keys;
    std::string last_key;
  };
  static constexpr std::size_t in_file = 1, in_pools = 2, in_pool = 3;  // how many objects are open

  bool take(const Json& value) {
    if (objects_.empty()) refuse_value("the file", value, "an object with the key \"pools\"");
    if (objects_.size() == in_file) refuse_value(path(), value, "an object with a key for each pool");
    if (objects_.size() == in_pools) refuse_value(path(), value, "an object of settings");
    set(pools.at(objects_.at(in_pools - 1).last_key), objects_.back().last_key, path(), value);
    return true;
  }

  [[nodiscard]] std::string path() const {
    std::string path;
    for (const Object& object : objects_) {
      if (!object.last_key.empty()) path.append(path.empty() ? "" : ".").append(object.last_key);
    }
    return path;
  }

  std::vector<Object> objects_;
};

}  // namespace

std::map<std::string, PoolSettings> parse_config(const std::string& text) {
  if (text.empty()) throw ConfigError("the file is empty");
  if (text.find('\0') != std::string::npos) throw ConfigError("it holds NUL bytes, as UTF-16 does: save it as UTF-8");
  SettingsReader reader;
  Json::sax_parse(text, &reader, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  return std::move(reader.pools);
}

}  // namespace poolstat::service
