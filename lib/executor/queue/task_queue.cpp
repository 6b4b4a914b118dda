#include "executor/queue/task_queue.hpp"

namespace poolstat::detail {

TaskQueue::TaskQueue(Pool& pool, record::PoolWriter& record, QueueOrder order, std::size_t core_threads)
    : pool_(pool), record_(record), order_(order) {
  constexpr std::size_t max_lanes = 256;  // further workers share
  const std::size_t count = order == QueueOrder::any ? std::clamp<std::size_t>(core_threads, 1, max_lanes) : 1;
  while (lanes_.size() < count) lanes_.push_back(std::make_unique<Lane>(pool, lanes_.size()));
  if (order == QueueOrder::any) open_lanes_now();
}

[[gnu::noinline]] void TaskQueue::open_lanes_now() {
  std::deque<record::LaneWriter>& writers = record_.open_lanes(lanes_.size());
  const BothLocks locks(*this);
  if (are_lanes_open_) return;
  for (std::size_t i = 0; i < lanes_.size(); ++i) lanes_[i]->record = &writers[i];
  are_lanes_open_ = true;
}

std::size_t TaskQueue::registered_count() const {
  std::size_t count = 0;
  for (const std::unique_ptr<Lane>& lane : lanes_) count += lane->registered_count();
  return count;
}

void TaskQueue::for_each_registered(const std::function<void(RegisteredTask&)>& visit) {
  for (const std::unique_ptr<Lane>& lane : lanes_) lane->for_each_registered(visit);
}

void TaskQueue::track_position(Cell& stored, Place place) {
  TaskState& state = *stored.state;
  if (state.kind() == TaskState::Kind::started_coroutine) return;  // nothing but a worker takes it out
  state.queued_cell = &stored;
  state.place = place;
  state.move_to(pool_, stored);
  if (const Extras* extras = state.extras()) {
    if (extras->queue_limit) stored.group->set_queue_limit(extras->queue_limit->nanoseconds());
    if (extras->skips_drain() || extras->is_periodic()) has_seen_shutdown_options_ = true;
  }
}

TaskQueue::Ordered& TaskQueue::ordered(Place place) {
  if (place == Place::ready) return by_priority_;
  return place == Place::delayed ? delayed_ : kept_;
}

// The node is allocated before store(), so that a move between two places fails, if at all, before anything has
// changed.
TaskQueue::Ordered::node_type TaskQueue::make_node() {
  if (spare_node_) return std::move(spare_node_);
  Ordered one;
  return one.extract(one.try_emplace({}).first);
}

void TaskQueue::reserve() {
  if (order_ == QueueOrder::priority) {
    spare_node_ = make_node();
  } else {
    fifo_.reserve();
  }
}

Cell& TaskQueue::store(Ordered::node_type node, Cell& cell, Place place, std::int64_t rank) {
  node.key() = {rank, next_sequence_++};
  node.mapped() = {std::move(cell), node.key()};
  Cell& stored = ordered(place).insert(std::move(node)).position->second;
  track_position(stored, place);
  return stored;
}

int TaskQueue::priority_in_queue(const Cell& stored) {
  return static_cast<int>(-static_cast<const OrderedCell&>(stored).key.first);
}

[[gnu::noinline]] void TaskQueue::admit_by_priority(Cell& cell, Arrival arrival) {
  if (!cell.state) cell.state = StateRef(new TaskState);  // to hold its position
  Ordered::node_type node = make_node();
  if (arrival == Arrival::submitted) record_.begin_admission();
  Cell& stored = store(std::move(node), cell, Place::ready, -std::int64_t{priority_of(cell)});
  stored.group->enter(stored.queued_at);
  if (arrival == Arrival::submitted) record_.end_admission();
  if (arrival == Arrival::woken) record_.count_woken();
  publish();
}

void TaskQueue::admit_unqueued(Cell& cell) {
  record_.begin_admission();
  if (cell.state) track_position(cell, Place::none);
  cell.group->enter(cell.queued_at);
  record_.end_admission();
}

void TaskQueue::take_unqueued(Cell& cell, record::TaskRecorder& task_recorder) {
  task_recorder.take();
  cell.group->leave();
}

void TaskQueue::retire_unqueued(Cell& cell, Outcome outcome) {
  cell.group->leave();
  record_.retire(*cell.group, cell.id, static_cast<record::Outcome>(outcome));
}

void TaskQueue::admit_delayed(Cell& cell) {
  const Time due = extras_of(cell)->timing->due;
  Ordered::node_type node = make_node();
  due_by_group_.emplace(cell.group, due);
  record_.begin_admission();
  const Cell& stored = store(std::move(node), cell, Place::delayed, due.count());
  record_.end_admission();
  record_delayed(*stored.group, stored.group->delayed() + 1);
}

void TaskQueue::record_delayed(record::Group& group, std::uint64_t count) {
  group.set_delayed(count, count != 0 ? due_by_group_.lower_bound({&group, Time::min()})->second : Time());
  record_.set_delayed(delayed_.size());
}

Time TaskQueue::next_due() const { return delayed_.empty() ? never : Time(delayed_.begin()->first.first); }

Cell TaskQueue::extract(Cell& cell) {
  Cell out = std::exchange(cell, {});
  const Place place = out.state ? std::exchange(out.state->place, Place::none) : Place::ready;
  if (const std::optional<std::size_t> lane = out.group->lane()) {
    lanes_[*lane]->note_hole(cell);
    out.group->leave();
    return out;
  }

  Key key;
  if (place == Place::ready && order_ != QueueOrder::priority) {
    fifo_.note_hole();
  } else {
    key = static_cast<OrderedCell&>(cell).key;
    ordered(place).erase(key);
  }
  if (place == Place::ready) {
    count_out_of_ready(out);
  } else if (place == Place::delayed) {
    due_by_group_.erase(due_by_group_.find({out.group, Time(key.first)}));
    record_delayed(*out.group, out.group->delayed() - 1);
  } else {
    out.group->leave();
  }
  return out;
}

void TaskQueue::take_out_of_turn(Cell& stored, Cell& cell, record::TaskRecorder& task_recorder) {
  task_recorder.take();
  cell = extract(stored);
  close_holes();
}

void TaskQueue::make_ready(Cell& delayed) {
  reserve();
  Cell cell = extract(delayed);
  cell.queued_at = record::now();
  cell.group->enter(cell.queued_at);
  if (order_ != QueueOrder::priority) {
    track_position(fifo_.push(cell), Place::ready);
  } else {
    store(make_node(), cell, Place::ready, -std::int64_t{priority_of(cell)});
  }
  publish();
}

void TaskQueue::keep(Cell& cell) {
  Ordered::node_type node = make_node();
  Cell out = extract(cell);
  out.group->enter(out.queued_at);
  store(std::move(node), out, Place::kept, 0);
}

Cell TaskQueue::retire(Cell& cell, Outcome outcome) {
  Cell out = extract(cell);
  if (out.state) out.state->mark_detached();
  record_.retire(*out.group, out.id, static_cast<record::Outcome>(outcome));
  return out;
}

void TaskQueue::retire_if(Place place, Outcome outcome, std::vector<Cell>& retired,
                          const std::function<bool(const Cell&)>& choose) {
  std::size_t count = 0;
  for_each(place, [&](const Cell& cell) { count += !choose || choose(cell) ? 1 : 0; });
  retired.reserve(retired.size() + count);  // so that no task is dropped halfway
  const auto retire_chosen = [&](Cell& cell) {
    if (!choose || choose(cell)) retired.push_back(retire(cell, outcome));
  };
  for_each(place, std::cref(retire_chosen));  // a copy would allocate
  close_holes();
}

void TaskQueue::for_each(Place place, const std::function<void(Cell&)>& visit) {
  if (place == Place::ready && order_ != QueueOrder::priority) {
    fifo_.for_each(visit);
    for (const std::unique_ptr<Lane>& lane : lanes_) lane->for_each_ready(visit);
    return;
  }
  Ordered& cells = ordered(place);
  for (auto next = cells.begin(); next != cells.end();) visit(next++->second);
}

// A cancelled task leaves a hole in the FIFO. If the workers are stuck while tasks keep being posted and cancelled, the
// holes would fill memory unless they were compacted.
void TaskQueue::close_holes() {
  if (fifo_.holes() > std::max<std::size_t>(ready_count(), 512)) fifo_.compact();
}

Cell* TaskQueue::least_urgent() {
  if (!has_ready()) return nullptr;
  if (order_ != QueueOrder::priority) return &fifo_.front();
  return &by_priority_.lower_bound({by_priority_.rbegin()->first.first, 0})->second;
}

void TaskQueue::set_priorities(const std::map<std::uint64_t, int>& by_task) {
  Ordered sorted;
  while (!by_priority_.empty()) {
    Ordered::node_type node = by_priority_.extract(by_priority_.begin());
    OrderedCell& cell = node.mapped();
    if (const auto found = by_task.find(cell.id); found != by_task.end()) {
      node.key().first = cell.key.first = -std::int64_t{found->second};
      if (Extras* extras = extras_of(cell)) extras->priority = found->second;
    }
    sorted.insert(std::move(node));
  }
  by_priority_ = std::move(sorted);
}

}  // namespace poolstat::detail
