// Names and call sites, each written to the record once and known by a number afterwards.
#pragma once

#include <atomic>
#include <source_location>
#include <string>
#include <string_view>

#include "record/layout.hpp"

namespace poolstat::record {

inline constexpr std::size_t max_names_per_site = 128;
inline constexpr std::size_t max_names = 4096;
inline constexpr std::size_t max_labels = 16'384;
inline constexpr std::size_t max_await_labels = 16'384;

// Lives as long as this copy of the library, and keeps its id in a forked child.
struct Label {
  LabelId id = 0;
  std::string name;
  std::uint64_t ending = 0;  // of the name, for finding the label quickly
  std::string file;          // a copy, for the site may be in a plug-in that is unloaded
  const char* file_address = nullptr;
  std::uint32_t line = 0;
  std::source_location site;
  const Label* awaited_at = nullptr;           // for a co_await: the co_await that awaits its coroutine
  const Label* next = nullptr;                 // in its bucket
  mutable std::atomic<std::size_t> names = 0;  // in a site's nameless label: how many names the site has
};

// Finds or makes the label, and takes no lock if it exists. If `name` is too long or there are too many names, returns
// the site's nameless label.
[[nodiscard]] const Label& intern(std::string_view name, std::source_location site = {});

// The label of a co_await whose coroutine is awaited at `awaited_at`, which may be null. So one label stands for a
// whole stack of coroutines. Returns null if there are too many.
[[nodiscard]] const Label* intern_await(const Label* awaited_at, std::source_location site);

// The name of a lock or the like, cut to fit.
[[nodiscard]] inline LabelId intern_object_name(std::string_view name) {
  return name.empty() ? 0 : intern(cut(name, max_text_bytes)).id;
}

// Gives a new record, such as a forked child's, the labels made so far. The caller holds the recorder's lock.
class Recorder;
void write_all_labels(Recorder& recorder);

// Only for a library that is being unloaded.
void delete_all_labels();

}  // namespace poolstat::record
