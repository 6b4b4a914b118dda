#include "render/json_limits.hpp"

#include <fmt/format.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "render/json.hpp"

namespace poolstat::render {
namespace {

using Json = nlohmann::json;

constexpr int depth_limit = 64;                  // a report is eight deep
constexpr std::size_t value_limit = 10'000'000;  // more than a report of the largest size has
constexpr std::size_t text_limit = std::size_t{1} << 20U;

// A pass of its own that builds nothing. The parser's callback would do, but it makes a list of objects quadratic.
class Limits final : public nlohmann::json_sax<Json> {
 public:
  explicit Limits(std::size_t length) : length_(length) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool string(string_t& text) override { return key(text) && count(); }
  bool key(string_t& text) override {
    if (text.size() > text_limit) throw BadReport("it holds a name or a text of over 1 MiB, the limit");
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return descend(); }
  bool start_array(std::size_t /*size*/) override { return descend(); }
  bool end_object() override { return depth_-- > 0; }
  bool end_array() override { return depth_-- > 0; }

  bool parse_error(std::size_t byte, const std::string& /*token*/, const Json::exception& error) override {
    if (dynamic_cast<const Json::out_of_range*>(&error) != nullptr)
      throw BadReport("it is not a report: it holds a number that is too large");
    if (byte > length_) throw BadReport("it is cut off: its JSON ends too soon");
    throw BadReport(fmt::format("it is not a report: it stops being JSON at byte {}", byte));
  }

 private:
  bool count() {
    if (++values_ > value_limit) throw BadReport(fmt::format("it holds over {} values, the limit", value_limit));
    return true;
  }
  bool descend() {
    if (++depth_ > depth_limit)
      throw BadReport(fmt::format("it is not a report: its JSON is nested over {} deep", depth_limit));
    return count();
  }

  std::size_t length_, values_ = 0;
  int depth_ = 0;
};

Json parse(const auto& text) {
  Limits limits(text.size());
  Json::sax_parse(text, &limits, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

}  // namespace

Json parse_within_limits(std::string_view text) {
  if (text.empty()) throw BadReport("it is empty");
  if (!text.starts_with("\xff\xfe")) return parse(text);
  std::u16string wide(text.size() / 2, 0);  // UTF-16, as PowerShell's > writes it
  std::memcpy(wide.data(), text.data(), wide.size() * 2);
  return parse(wide);
}

}  // namespace poolstat::render
