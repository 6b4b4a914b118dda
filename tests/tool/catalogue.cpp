#include "tool/catalogue.hpp"

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <stdexcept>

#include "model/format.hpp"
#include "model/names.hpp"

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view samples_folder = "samples/hangs", libraries_folder = "tests/libraries";

Words sources_in(const fs::path& folder) {
  Words sources;
  for (const auto& entry : fs::directory_iterator(source_path(folder))) {
    const fs::path& file = entry.path();
    if (file.extension() == ".cpp" || file.extension() == ".rs") sources.push_back(folder / file.filename());
  }
  std::ranges::sort(sources);
  return sources;
}

Words split(std::string_view text, std::string_view separator) {
  Words parts;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  parts.emplace_back(text);
  return parts;
}

template <class Enum>
Enum parse_name(const std::string& word) {
  const std::optional<Enum> value = model::named<Enum>(word);
  if (!value) throw std::runtime_error("unknown name \"" + word + "\"");
  return *value;
}

// "expect three --exiting --window 1s"
void parse_command(const std::string& text, ExpectedHang& expected) {
  const Words words = split(text, " ");
  if (words.front() != "expect") throw std::runtime_error("it does not start with \"expect\"");
  for (std::size_t next = 1; next < words.size(); ++next) {
    if (words[next] == "--exiting") {
      expected.exiting = true;
    } else if (words[next] == "--window" && next + 1 < words.size()) {
      expected.window = words[++next];
    } else if (next == 1 && !words[next].starts_with("-")) {
      expected.variant = words[next];
    } else {
      throw std::runtime_error("unknown flag \"" + words[next] + "\"");
    }
  }
}

// "stuck deadlock", "ok warning task-overdue" or "ok/draining"
void parse_verdict(const std::string& text, ExpectedHang& expected) {
  const Words words = split(text, " ");
  if (words.size() > 3) throw std::runtime_error("too many words in \"" + text + "\"");
  for (const std::string& status : split(words.front(), "/"))
    expected.statuses.push_back(parse_name<model::Status>(status));
  if (words.size() == 3) expected.severity = parse_name<model::Severity>(words[1]);
  if (words.size() > 1) expected.id = parse_name<model::FindingId>(words.back());
}

// "blocked-in-io", or "blocked-in-io reader" with its root
FurtherFinding parse_further_finding(const std::string& text) {
  const Words words = split(text, " ");
  return {parse_name<model::FindingId>(words.front()), words.size() > 1 ? words[1] : ""};
}

void parse_clause(const std::string& clause, ExpectedHang& expected) {
  std::string value;
  const auto has_key = [&](const std::string& key) {
    if (!clause.starts_with(key + " ")) return false;
    value = clause.substr(key.size() + 1);
    return true;
  };
  // clang-format off
  if (clause == "inferred") expected.inferred = true;
  else if (clause == "seen or inferred") expected.inferred.reset();
  else if (clause == "and more") expected.more_findings = true;
  else if (clause == "any order") expected.any_order = true;
  else if (clause == "bystanders hold the exit") expected.bystanders_hold_exit = true;
  else if (clause == "a warning with bystanders") expected.warning_with_bystanders = true;
  else if (clause == "unprivileged") expected.unprivileged = true;
  else if (has_key("running")) expected.running = std::stoul(value);
  else if (has_key("root")) expected.root = value;
  else if (has_key("at")) expected.code = value;
  else if (has_key("file")) expected.code_file = value;
  else if (has_key("site")) expected.site = value;
  else if (has_key("in")) expected.function = value;
  else if (has_key("context")) expected.context = parse_name<model::Context>(value);
  else if (has_key("says")) expected.phrases.push_back(value);
  else if (has_key("never says")) expected.wrong_phrases.push_back(value);
  else if (has_key("never advises")) expected.wrong_advice.push_back(value);
  else if (has_key("also")) expected.further.push_back(parse_further_finding(value));
  else throw std::runtime_error("unknown clause \"" + clause + "\"");
  // clang-format on
}

// The expectations in the comment that opens a file, each joined into one line.
Words expectation_texts(const std::string& source) {
  Words texts;
  std::istringstream lines(read_file(source_path(source)));
  for (std::string line; std::getline(lines, line) && line.starts_with("//");) {
    if (line.starts_with("// expect ") || line.starts_with("// expect:")) {
      texts.push_back(line.substr(3));
    } else if (!texts.empty()) {
      if (!line.starts_with("//   | "))
        throw std::runtime_error(std::string(source).append(": this continues no expectation: ").append(line));
      texts.back() += line.substr(4);
    }
  }
  return texts;
}

bool is_library_case(const ExpectedHang& expected) { return expected.source.starts_with(libraries_folder); }

std::string program_of(const ExpectedHang& expected) {
  return (is_library_case(expected) ? "library_" : "") + fs::path(expected.source).stem().string();
}

}  // namespace

Words sample_sources() { return sources_in(samples_folder); }
Words library_sources() { return sources_in(libraries_folder); }

ExpectedHang parse_expectation(const std::string& text) try {
  ExpectedHang expected{.text = text};
  const std::size_t colon = text.find(": ");
  if (colon == std::string::npos) throw std::runtime_error("it has no colon");
  parse_command(text.substr(0, colon), expected);
  const Words clauses = split(text.substr(colon + 2), " | ");
  parse_verdict(clauses.front(), expected);
  for (std::size_t next = 1; next < clauses.size(); ++next) parse_clause(clauses[next], expected);
  return expected;
} catch (const std::exception& error) {
  throw std::runtime_error("cannot parse \"" + text + "\": " + error.what());
}

std::vector<ExpectedHang> expectations_in(const std::string& source) {
  std::vector<ExpectedHang> all;
  for (const std::string& text : expectation_texts(source)) {
    ExpectedHang& expected = all.emplace_back(parse_expectation(text));
    expected.source = source;
    if (expected.code.empty()) continue;
    std::string file = source;
    if (!expected.code_file.empty()) file = fs::path(source).parent_path() / expected.code_file;
    expected.site = model::format_site({file, line_of_code(file, expected.code)});
  }
  if (all.empty()) throw std::runtime_error(source + " states no expectation: see samples/hangs/README.md");
  return all;
}

ExpectedHang expectation_of(const std::string& program, const std::string& variant) {
  const std::vector<ExpectedHang> all = expectations_in(fs::path(samples_folder) / (program + ".cpp"));
  const auto found = std::ranges::find(all, variant, &ExpectedHang::variant);
  if (found == all.end()) throw std::runtime_error(program + " states no expectation for \"" + variant + "\"");
  return *found;
}

std::uint32_t line_of_code(const std::string& source, const std::string& code) {
  std::vector<std::uint32_t> found;
  std::uint32_t number = 0;
  for (const std::string& line : split(read_file(source_path(source)), "\n")) {
    ++number;
    if (!line.starts_with("//") && contains(line, code)) found.push_back(number);
  }
  if (found.size() != 1) throw std::runtime_error(source + " does not have just one line with " + code);
  return found.front();
}

std::string case_name(const ExpectedHang& expected) {
  return program_of(expected) + (expected.variant.empty() ? "" : "." + expected.variant) +
         (expected.exiting ? ".exiting" : "");
}

Launch launch_of(const ExpectedHang& expected, Company company) {
  const std::string program = program_of(expected);
  Launch launch{.command = {is_library_case(expected) ? target_path(program) : sample_path(program), expected.variant},
                .unprivileged = expected.unprivileged};
  if (company == Company::with_bystanders) launch.environment = {"LD_PRELOAD=" + sample_path("libhang_bystanders.so")};
  return launch;
}

Words tool_arguments(const ExpectedHang& expected, const std::string& pid) {
  Words arguments{pid, "--window", expected.window, "--deadline", "2m"};  // An emulated machine is slow.
  if (expected.exiting) arguments.emplace_back("--exiting");
  return arguments;
}

}  // namespace poolstat::test
