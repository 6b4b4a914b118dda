#include "record/view.hpp"

#include <cerrno>
#include <cmath>

#include "record/reader.hpp"

namespace poolstat::record {
namespace {

constexpr std::int64_t longest = std::int64_t{1} << 61U;  // 73 years

Span clamped(double nanoseconds) {
  constexpr auto limit = static_cast<double>(longest);
  return Span(std::llround(std::clamp(nanoseconds, -limit, limit)));
}

}  // namespace

Span stored_span(std::uint64_t nanoseconds) { return Span(std::min<std::uint64_t>(nanoseconds, longest)); }

std::optional<Time> stored_time(std::uint64_t nanoseconds) {
  if (nanoseconds == 0) return std::nullopt;
  return stored_span(nanoseconds);
}

View::View(int descriptor) : map_(descriptor, max_record_bytes) {
  check_header();
  next_block_ = header().header_bytes.get();
  if (next_block_ < sizeof(Header) || next_block_ % cache_line != 0 || next_block_ > map_.file_bytes()) {
    throw BadRecord("the flight record's header is damaged");
  }
  find_blocks();
  calibrate();
}

void View::check_header() const {
  const std::size_t bytes = map_.file_bytes();
  if (bytes < sizeof(Word) || header().magic.get() != magic) throw BadRecord("not a flight record");
  if (bytes < sizeof(Header)) throw BadRecord("the flight record is cut off inside its header");
  if (const std::uint64_t version = header().version.get(); version > format_version) {
    throw BadRecord("the flight record has format " + std::to_string(version) + ", newer than this poolstat's " +
                    std::to_string(format_version));
  }
}

// A cut inside the last page raises no SIGBUS: the rest of that page reads as zeroes.
bool View::is_damaged() const { return damaged_ || map_.was_cut_short() || map_.file_bytes() < next_block_; }

// The boot id is hidden from an owner or a reader that runs under systemd's ProcSubset=pid. A record that is still in
// use is of this boot all the same.
bool View::is_of_this_boot() const {
  errno = 0;
  const std::string this_boot = boot_id();
  if (this_boot.empty()) throw_if_shortage(errno, "cannot read the kernel's boot id");
  const std::string its_boot = header().boot_id.get();
  if (!this_boot.empty() && !its_boot.empty()) return its_boot == this_boot;
  return map_.is_held_by_owner();
}

void View::calibrate() {
  const bool uses_counter = header().clock_source.get() == static_cast<std::uint64_t>(ClockSource::counter);
  same_boot_ = is_of_this_boot();
  if (!uses_counter) return;

  source_ = ClockSource::counter;
  anchor_ = {header().origin_ticks.get(), stored_span(header().origin_time.get())};
  rate_ = std::bit_cast<double>(header().nanoseconds_per_tick.get());
  if (!(rate_ > 1e-3 && rate_ < 1e3)) throw BadRecord("the flight record's clock is damaged");
  if (read_clock(source_) == 0) same_boot_ = false;  // under emulation the boot is shared, but the counter is not
  if (!same_boot_ || is_copy()) return;              // a copy's rate was measured over its owner's whole life

  // An owner that has hung since its start measured the rate over a short time only. The reader's clocks give a
  // longer baseline, unless they disagree with the owner's, as they do in another time namespace.
  const ClockReading reading = read_both_clocks(source_);
  const double measured = nanoseconds_per_tick(anchor_, reading);
  if (std::abs(measured / rate_ - 1) < 0.01) {
    rate_ = measured;
    anchor_ = reading;
  }
}

template <class Block, class Allocator>
void View::add_block(std::vector<const Block*, Allocator>& blocks, std::size_t bytes) {
  if (bytes < sizeof(Block)) {
    damaged_ = true;
    return;
  }
  blocks.push_back(reinterpret_cast<const Block*>(map_.data() + next_block_));
}

void View::refresh() { find_blocks(); }

void View::find_blocks() {
  const std::uint64_t used = header().used_bytes.get();
  if (used == next_block_ || damaged_) return;
  const std::size_t end = std::min<std::uint64_t>(used, map_.file_bytes());
  while (!damaged_ && next_block_ + sizeof(BlockHeader) <= end) {
    const auto& block = *reinterpret_cast<const BlockHeader*>(map_.data() + next_block_);
    const std::uint64_t bytes = block.bytes.get();
    if (bytes == 0 || bytes % cache_line != 0 || bytes > end - next_block_) break;
    switch (stored_enum(block.kind.get(), BlockKind::join_input).value_or(BlockKind::padding)) {
      case BlockKind::label: add_block(unread_labels_, bytes); break;
      case BlockKind::thread: add_block(threads, bytes); break;
      case BlockKind::pool: add_block(pools, bytes); break;
      case BlockKind::tally: add_block(tallies, bytes); break;
      case BlockKind::group: add_block(groups, bytes); break;
      case BlockKind::hold_counter: add_block(hold_counters, bytes); break;
      case BlockKind::hold: add_block(holds, bytes); break;
      case BlockKind::lifecycle: add_block(lifecycles, bytes); break;
      case BlockKind::phase: add_block(phases, bytes); break;
      case BlockKind::copy: add_block(copy_marks_, bytes); break;
      case BlockKind::ledger: add_block(ledgers, bytes); break;
      case BlockKind::readiness: add_block(readiness, bytes); break;
      case BlockKind::totals: add_block(totals, bytes); break;
      case BlockKind::lane: add_block(lanes, bytes); break;
      case BlockKind::suspended: add_block(suspended, bytes); break;
      case BlockKind::join_input: add_block(join_inputs, bytes); break;
      case BlockKind::history:
        damaged_ = bytes < sizeof(HistoryBlock);
        if (!damaged_) histories.push_back({reinterpret_cast<const HistoryBlock*>(&block), bytes});
        break;
      case BlockKind::padding: break;
    }
    next_block_ += bytes;
  }
  if (next_block_ != used) damaged_ = true;
}

const View::Naming& View::label(std::uint64_t id) {
  static const Naming none;
  if (id == 0) return none;
  if (!labels_.contains(id)) {
    // Each new label is read once, except the last, which its writer may still be filling.
    const LabelBlock* unfinished = nullptr;
    for (const LabelBlock* block : unread_labels_) {
      const std::uint64_t found = block->id.get();
      unfinished = found == 0 ? block : nullptr;
      if (found == 0) continue;
      const std::uint64_t line = block->line.get();
      labels_.try_emplace(found, Naming{block->name.get(), {block->file.get(), low_half(line)}, high_half(line)});
    }
    unread_labels_.assign(unfinished != nullptr ? 1 : 0, unfinished);
  }
  const auto found = labels_.find(id);
  return found != labels_.end() ? found->second : none;
}

Time View::time_of(Ticks ticks) const {
  if (source_ != ClockSource::counter) return stored_span(ticks);
  return anchor_.time + clamped(static_cast<double>(static_cast<std::int64_t>(ticks - anchor_.ticks)) * rate_);
}

std::optional<Time> View::time_if_set(Ticks ticks) const {
  if (ticks == 0) return std::nullopt;
  return time_of(ticks);
}

Span View::span_of(Ticks ticks) const { return clamped(static_cast<double>(ticks) * rate_); }

Time View::present() const {
  if (is_copy()) return time_of(copy_marks_.front()->at.get());
  if (same_boot_) return time_of(read_clock(source_));
  Ticks last = header().origin_ticks.get();
  const auto newest = [](const auto& ring) -> auto& {
    return ring.entries[(ring.written.get() - 1) % ring.entries.size()];
  };
  for (const ThreadBlock* thread : threads) {
    last = std::max({last, newest(thread->traffic).at.get(), newest(thread->rare).event.at.get()});
    last = std::max(last, thread->wait.since.get());
  }
  return time_of(last);
}

}  // namespace poolstat::record
