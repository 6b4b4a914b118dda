// Template-heavy code that is linked in many times over, to make a program with much debug information.
#include <future>
#include <map>
#include <regex>
#include <string>

namespace {

[[gnu::used]] std::size_t count_words(const std::string& text) {
  const std::regex word("\\w+");
  std::map<std::string, std::future<std::size_t>> lengths;
  for (std::sregex_iterator next(text.begin(), text.end(), word), end; next != end; ++next) {
    lengths[next->str()] = std::async([found = next->str()] { return found.size(); });
  }
  return lengths.size();
}

}  // namespace
