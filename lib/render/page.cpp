#include "render/page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "render/json.hpp"

namespace poolstat::render {
namespace {

constexpr std::size_t column_limit = 60;  // one long name must not push every row off the screen

std::string_view escape_of(Tone tone) {
  switch (tone) {
    case Tone::strong: return "\x1b[1m";
    case Tone::faint: return "\x1b[2m";
    case Tone::bad: return "\x1b[1;31m";
    case Tone::doubtful: return "\x1b[1;33m";
    case Tone::good: return "\x1b[1;32m";
    default: return "";
  }
}

std::size_t width_of(const Cell& cell) {
  return static_cast<std::size_t>(
      std::ranges::count_if(printable(cell.text), [](char byte) { return (byte & 0xc0) != 0x80; }));
}

}  // namespace

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; })) return std::string(text);
  const std::string valid = as_utf8(text);
  std::string result;
  for (std::size_t at = 0; at < valid.size();) {
    const auto lead = static_cast<unsigned char>(valid[at]);
    const std::size_t length = lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    std::uint32_t code = length == 1 ? lead : lead & (0x7fU >> length);
    for (std::size_t i = 1; i < length; ++i) code = code << 6 | (valid[at + i] & 0x3fU);
    const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    const bool moves_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    result += is_control   ? fmt::format("\\x{:02x}", code)
              : moves_text ? fmt::format("\\u{:04x}", code)
                           : valid.substr(at, length);
    at += length;
  }
  return result;
}

void Page::line(const std::vector<Cell>& cells) {
  for (const Cell& cell : cells) {
    const std::string_view escape = colour_ && !cell.text.empty() ? escape_of(cell.tone) : "";
    text_.append(escape).append(printable(cell.text)).append(escape.empty() ? "" : "\x1b[0m");
  }
  while (text_.ends_with(' ')) text_.pop_back();
  text_ += '\n';
}

void Page::gap() {
  if (!text_.empty() && !text_.ends_with("\n\n")) text_ += '\n';
}

void Page::table(const std::vector<std::vector<Cell>>& rows, std::string_view indent) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(width_of(row[i]), column_limit));
  }
  for (const auto& row : rows) {
    std::vector<Cell> cells{{std::string(indent)}};
    for (std::size_t i = 0; i < row.size(); ++i) {
      const Cell padding{std::string(widths[i] - std::min(widths[i], width_of(row[i])), ' ')};
      cells.insert(cells.end(),
                   {row[i].right_aligned ? padding : row[i], row[i].right_aligned ? row[i] : padding, Cell{"  "}});
    }
    line(cells);
  }
}

}  // namespace poolstat::render
