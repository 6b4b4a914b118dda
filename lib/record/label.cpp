#include "record/label.hpp"

#include <cstring>
#include <mutex>

#include "record/recorder.hpp"
#include "record/unchecked_access.hpp"

namespace poolstat::record {
namespace {

constexpr unsigned bucket_bits = 11;
constinit std::array<std::atomic<const Label*>, std::size_t{1} << bucket_bits> label_buckets{};
constinit decltype(label_buckets) await_buckets{};
constinit std::atomic<std::size_t> await_label_count = 0;  // changes under the recorder's lock
constinit std::atomic<std::size_t> name_count = 0;
constinit std::size_t label_count = 0;  // guarded by the recorder's lock

// The last eight bytes of a name, where the names of one site tend to differ. Two names of the same length, if that is
// eight bytes or less, are equal if their endings are.
inline std::uint64_t ending_of(std::string_view name) {
  const auto load = [&]<class Integer>(std::size_t at, Integer bytes) -> std::uint64_t {
    std::memcpy(&bytes, name.data() + at, sizeof bytes);
    return bytes;
  };
  const std::size_t size = name.size();
  if (size >= 8) return load(size - 8, std::uint64_t{});
  if (size >= 4) return load(0, std::uint32_t{}) << 32U | load(size - 4, std::uint32_t{});
  if (size == 0) return 0;
  return load(0, std::uint8_t{}) << 16U | load(size / 2, std::uint8_t{}) << 8U | load(size - 1, std::uint8_t{});
}

inline std::atomic<const Label*>& bucket_of(std::uint64_t ending, const std::source_location& site,
                                            decltype(label_buckets)& table = label_buckets) {
  const std::uint64_t hash =
      (reinterpret_cast<std::uintptr_t>(site.file_name()) + site.line()) ^ ending ^ ending >> 32U;
  return table[hash * 0x9e37'79b9'7f4a'7c15U >> (64 - bucket_bits)];
}

[[gnu::always_inline]] inline const Label* find(std::string_view name, const std::source_location& site) {
  const std::uint64_t ending = ending_of(name);
  for (const Label* label = bucket_of(ending, site); label != nullptr; label = label->next) {
    if (label->line == site.line() && label->file_address == site.file_name() && label->ending == ending &&
        label->name.size() == name.size() && (name.size() <= sizeof ending || label->name == name)) {
      return label;
    }
  }
  return nullptr;
}

void write(Recorder& recorder, const Label& label) {
  auto* block = recorder.append_label();
  if (block == nullptr) return;
  const std::string_view file = label.file;
  block->line.set(pack(label.awaited_at != nullptr ? label.awaited_at->id : 0, label.line));
  block->name.set(label.name);
  block->file.set(file.substr(file.size() - std::min(file.size(), max_path_bytes)));  // the end of a path says most
  block->id.set(label.id);
}

// Null if there are too many labels.
const Label* add(std::string_view name, const std::source_location& site, const Label* site_alone) {
  Recorder& recorder = Recorder::instance();
  const std::lock_guard lock(Recorder::mutex());
  if (const Label* label = find(name, site)) return label;
  if (label_count == max_labels) return nullptr;
  const UncheckedAccess unchecked;  // other threads find the label without a lock
  std::atomic<const Label*>& bucket = bucket_of(ending_of(name), site);
  const auto* label = new Label{.id = static_cast<LabelId>(label_count + await_label_count + 1),
                                .name = std::string(name),
                                .ending = ending_of(name),
                                .file = site.file_name(),
                                .file_address = site.file_name(),
                                .line = site.line(),
                                .site = site,
                                .next = bucket};
  ++label_count;
  if (site_alone != nullptr) {
    ++site_alone->names;
    ++name_count;
  }
  write(recorder, *label);
  bucket = label;
  return label;
}

[[gnu::noinline]] const Label& intern_new(std::string_view name, const std::source_location& site) {
  const Label* site_alone = find({}, site);
  if (site_alone == nullptr) site_alone = add({}, site, nullptr);
  if (site_alone == nullptr) {
    static const Label* const unknown = new Label;
    Recorder::instance().note(Gap::sites);
    return *unknown;
  }
  if (name.empty()) return *site_alone;

  // Lock names have no call site, so they all count against one site. That site gets a larger allowance.
  const std::size_t allowance = site.line() == 0 ? max_names / 2 : max_names_per_site;
  if (name.size() <= max_text_bytes && site_alone->names < allowance && name_count < max_names) {
    if (const Label* label = add(name, site, site_alone)) return *label;
  }
  Recorder::instance().note(Gap::names);
  return *site_alone;
}

// Reduces "Async<int> shop::checkout(Order)" to "shop::checkout". A lambda goes by the function that it is in.
std::string_view bare_function_name(std::string_view signature) {
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < signature.size(); ++at) {
    if (signature.substr(at).starts_with(unnamed)) {
      at += unnamed.size() - 1;
      if (depth == 0) start = at + 1;
      continue;
    }
    const char c = signature[at];
    depth += static_cast<int>(c == '<') - static_cast<int>(c == '>');
    if (depth == 0 && c == '(') return signature.substr(start, at - start);
    if (depth == 0 && c == ' ') start = at + 1;
    if (depth == 0 && signature.substr(0, at + 1).ends_with("{anonymous}::")) start = at + 1;
  }
  return signature;
}

const Label* find_await(const Label* first, const Label* awaited_at, const std::source_location& site) {
  for (const Label* label = first; label != nullptr; label = label->next) {
    if (label->line == site.line() && label->file_address == site.file_name() && label->awaited_at == awaited_at) {
      return label;
    }
  }
  return nullptr;
}

[[gnu::noinline]] const Label* add_await(std::atomic<const Label*>& bucket, const Label* awaited_at,
                                         const std::source_location& site) {
  Recorder& recorder = Recorder::instance();
  if (await_label_count < max_await_labels) {
    const std::lock_guard lock(Recorder::mutex());
    if (const Label* label = find_await(bucket, awaited_at, site)) return label;
    const UncheckedAccess unchecked;  // other threads find the label without a lock
    const auto* label = new Label{.id = static_cast<LabelId>(label_count + await_label_count + 1),
                                  .name = std::string(cut(bare_function_name(site.function_name()), max_text_bytes)),
                                  .file = site.file_name(),
                                  .file_address = site.file_name(),
                                  .line = site.line(),
                                  .awaited_at = awaited_at,
                                  .next = bucket};
    ++await_label_count;
    write(recorder, *label);
    return bucket = label;
  }
  recorder.note(Gap::sites);
  return nullptr;
}

}  // namespace

const Label* intern_await(const Label* awaited_at, std::source_location site) {
  std::atomic<const Label*>& bucket = bucket_of(reinterpret_cast<std::uintptr_t>(awaited_at), site, await_buckets);
  const Label* label = find_await(bucket, awaited_at, site);
  return label != nullptr ? label : add_await(bucket, awaited_at, site);
}

const Label& intern(std::string_view name, std::source_location site) {
  const Label* label = find(name, site);
  return label != nullptr ? *label : intern_new(name, site);
}

void write_all_labels(Recorder& recorder) {
  for (const auto* table : {&label_buckets, &await_buckets}) {
    for (const Label* label : *table) {
      for (; label != nullptr; label = label->next) write(recorder, *label);
    }
  }
}

void delete_all_labels() {
  for (auto* table : {&label_buckets, &await_buckets}) {
    for (std::atomic<const Label*>& bucket : *table) {
      for (const Label* label = bucket.exchange(nullptr); label != nullptr;) delete std::exchange(label, label->next);
    }
  }
}

}  // namespace poolstat::record
