// A record as a reader sees it: mapped read-only, its blocks found and bounds-checked, its labels and ticks
// translated. The blocks are the live ones, and what they hold may be anything.
#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>

#include "record/audit.hpp"
#include "record/clock.hpp"
#include "record/read_only_map.hpp"

namespace poolstat::record {

class View final : public Census {
 public:
  explicit View(int descriptor);  // throws BadRecord or std::system_error

  void refresh() override;

  [[nodiscard]] const Header& header() const { return *reinterpret_cast<const Header*>(map_.data()); }
  [[nodiscard]] bool is_damaged() const;

  [[nodiscard]] bool is_copy() const { return !copy_marks_.empty(); }

  struct Naming {
    std::string name;
    Site site;
    LabelId awaited_at = 0;  // for the site of a co_await: the co_await that awaits its coroutine
  };
  [[nodiscard]] const Naming& label(std::uint64_t id);  // empty if there is none

  // The same ticks give the same time for as long as the view lives.
  [[nodiscard]] Time time_of(Ticks ticks) const;
  [[nodiscard]] std::optional<Time> time_if_set(Ticks ticks) const;
  [[nodiscard]] Span span_of(Ticks ticks) const;
  [[nodiscard]] Time present() const;  // now; for a copy or a record of another boot, its last recorded time

  std::vector<const PoolBlock*> pools;
  std::vector<const GroupBlock*> groups;
  std::vector<const HoldCounterBlock*> hold_counters;
  std::vector<const HoldBlock*> holds;
  std::vector<const LifecycleBlock*> lifecycles;
  std::vector<const PhaseBlock*> phases;
  std::vector<const LedgerBlock*> ledgers;
  std::vector<const ReadinessBlock*> readiness;
  std::vector<const TotalsBlock*> totals;
  std::vector<const SuspendedBlock*> suspended;
  std::vector<const JoinInputBlock*> join_inputs;

  struct History {
    const HistoryBlock* block;
    std::size_t bytes;  // of the whole block, with its archive
  };
  std::vector<History> histories;

 private:
  void check_header() const;
  [[nodiscard]] bool is_of_this_boot() const;
  void calibrate();
  void find_blocks();
  template <class Block, class Allocator>
  void add_block(std::vector<const Block*, Allocator>& blocks, std::size_t bytes);

  ReadOnlyMap map_;
  std::size_t next_block_ = 0;
  bool damaged_ = false;
  std::vector<const CopyBlock*> copy_marks_;
  std::vector<const LabelBlock*> unread_labels_;
  std::unordered_map<std::uint64_t, Naming> labels_;

  ClockSource source_ = ClockSource::monotonic;
  bool same_boot_ = false;
  ClockReading anchor_;
  double rate_ = 1;
};

// A stored count of nanoseconds, kept within what can be added and subtracted without overflow.
[[nodiscard]] Span stored_span(std::uint64_t nanoseconds);
[[nodiscard]] std::optional<Time> stored_time(std::uint64_t nanoseconds);  // 0 means none

// Empty if the stored value is past the enumeration's last.
template <class Enum>
[[nodiscard]] std::optional<Enum> stored_enum(std::uint64_t value, Enum last) {
  if (value > static_cast<std::uint64_t>(last)) return std::nullopt;
  return static_cast<Enum>(value);
}

}  // namespace poolstat::record
