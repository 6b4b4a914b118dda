#include "record/reader.hpp"

#include <system_error>

#include "record/read_parts.hpp"

namespace poolstat::record {
namespace {

std::string describe(Gap gap) {
  switch (gap) {
    case Gap::space: return "The flight record could not grow, so some threads, pools, names or holds are not in it.";
    case Gap::names: return "Some names were too many or too long to record: those go by their call site alone.";
    case Gap::sites: return "There were too many call sites to record: some tasks have neither name nor site.";
    case Gap::nested_tasks:
      return "Tasks nested more than " + std::to_string(max_nested_tasks) +
             " deep on a thread were counted, not named.";
    case Gap::locks:
      return "A thread held more than " + std::to_string(max_held_locks) + " locks: the rest were not recorded.";
    case Gap::holds: return "A hold counter had too many holds to name each one: the rest were only counted.";
    case Gap::remains:
      return "The oldest destroyed pools that lost work, or ended threads that held locks, are forgotten.";
  }
  return {};
}

std::vector<std::string> read_unknowns(const View& view) {
  std::vector<std::string> unknowns;
  if (view.is_damaged()) unknowns.emplace_back(damage_note);
  if (const auto error = static_cast<int>(view.header().directory_error.get()); error != 0) {
    unknowns.push_back("The flight record could not be made in POOLSTAT_DIR (" +
                       std::generic_category().message(error) + "), so it will not outlive the process.");
  }
  for (std::size_t gap = 0; gap < gap_kinds; ++gap) {
    if (view.header().gaps[gap].get() != 0) unknowns.push_back(describe(static_cast<Gap>(gap)));
  }
  return unknowns;
}

}  // namespace

class Reader::Mapping {
 public:
  explicit Mapping(int descriptor) : view(descriptor) {}
  View view;
  std::vector<RingReader> rings;
};

Reader::Reader(int descriptor) : mapping_(std::make_unique<Mapping>(descriptor)) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

Owner Reader::owner() const {
  const Header& header = mapping_->view.header();
  return {static_cast<std::int32_t>(header.pid.get()), header.start_ticks.get()};
}

bool Reader::is_copy() const { return mapping_->view.is_copy(); }

bool Reader::is_damaged() const { return mapping_->view.is_damaged(); }

Contents Reader::read(const Liveness& liveness) {
  View& view = mapping_->view;
  view.refresh();
  Contents contents{.owner = owner()};
  contents.pools = read_pools(view);
  contents.threads = read_threads(view, liveness, contents.pools);
  read_suspended(view, contents);
  contents.hold_counters = read_hold_counters(view);
  contents.lifecycle = read_lifecycle(view, contents.pools);
  contents.is_copy = view.is_copy();
  const std::vector<std::string> gaps = read_unknowns(view);
  contents.unknowns.insert(contents.unknowns.begin(), gaps.begin(), gaps.end());
  contents.read_at = view.present();  // last, so that no age comes out negative
  return contents;
}

bool Reader::may_have_coroutines() const {
  return mapping_->view.header().version.get() > format_version_without_lanes;
}

bool Reader::says_ready() {
  mapping_->view.refresh();
  return read_readiness(mapping_->view);
}

std::vector<Pool> Reader::read_totals() {
  mapping_->view.refresh();
  return read_pool_totals(mapping_->view);
}

std::vector<Event> Reader::read_events(Cuts cuts) { return read_new_events(mapping_->view, mapping_->rings, cuts); }

}  // namespace poolstat::record
