#include "record/pool_writer.hpp"

#include <cstring>
#include <limits>

#include "record/pool_totals.hpp"
#include "record/unloading.hpp"

namespace poolstat::record {
namespace {

// Chooses the mark whose loss least affects the estimated age of the oldest task: an obsolete mark, or else the mark
// closest in time to a later one. The oldest mark that is still valid is never chosen.
QueueMark& least_useful_mark(GroupBlock& block) {
  const std::uint64_t left = block.left.get();
  Ticks oldest = std::numeric_limits<Ticks>::max();
  for (QueueMark& mark : block.marks) {
    if (mark.count.get() <= left) return mark;
    oldest = std::min(oldest, mark.at.get());
  }
  QueueMark* choice = &block.marks.back();
  Ticks smallest_gap = std::numeric_limits<Ticks>::max();
  for (QueueMark& mark : block.marks) {
    const Ticks at = mark.at.get();
    if (at == oldest) continue;
    Ticks next = block.last_entered_at.get();
    for (const QueueMark& other : block.marks) {
      if (other.at.get() > at) next = std::min(next, other.at.get());
    }
    if (next - at < smallest_gap) {
      smallest_gap = next - at;
      choice = &mark;
    }
  }
  return *choice;
}

}  // namespace

Group::Group(Recorder& recorder, std::uint32_t pool, const Label& label, Group* next, std::optional<std::size_t> lane)
    : label_(label), next_(next), block_(recorder.lease<GroupBlock>()), recorder_(recorder), lane_(lane) {
  block_->label.set(label.id);
  block_->pool.set(pool);
}

void Group::close_mark(Ticks at) {
  QueueMark& mark = least_useful_mark(*block_);
  mark.count.set(0);
  mark.at.set(block_->last_entered_at.get());
  mark.count.set(block_->entered.get());
  block_->mark_opened_at.set(at);
  recorder_.calibrate(at);
}

void Group::set_queue_limit(Span limit) {
  const std::uint64_t stored = static_cast<std::uint64_t>(std::max(limit, Span(0)).count()) + 1;
  block_->queue_limit.set(std::max(block_->queue_limit.get(), stored));
}

void Group::set_delayed(std::uint64_t count, Time next_due) {
  if (count != 0) block_->next_due.set(static_cast<std::uint64_t>(next_due.count()));
  block_->delayed.set(count);
}

std::shared_ptr<PoolWriter> PoolWriter::make(std::string_view name, bool is_probe) {
  return {new PoolWriter(name, is_probe), [](PoolWriter* pool) {
            std::unique_ptr<PoolWriter> owner(pool);
            pool->block_->destroyed.set(1);
            if (pool->lost_work()) pool->recorder_.keep(std::move(owner));
          }};
}

PoolWriter::PoolWriter(std::string_view name, bool is_probe)
    : recorder_(Recorder::instance()), block_(recorder_.lease<PoolBlock>()), id_(recorder_.next_owner_id()) {
  block_->name.set(name);
  block_->is_probe.set(is_probe ? 1 : 0);
  block_->queue_capacity.set(no_limit);
  block_->id.set(id_);
}

// Clears the id before the tallies are released, or a reader would mistake their absence for lost tasks.
PoolWriter::~PoolWriter() {
  block_->id.set(0);
  const bool was_used = !groups_.empty() || thread_start_failures() != 0;
  if (!was_used || is_inherited()) return;
  if (lanes_) {
    for (const LaneWriter& lane : *lanes_) block_->submitted.bump(lane.block().submitted.get());
  }
  had_memory_for([this] { add_to_totals(recorder_, *block_, tallies_); });
}

bool PoolWriter::lost_work() const {
  return block_->abandoned.get() != 0 ||
         block_->shared.outcomes[static_cast<std::size_t>(Outcome::discarded)].get() != 0;
}

Group& PoolWriter::add_group(std::atomic<Group*>& bucket, const Label& label, const LaneWriter* lane) {
  // A plug-in that submits to its host's pool leaves its label there, and may start a worker that runs its code.
  if (!is_inherited() && &recorder_ != &Recorder::instance()) keep_binary_loaded();
  // In a forked child, an inherited pool's lock may be held by a thread that exists only in the parent.
  const std::unique_lock lock = is_inherited() ? std::unique_lock(mutex_, std::try_to_lock) : std::unique_lock(mutex_);
  for (Group* group = bucket; group != nullptr; group = group->next_) {
    if (&group->label_ == &label) return *group;
  }
  bucket = &groups_.emplace_front(recorder_, id_, label, bucket,
                                  lane != nullptr ? std::optional(lane->index_) : std::nullopt);
  return groups_.front();
}

std::deque<LaneWriter>& PoolWriter::open_lanes(std::size_t count) {
  const std::lock_guard lock(mutex_);
  if (!lanes_) {
    recorder_.raise_format_version();
    auto lanes = std::make_unique<std::deque<LaneWriter>>();
    for (std::size_t index = 0; index < count; ++index) lanes->emplace_back(recorder_, id_, index);
    block_->lanes.set(count);
    lanes_ = std::move(lanes);
  }
  return *lanes_;
}

Lease<SuspendedBlock> PoolWriter::lease_suspended_block() {
  Lease<SuspendedBlock> block = recorder_.lease<SuspendedBlock>();
  block->pool.set(id_);
  return block;
}

// The lanes are passed on even if the record had no room for them. Any that open meanwhile make the reading void.
Ledger PoolWriter::ledger() const {
  for (;;) {
    std::vector<const LaneBlock*> lanes;
    if (const std::lock_guard lock(mutex_); lanes_) {
      for (const LaneWriter& lane : *lanes_) lanes.push_back(&lane.block());
    }
    const Ledger ledger = recorder_.ledger_of(*block_, lanes);
    if (block_->lanes.get() == lanes.size()) return ledger;
  }
}

void PoolWriter::count_retired(Word& in_hand, Word& left, Subject task, Outcome outcome) {
  in_hand.set(1);
  left.bump();
  block_->shared.outcomes[static_cast<std::size_t>(outcome)].add();
  in_hand.set(0);
  const EventKind kind = outcome == Outcome::returned ? EventKind::handed_back : EventKind::finished;
  ThreadWriter::current().event(kind, now(), task, outcome);
}

void PoolWriter::retire(Group& group, TaskId task, Outcome outcome) {
  count_retired(block_->in_hand, block_->left, {id_, task, group.label_.id}, outcome);
  if (outcome == Outcome::discarded) group.block_->discarded.add();
}

void PoolWriter::retire(LaneWriter& lane, LabelId label, TaskId task, Outcome outcome) {
  count_retired(lane.block().in_hand, lane.block().left, {id_, task, label}, outcome);
}

void PoolWriter::reject(Group& group, TaskId task, Rejection reason) {
  if (is_inherited()) return;  // this record does not know the pool
  block_->rejected[static_cast<std::size_t>(reason)].add();
  const PoolId feeder = ThreadWriter::current().pool_of_running_task();
  if (reason == Rejection::shut_down && feeder != 0 && feeder != id_) {
    group.block_->late_from.set(feeder);
    group.block_->late.add();
  }
  ThreadWriter::current().event(EventKind::rejected, now(), {id_, task, group.label_.id}, reason);
}

void PoolWriter::abandon(Group& group) {
  group.block_->abandoned.add();
  block_->abandoned.add();
}

void PoolWriter::set_state(PoolState state) {
  const Ticks at = now();
  if (block_->shutdown_at.get() == 0) block_->shutdown_at.set(at);
  if (state == PoolState::stop) block_->stop_at.set(at);
  if (state == PoolState::terminated) block_->terminated_at.set(at);
  block_->state.set(static_cast<std::uint64_t>(state));

  // The event carries the name, since history outlasts the pool's block.
  EventValues values{};
  had_memory_for([&] {
    const std::string name = block_->name.get();
    const std::string_view start = cut(name, sizeof values);
    std::memcpy(values.data(), start.data(), start.size());
  });
  ThreadWriter::current().rare_event(EventKind::state_changed, at, {.pool = id_}, state, values);
}

void PoolWriter::set_drain_deadline(std::optional<Time> deadline) {
  block_->drain_deadline.set(static_cast<std::uint64_t>(deadline.value_or(Time(0)).count()));
}

void PoolWriter::set_sizes(const PoolSizes& sizes) {
  block_->core_threads.set(sizes.core_threads);
  block_->max_threads.set(sizes.max_threads);
  block_->queue_capacity.set(sizes.queue_capacity);
}

void PoolWriter::reconfigured(const PoolSizes& sizes, bool accepted) {
  ThreadWriter::current().rare_event(accepted ? EventKind::reconfigured : EventKind::reconfigure_refused, now(),
                                     {.pool = id_}, 0,
                                     {sizes.core_threads, sizes.max_threads, sizes.queue_capacity,
                                      static_cast<std::uint64_t>(sizes.keep_alive.count())});
}

std::optional<Span> PoolWriter::mean_run_time() {
  std::uint64_t total = 0;
  std::uint64_t runs = 0;
  const auto add = [&](const Tally& tally) {
    total += tally.run_time.total.get();
    for (const Word& bucket : tally.run_time.buckets) runs += bucket.get();
  };
  add(block_->shared);
  const std::lock_guard lock(mutex_);
  for (const Lease<TallyBlock>& block : tallies_) add(block->tally);
  if (runs == 0) return std::nullopt;
  return recorder_.span_of(total / runs);
}

TallyBlock* PoolWriter::borrow_tally() {
  const std::lock_guard lock(mutex_);
  if (!free_tallies_.empty()) {
    TallyBlock* tally = free_tallies_.back();
    free_tallies_.pop_back();
    return tally;
  }
  TallyBlock* tally = nullptr;
  had_memory_for([&] {
    tallies_.reserve(std::bit_ceil(tallies_.size() + 1));
    free_tallies_.reserve(tallies_.capacity());
    Lease<TallyBlock> block = recorder_.lease<TallyBlock>();
    if (!block.is_listed()) return;
    block->pool.set(id_);
    tally = &*tallies_.emplace_back(std::move(block));
  });
  return tally;
}

void PoolWriter::return_tally(TallyBlock& tally) {
  if (is_inherited()) return;
  const std::lock_guard lock(mutex_);
  free_tallies_.push_back(&tally);
}

}  // namespace poolstat::record
