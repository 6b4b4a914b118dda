#include "diagnose/text/headline.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "model/format.hpp"

namespace poolstat::diagnose {
namespace {

constexpr auto npos = std::string::npos;

// Names in quotes may hold anything. So may a command line, but its dots come after a space or in threes.
std::vector<std::string> sentences_of(const std::string& text) {
  std::vector<std::string> sentences;
  std::size_t start = 0;
  bool in_quotes = false;
  for (std::size_t at = 1; at + 1 < text.size(); ++at) {
    in_quotes = in_quotes != (text[at] == '"');
    if (in_quotes || text[at] != '.' || text[at + 1] != ' ' || text[at - 1] == '.' || text[at - 1] == ' ') continue;
    sentences.push_back(text.substr(start, at + 1 - start));
    start = at + 2;
  }
  if (start < text.size()) sentences.push_back(text.substr(start));
  return sentences;
}

std::string joined(std::span<const std::string> sentences) {
  std::string text = sentences.front();
  for (const std::string& next : sentences.subspan(1)) {
    if (text.ends_with('.')) text.pop_back();
    text.append("; ").append(as_clause(next));
  }
  return text;
}

// Leaves out descriptor numbers, and then places in the source from the last to the first. The chain has them all.
std::string without_asides(std::string text) {
  const auto is_descriptor = [](std::string_view aside) { return aside.starts_with(" (descriptor "); };
  const auto is_site = [](std::string_view aside) {
    const std::size_t colon = aside.rfind(':');
    return colon != npos && aside.find(' ', 1) == npos &&
           std::isdigit(static_cast<unsigned char>(aside[colon + 1])) != 0;
  };
  for (const auto is_wanted : {+is_descriptor, +is_site}) {
    for (std::size_t at = text.size();
         text.size() > headline_limit && at > 0 && (at = text.rfind(" (", at - 1)) != npos;) {
      const std::size_t end = text.find(')', at);
      if (end != npos && is_wanted(std::string_view(text).substr(at, end + 1 - at))) text.erase(at, end + 1 - at);
    }
  }
  return text;
}

// Only a clause that adds to the statement may be dropped, and not one that limits it.
std::string cut_at_clause(const std::string& sentence) {
  constexpr std::size_t shortest = 70;
  std::size_t end = 0;
  for (const char* start :
       {"; ", ": ", ", which ", ", whose ", ", inside ", ", so ", ", and no", ", for at most ", ", as "}) {
    if (const std::size_t at = sentence.rfind(start, headline_limit - 1); at != npos) end = std::max(end, at);
  }
  return end >= shortest ? sentence.substr(0, end) + "." : model::shortened(sentence, headline_limit);
}

}  // namespace

std::string as_clause(std::string sentence) {
  for (const std::string_view word :
       {"A ",         "Deadlock",    "Every ", "If ",   "It ",      "Its ",     "Just ",   "Lock ",    "Look ",
        "Meanwhile ", "Most likely", "Mutex ", "No ",   "Nothing ", "Only ",    "Pool \"", "Process ", "Read-write ",
        "Task ",      "That ",       "The ",   "There", "Thread ",  "Whether ", "Work ",   "Another "}) {
    if (sentence.starts_with(word)) sentence.front() = static_cast<char>(std::tolower(sentence.front()));
  }
  return sentence;
}

void fit_headline(std::string& summary, std::vector<std::string>& details, const std::string& opening) {
  std::vector<std::string> sentences = sentences_of(summary);
  if (sentences.empty()) return;
  // "It" is what the opening spoke of.
  const bool needs_opening = !opening.empty() && (summary.starts_with("It ") || summary.starts_with("Its "));
  if (needs_opening) sentences = sentences_of(joined(std::array{opening, summary}));
  std::size_t count = sentences.size();
  while ((summary = without_asides(joined(std::span(sentences).first(count)))).size() > headline_limit && count > 1)
    --count;
  if (summary.size() > headline_limit) {
    summary = cut_at_clause(summary);
    count = 0;
  }
  std::vector<std::string> rest(sentences.begin() + static_cast<std::ptrdiff_t>(count), sentences.end());
  if (!opening.empty() && !needs_opening) {
    std::string whole = joined(std::array{opening, summary});
    if (whole.size() <= headline_limit) {
      summary = std::move(whole);
    } else {
      rest.push_back(opening);
    }
  }
  details.insert(details.begin(), rest.begin(), rest.end());
}

}  // namespace poolstat::diagnose
