#include "render/html/markup.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "render/page.hpp"

namespace poolstat::render::html {

void Markup::fill(std::string_view pattern, std::initializer_list<std::string> values) {
  for (const std::string& value : values) {
    const std::size_t hole = pattern.find("{}");
    text_ += pattern.substr(0, hole);
    add_escaped(value);
    pattern = pattern.substr(std::min(hole, pattern.size()) + 2);  // This throws if there are too many values.
  }
  text_ += pattern;
}

void Markup::add_escaped(std::string_view text) {
  for (const char letter : printable(text)) {
    switch (letter) {
      case '<': text_ += "&lt;"; break;
      case '>': text_ += "&gt;"; break;
      case '&': text_ += "&amp;"; break;
      case '"': text_ += "&quot;"; break;
      case '\'': text_ += "&#39;"; break;
      default: text_ += letter;
    }
  }
}

void Markup::sentence(std::string_view text) {
  for (std::size_t colon = text.find(':'); colon != std::string_view::npos; colon = text.find(':', colon)) {
    const std::size_t end = std::min(text.find_first_not_of("0123456789", colon + 1), text.size());
    if (end - colon <= 2) {  // One digit cannot be broken.
      colon = end;
      continue;
    }
    add(R"({}<span class="line">{}</span>)", text.substr(0, colon), text.substr(colon, end - colon));
    text.remove_prefix(end);
    colon = 0;
  }
  add_escaped(text);
}

void Markup::paragraph(std::string_view text, std::string_view style) {
  if (text.empty()) return;
  add(R"(<p class="{}">)", style);
  sentence(text);
  add("</p>");
}

void Markup::item(std::string_view text, std::string_view style) {
  if (text.empty()) return;
  add(R"(<li class="{}">)", style);
  sentence(text);
  add("</li>\n");
}

void Markup::site(const record::Site& site) {
  if (site.file.empty()) return;
  add(R"(<span class="site">)");
  sentence(model::format_site(site));
  add("</span>");
}

void Markup::lines(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    add("{}\n", line);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
}

}  // namespace poolstat::render::html
