// Builds HTML. Markup comes only from string literals, and every value is escaped, so a target's text stays text.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>

#include "model/report.hpp"

namespace poolstat::render::html {

// Markup in which each "{}" stands for the next value. Only a constant can become one.
struct Pattern {
  consteval Pattern(const char* literal) : text(literal) {}
  std::string_view text;
};

class Markup {
 public:
  template <class... Values>
  void add(Pattern pattern, const Values&... values) {
    fill(pattern.text, {text_of(values)...});
  }

  // These add nothing if there is no text. A narrow screen will not break a line number, as in "shop.cpp:139".
  void sentence(std::string_view text);
  void paragraph(std::string_view text, std::string_view style = "");
  void item(std::string_view text, std::string_view style = "");
  void site(const record::Site& site);

  void lines(std::string_view text);  // Keeps the line ends, which add() would write as escapes.
  void append(const Markup& other) { text_ += other.text_; }

  [[nodiscard]] bool empty() const { return text_.empty(); }
  [[nodiscard]] std::string take() { return std::move(text_); }

 private:
  static std::string text_of(std::string_view text) { return std::string(text); }
  static std::string text_of(std::integral auto number) { return std::to_string(number); }

  void fill(std::string_view pattern, std::initializer_list<std::string> values);
  void add_escaped(std::string_view text);

  std::string text_;
};

}  // namespace poolstat::render::html
