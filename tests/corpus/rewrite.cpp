#include "corpus/rewrite.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>

#include "support/tool.hpp"

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view neutral_source = "/src/poolstat", neutral_build = "/src/build";
constexpr std::string_view neutral_temporary = "/scratch", neutral_home = "/home/user", neutral_other = "/opt/other";
constexpr std::string_view neutral_host = "example-host", neutral_user = "user";

// Diagnosis tells a library's code by some of these, and none says anything of one machine.
constexpr std::array<std::string_view, 14> system_folders{
    "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/bin", "/usr/sbin", "/usr/share",
    "/lib",     "/lib64",     "/bin",         "/rustc",       "/rust",    "/dev",      "/proc"};

// Calls `visit` for each value, outermost first. The items of an array get the array's key.
void walk(Json& value, const std::string& key, const std::function<void(const std::string&, Json&)>& visit) {
  visit(key, value);
  if (!value.is_structured()) return;
  for (auto item = value.begin(); item != value.end(); ++item) walk(*item, value.is_object() ? item.key() : key, visit);
}

bool is_under(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

bool is_neutral(std::string_view path) {
  const auto holds_path = [&](std::string_view folder) { return is_under(path, folder); };
  const std::array neutral_folders{neutral_source, neutral_build, neutral_temporary, neutral_home, neutral_other};
  return std::ranges::any_of(system_folders, holds_path) || std::ranges::any_of(neutral_folders, holds_path);
}

// The end of `path` that names a file of this project, or nothing.
std::string project_file_in(const std::string& path) {
  for (std::size_t slash = 0; slash < path.rfind('/'); slash = path.find('/', slash + 1)) {
    if (fs::is_regular_file(source_path(path.substr(slash + 1)))) return path.substr(slash);
  }
  return "";
}

std::string neutral_path(const std::string& written, const Machine& machine) {
  std::string path = fs::path(written).lexically_normal();
  // This comes first because a compiler cache may have built the file in another checkout.
  if (const std::string file = project_file_in(path); !file.empty()) return std::string(neutral_source) + file;
  for (const auto& [folder, neutral] : machine.folders) {
    if (!is_under(path, folder)) continue;
    // The folders that a person or a script made there have names of that machine's own.
    const bool is_private = neutral == neutral_home || neutral == neutral_temporary;
    return neutral + path.substr(is_private ? std::max(folder.size(), path.rfind('/')) : folder.size());
  }
  if (is_neutral(path)) return path;
  return std::string(neutral_other) + path.substr(path.rfind('/'));  // a toolchain or a runtime, wherever it is
}

// Passes each absolute path in the text through `change`. A name such as "/queue" has no folder, and is none.
std::string change_paths(std::string text, const std::function<std::string(const std::string&)>& change) {
  constexpr std::string_view separators = " \t\n\"'()<>[],;:=@";
  for (std::size_t start = 0; (start = text.find('/', start)) != std::string::npos;) {
    const std::string path = text.substr(start, text.find_first_of(separators, start) - start);
    const bool is_absolute = start == 0 || separators.find(text[start - 1]) != std::string_view::npos;
    const std::string changed = is_absolute && path.rfind('/') > 0 ? change(path) : path;
    text.replace(start, path.size(), changed);
    start += changed.size();
  }
  return text;
}

std::string replace_word(std::string text, const std::string& word, std::string_view replacement) {
  if (word.empty()) return text;
  const auto is_in_word = [&](std::size_t index) {
    return index < text.size() && (std::isalnum(static_cast<unsigned char>(text[index])) != 0 || text[index] == '_');
  };
  for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos; ++at) {
    if ((at > 0 && is_in_word(at - 1)) || is_in_word(at + word.size())) continue;
    text.replace(at, word.size(), replacement);
    at += replacement.size() - 1;
  }
  return text;
}

// A user or a host may share its name with a function, a thread or a system file: "worker", "node", "postgres". Those
// names come from the programs and not from the machine, and the verdict depends on them.
bool comes_from_program(const std::string& key) {
  return key == "function" || key == "entered_as" || key == "file" || key == "module" || key == "name";
}

std::string replace_names(const std::string& key, const std::string& text, const Machine& machine) {
  if (comes_from_program(key)) return text;
  return replace_word(replace_word(text, machine.host, neutral_host), machine.user, neutral_user);
}

bool holds_ids(const std::string& key) {
  const auto is_named = [&](const std::string& word) { return key == word || key.ends_with("_" + word); };
  return std::ranges::any_of(Words{"tid", "tids", "pid", "pids", "tracer", "parent", "children"}, is_named);
}

bool is_id(const std::string& key, const Json& value) {
  return value.is_number_integer() && value > 0 && holds_ids(key);
}

// The kernel lists threads and processes in order of id.
void sort_by_id(const std::string& key, Json& list) {
  if (!list.is_array() || (key != "threads" && key != "peers" && !holds_ids(key))) return;
  const auto id_of = [](const Json& item) {
    return item.is_object() ? item.value("tid", item.value("pid", 0)) : item.get<int>();
  };
  std::stable_sort(list.begin(), list.end(),
                   [&](const Json& one, const Json& other) { return id_of(one) < id_of(other); });
}

}  // namespace

Machine this_machine() {
  Machine machine;
  const auto add_folder = [&](const fs::path& folder, std::string_view neutral) {
    for (const fs::path& spelling : {folder.lexically_normal(), fs::weakly_canonical(folder)}) {
      const fs::path bare = spelling.has_filename() ? spelling : spelling.parent_path();
      if (bare.has_filename()) machine.folders.emplace_back(bare, neutral);
    }
  };
  add_folder(build_folder(), neutral_build);
  add_folder(source_path(""), neutral_source);
  add_folder(fs::temp_directory_path(), neutral_temporary);
  if (const passwd* account = getpwuid(geteuid())) {
    add_folder(account->pw_dir, neutral_home);
    if (account->pw_uid != 0) machine.user = account->pw_name;  // Messages speak of root.
  }
  std::array<char, 256> host{};
  if (gethostname(host.data(), host.size() - 1) == 0) machine.host = host.data();
  return machine;
}

std::string make_neutral(const std::string& json, const Machine& machine) {
  Json snapshot = Json::parse(json);
  std::map<std::string, std::string> neutral_paths;  // most paths recur, and each costs several look-ups on disk
  const auto change = [&](const std::string& path) {
    if (!neutral_paths.contains(path)) neutral_paths[path] = neutral_path(path, machine);
    return neutral_paths[path];
  };
  walk(snapshot, "", [&](const std::string& key, Json& value) {
    if (value.is_object()) value.erase("events");
    if (key == "build_id") value = value.get<std::string>().substr(0, 8);  // whole, they are a sixth of the corpus
    if (value.is_string()) value = replace_names(key, change_paths(value, change), machine);
  });
  return snapshot.dump() + "\n";
}

Words traces_of_machine(const std::string& json, const Machine& machine) {
  Json snapshot = Json::parse(json);
  Words traces;
  const auto change = [](const std::string& path) { return is_neutral(path) ? path : "?"; };
  walk(snapshot, "", [&](const std::string& key, const Json& value) {
    if (value.is_string() && value != replace_names(key, change_paths(value, change), machine)) traces.push_back(value);
  });
  return traces;
}

Renumbered reverse_ids(const std::string& json) {
  Json snapshot = Json::parse(json);
  Renumbered result;
  walk(snapshot, "", [&](const std::string& key, const Json& value) {
    if (is_id(key, value)) result.new_ids[value.get<pid_t>()] = 0;
  });
  pid_t next = 4'000'000;
  for (auto& [id, new_id] : result.new_ids) new_id = next--;
  walk(snapshot, "", [&](const std::string& key, Json& value) {
    if (is_id(key, value)) value = result.new_ids.at(value.get<pid_t>());
  });
  walk(snapshot, "", sort_by_id);
  result.json = snapshot.dump();
  return result;
}

}  // namespace poolstat::test
