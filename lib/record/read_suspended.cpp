// Suspended tasks, folded while they are still numbers, so that 100,000 of them cost no more text than a few.
#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "record/await_folding.hpp"
#include "record/read_parts.hpp"

namespace poolstat::record {
namespace {

constexpr std::size_t names_for_one_site = 8;    // With more, such as "session-1234", the tasks go by their site.
constexpr std::size_t max_await_nodes = 10'000;  // and groups, of which there are never more than nodes

// A SuspendedSlot as it was read, or in the same terms a join or something that is awaited.
struct AwaitEntry {
  AwaitNodeKind kind = AwaitNodeKind::suspended;
  std::uint64_t since = 0, task = 0, subject = 0, what = 0, awaited = 0, awaited_subject = 0;

  [[nodiscard]] AwaitKind awaits() const {
    return stored_enum(high_half(what) & 0xffU, AwaitKind::outside_work).value_or(AwaitKind::foreign);
  }
  [[nodiscard]] bool has_flag(std::uint32_t flag) const { return (high_half(what) >> 8U & flag) != 0; }
  [[nodiscard]] bool has_target() const {
    return awaits() != AwaitKind::sleep && awaits() != AwaitKind::foreign && awaits() != AwaitKind::outside_work;
  }
};

struct JoinInput {
  TaskId join = 0;
  std::uint64_t what = 0, awaited = 0, awaited_subject = 0;
};

std::vector<AwaitEntry> read_slots(const View& view, const std::map<PoolId, Pool*>& pools) {
  std::vector<AwaitEntry> entries;
  for (const SuspendedBlock* block : view.suspended) {
    for (const SuspendedSlot& slot : block->slots) {
      const Ticks since = slot.since.get();
      if (since == 0) continue;
      const AwaitEntry entry{AwaitNodeKind::suspended,  since,           slot.task.get(),
                             slot.subject.get(),        slot.what.get(), slot.awaited.get(),
                             slot.awaited_subject.get()};
      if (slot.since.get() == since && pools.contains(high_half(entry.subject))) entries.push_back(entry);
    }
  }
  return entries;
}

std::vector<JoinInput> read_join_inputs(const View& view) {
  std::vector<JoinInput> inputs;
  for (const JoinInputBlock* block : view.join_inputs) {
    const JoinInput input{block->join.get(), block->what.get(), block->awaited.get(), block->awaited_subject.get()};
    if (input.join != 0 && block->join.get() == input.join) inputs.push_back(input);
  }
  std::ranges::stable_sort(inputs, {}, &JoinInput::join);
  return inputs;
}

// Entries that are shown as one.
class EntrySum {
 public:
  void add(const AwaitEntry& entry) {
    if (count_++ == 0) oldest_ = entry;
    names_differ_ = names_differ_ || entry.subject != oldest_.subject;
    awaited_names_differ_ = awaited_names_differ_ || entry.awaited_subject != oldest_.awaited_subject;
    last_wake_ = std::max(last_wake_, entry.awaited);
    if (entry.since < oldest_.since) oldest_ = entry;
  }

  [[nodiscard]] const AwaitEntry& oldest() const { return oldest_; }

  [[nodiscard]] SuspendedGroup describe(View& view) const {
    const View::Naming& label = view.label(low_half(oldest_.subject));
    SuspendedGroup group{.name = names_differ_ ? "" : label.name, .site = label.site, .count = count_};
    if (oldest_.kind != AwaitNodeKind::suspended) return group;
    group.since = view.time_of(oldest_.since);
    group.is_coroutine = oldest_.has_flag(SuspendedSlot::is_coroutine);
    group.is_protected = oldest_.has_flag(SuspendedSlot::is_protected);
    group.stop_requested = oldest_.has_flag(SuspendedSlot::stop_requested);
    for (LabelId id = low_half(oldest_.what); id != 0 && group.stack.size() <= max_await_depth;) {
      const View::Naming& frame = view.label(id);
      group.stack.push_back({frame.name, frame.site});
      id = frame.awaited_at;
    }
    group.frames_left_out = high_half(oldest_.what) >> 16U;
    group.awaits = oldest_.awaits();
    if (group.awaits == AwaitKind::sleep) group.wakes_at = stored_span(last_wake_);
    if (!oldest_.has_target()) return group;
    const View::Naming& awaited = view.label(low_half(oldest_.awaited_subject));
    if (!awaited_names_differ_) group.awaited_name = awaited.name;
    group.awaited_site = awaited.site;
    group.awaited_pool = high_half(oldest_.awaited_subject);
    return group;
  }

 private:
  AwaitEntry oldest_;
  std::uint64_t count_ = 0, last_wake_ = 0;
  bool names_differ_ = false, awaited_names_differ_ = false;
};

class SuspendedReader {
 public:
  SuspendedReader(View& view, Contents& contents) : view_(view), contents_(contents) {
    for (Pool& pool : contents.pools) pools_[pool.id] = &pool;
    for (const Thread& thread : contents.threads) {
      for (const Task& task : thread.tasks) running_.emplace(task.id);
    }
    view.refresh();
    entries_ = read_slots(view, pools_);
    inputs_ = read_join_inputs(view);
    view.refresh();  // for the labels of the newest
    std::ranges::sort(entries_, {}, id_and_pool);
    slot_count_ = entries_.size();
    fold_labels();
  }

  void add_groups() {
    std::map<Key, EntrySum> sums;
    for (AwaitEntry entry : std::span(entries_).first(slot_count_)) {
      if (entry.awaits() == AwaitKind::turn) entry.awaited_subject = 0;  // so that a serial queue is one group
      const Key key = key_of(entry);
      if (sums.size() < max_await_nodes || sums.contains(key)) sums[key].add(entry);
    }
    for (const auto& [key, sum] : sums)
      pools_.at(high_half(sum.oldest().subject))->suspended.push_back(sum.describe(view_));
    for (Pool& pool : contents_.pools) {
      std::ranges::stable_sort(pool.suspended, [](const SuspendedGroup& one, const SuspendedGroup& other) {
        return std::tie(other.count, one.since) < std::tie(one.count, other.since);
      });
    }
  }

  void add_graph() {
    std::vector<std::pair<Wait*, std::uint32_t>> waits;
    for (Thread& thread : contents_.threads) {
      if (const auto vertex = vertex_awaited_by(thread.wait)) waits.emplace_back(&thread.wait, *vertex);
    }
    // Each vertex may add entries for what it awaits, and those get their vertices in turn.
    while (graph_.vertices.size() < entries_.size()) add_vertex(AwaitEntry(entries_[graph_.vertices.size()]));
    const Folding folding = fold(graph_);
    for (const auto& [wait, vertex] : waits) wait->await = AwaitId{folding.class_of[vertex]} + 1;
    add_nodes(folding);
  }

 private:
  using Key = std::array<std::uint64_t, 5>;

  static std::pair<TaskId, PoolId> id_and_pool(const AwaitEntry& entry) {
    return {entry.task, high_half(entry.subject)};
  }

  void fold_labels() {
    std::set<LabelId> labels;
    for (const AwaitEntry& entry : entries_) {
      labels.insert(low_half(entry.subject));
      if (entry.has_target()) labels.insert(low_half(entry.awaited_subject));
    }
    for (const JoinInput& input : inputs_) labels.insert(low_half(input.awaited_subject));
    std::map<std::pair<std::string, std::uint32_t>, std::vector<LabelId>> by_site;
    for (const LabelId label : labels) {
      const Site& site = view_.label(label).site;
      by_site[{site.file, site.line}].push_back(label);
    }
    for (const auto& [site, names] : by_site) {
      if (names.size() <= names_for_one_site) continue;
      for (const LabelId label : names) folded_labels_[label] = names.front();
    }
  }

  // The same pool, with the label that stands for this one.
  [[nodiscard]] std::uint64_t folded(std::uint64_t subject) const {
    const auto found = folded_labels_.find(low_half(subject));
    return found != folded_labels_.end() ? pack(high_half(subject), found->second) : subject;
  }

  [[nodiscard]] Key key_of(const AwaitEntry& entry) const {
    return {static_cast<std::uint64_t>(entry.kind), folded(entry.subject), entry.what,
            entry.has_target() ? folded(entry.awaited_subject) : 0, 0};
  }

  // A running task is an end of its own, and a short sleep is not taken for a long one.
  [[nodiscard]] Key vertex_key_of(const AwaitEntry& entry) const {
    Key key = key_of(entry);
    if (entry.kind == AwaitNodeKind::task && running_.contains(entry.task)) key.back() = entry.task;
    if (entry.kind == AwaitNodeKind::suspended && entry.awaits() == AwaitKind::sleep) {
      const Span length = std::max(stored_span(entry.awaited) - view_.time_of(entry.since), Span::zero());
      key.back() = std::bit_width(static_cast<std::uint64_t>(length / std::chrono::seconds(1)));
    }
    return key;
  }

  [[nodiscard]] std::optional<std::uint32_t> find_slot(TaskId task, PoolId pool) const {
    const auto slots = std::span(entries_).first(slot_count_);
    const auto found = std::ranges::lower_bound(slots, std::pair(task, pool), {}, id_and_pool);
    if (found == slots.end() || id_and_pool(*found) != std::pair(task, pool)) return std::nullopt;
    return static_cast<std::uint32_t>(found - slots.begin());
  }

  std::uint32_t add_entry(AwaitNodeKind kind, TaskId id, std::uint64_t subject) {
    entries_.push_back({.kind = kind, .task = id, .subject = subject});
    return static_cast<std::uint32_t>(entries_.size() - 1);
  }

  [[nodiscard]] std::span<const JoinInput> inputs_of(TaskId join) const {
    return std::ranges::equal_range(inputs_, join, {}, &JoinInput::join);
  }

  std::uint32_t vertex_of(AwaitKind kind, TaskId id, std::uint64_t subject) {
    if (kind == AwaitKind::promise) return add_entry(AwaitNodeKind::promise, id, low_half(subject));
    if (kind != AwaitKind::join) {
      const auto slot = find_slot(id, high_half(subject));
      return slot ? *slot : add_entry(AwaitNodeKind::task, id, subject);
    }
    const auto [join, is_new] = joins_.try_emplace(id);
    if (is_new) {
      const auto inputs = inputs_of(id);
      const bool needs_any = !inputs.empty() && high_half(inputs.front().what) != 0;
      join->second = add_entry(needs_any ? AwaitNodeKind::any : AwaitNodeKind::all, id, 0);
    }
    return join->second;
  }

  std::optional<std::uint32_t> vertex_awaited_by(const Wait& wait) {
    if (wait.kind == WaitKind::future) return find_slot(wait.task, wait.pool);
    if (wait.kind == WaitKind::join) return vertex_of(AwaitKind::join, wait.task, 0);
    if (wait.kind == WaitKind::promise) return vertex_of(AwaitKind::promise, wait.task, label_of_wait(wait));
    return std::nullopt;
  }

  [[nodiscard]] LabelId label_of_wait(const Wait& wait) const {
    for (const ThreadBlock* thread : view_.threads) {
      const auto label = static_cast<LabelId>(thread->wait.label.get());
      if (thread->wait.task.get() == wait.task) return label;
    }
    return 0;
  }

  void add_vertex(const AwaitEntry& entry) {
    const std::size_t first = graph_.targets.size();
    if (entry.kind == AwaitNodeKind::suspended && entry.has_target()) {
      graph_.targets.push_back(vertex_of(entry.awaits(), entry.awaited, entry.awaited_subject));
    } else if (entry.kind == AwaitNodeKind::all || entry.kind == AwaitNodeKind::any) {
      for (const JoinInput& input : inputs_of(entry.task)) {
        const AwaitKind kind = stored_enum(low_half(input.what), AwaitKind::join).value_or(AwaitKind::task);
        graph_.targets.push_back(vertex_of(kind, input.awaited, input.awaited_subject));
      }
    }
    graph_.vertices.push_back({.key = keys_.try_emplace(vertex_key_of(entry), keys_.size()).first->second,
                               .needs_any = entry.kind == AwaitNodeKind::any,
                               .first_target = static_cast<std::uint32_t>(first),
                               .target_count = static_cast<std::uint32_t>(graph_.targets.size() - first)});
  }

  void add_nodes(const Folding& folding) {
    std::vector<EntrySum> sums(std::min(folding.representatives.size(), max_await_nodes));
    if (sums.size() < folding.representatives.size())
      contents_.unknowns.emplace_back("The suspended tasks wait in too many different ways: some were only counted.");
    for (std::size_t vertex = 0; vertex < entries_.size(); ++vertex) {
      if (folding.class_of[vertex] < sums.size()) sums[folding.class_of[vertex]].add(entries_[vertex]);
    }
    for (std::size_t index = 0; index < sums.size(); ++index) {
      std::set<AwaitId> targets;
      for (const std::uint32_t target : graph_.targets_of(folding.representatives[index]))
        targets.insert(AwaitId{folding.class_of[target]} + 1);
      const AwaitEntry& oldest = sums[index].oldest();
      contents_.awaits.push_back({.id = index + 1,
                                  .kind = oldest.kind,
                                  .pool = high_half(oldest.subject),
                                  .task = oldest.task,
                                  .group = sums[index].describe(view_),
                                  .targets = {targets.begin(), targets.end()}});
    }
  }

  View& view_;
  Contents& contents_;
  std::map<PoolId, Pool*> pools_;
  std::set<TaskId> running_;
  std::vector<AwaitEntry> entries_;  // one for each vertex; the slots come first, in order of id and pool
  std::size_t slot_count_ = 0;
  std::vector<JoinInput> inputs_;  // in order of join
  std::unordered_map<TaskId, std::uint32_t> joins_;
  std::unordered_map<LabelId, LabelId> folded_labels_;
  std::map<Key, std::uint32_t> keys_;
  AwaitGraph graph_;
};

}  // namespace

void read_suspended(View& view, Contents& contents) {
  SuspendedReader reader(view, contents);
  reader.add_groups();
  reader.add_graph();
}

}  // namespace poolstat::record
