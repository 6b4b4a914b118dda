#include "capture/records.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include "capture/access.hpp"
#include "capture/files.hpp"
#include "model/spelling.hpp"

namespace poolstat::capture {
namespace {

class ProcLiveness final : public record::Liveness {
 public:
  explicit ProcLiveness(const std::optional<Proc>& proc) : proc_(proc) {}
  [[nodiscard]] bool thread_exists(std::int32_t tid) const override { return proc_ && proc_->thread_known_as(tid); }
  [[nodiscard]] bool process_is_alive() const override { return proc_ && proc_->is_alive(); }

 private:
  const std::optional<Proc>& proc_;
};

bool is_named_as_record(std::string_view link) {
  link = without_deleted(link);
  return link == "/memfd:" + std::string(record::memfd_name) || link.ends_with(record::file_suffix);
}

// Brings one record's values into the terms that all share: unique ids, one origin of time, a name for every task.
class Rebase {
 public:
  Rebase(std::size_t record_index, record::Time origin)
      : id_mark_(std::uint64_t{record_index} << 56), origin_(origin) {}

  void operator()(record::Pool& pool) const {
    ids(pool.id);
    times(pool.shutdown_at, pool.stop_at, pool.terminated_at, pool.drain_deadline);
    for (auto* groups : {&pool.queued, &pool.delayed, &pool.abandoned, &pool.discarded})
      std::ranges::for_each(*groups, *this);
    for (record::LateFeeder& feeder : pool.late_feeders) {
      ids(feeder.from);
      (*this)(feeder.tasks);
    }
  }
  void operator()(record::TaskGroup& group) const {
    name(group);
    times(group.oldest_submitted_at, group.next_due_at);
  }
  void operator()(record::Thread& thread) const {
    ids(thread.worker_of, thread.wait.pool, thread.wait.task);
    if (thread.wait.kind != record::WaitKind::none) times(thread.wait.since, thread.wait.deadline);
    if (thread.wait.last_notifier) times(thread.wait.last_notifier->at);
    for (record::HeldLock& lock : thread.locks) times(lock.since);
    for (record::Task& task : thread.tasks) {
      name(task);
      ids(task.id, task.pool);
      times(task.started_at, task.stop_requested_at, task.stop_seen_at);
    }
  }
  void operator()(record::HoldCounter& counter) const {
    for (record::Hold& hold : counter.holds) times(hold.since);
  }
  void operator()(record::Event& event) const {
    name(event);
    ids(event.pool, event.task);
    times(event.at);
  }

 private:
  // A damaged record may hold any time at all, and sums of times must not overflow.
  void shift(record::Time& time) const {
    constexpr record::Time limit = std::chrono::years(100);
    time = std::clamp(time, -limit, limit) - std::clamp(origin_, -limit, limit);
  }
  void shift(std::optional<record::Time>& time) const {
    if (time) shift(*time);
  }
  void times(auto&... values) const { (shift(values), ...); }
  void ids(auto&... values) const { ((values = values == 0 ? 0 : values ^ id_mark_), ...); }
  static void name(auto& task) {
    if (task.name.empty()) task.name = model::spell_site(task.site);
  }

  std::uint64_t id_mark_;
  record::Time origin_;
};

template <class T>
void append(std::vector<T>& to, std::vector<T>& from) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

// A thread has a slot in each record whose code it has run.
void merge(record::Thread& into, record::Thread& slot) {
  into.tid = slot.tid;
  if (slot.worker_of != 0) into.worker_of = slot.worker_of;
  if (slot.wait.kind != record::WaitKind::none) into.wait = slot.wait;
  append(into.tasks, slot.tasks);
  append(into.locks, slot.locks);
  std::ranges::stable_sort(into.tasks, {}, &record::Task::started_at);
}

}  // namespace

Records::Records(Proc proc) : proc_(std::move(proc)) {
  const std::string folder = proc_->path("fd/");
  std::set<std::pair<dev_t, ino_t>> seen;
  errno = 0;
  const std::vector<int> numbers = numbered_entries(folder);
  refused_ = numbers.empty() && errno == EACCES;
  for (const int number : numbers) {
    const std::string path = folder + std::to_string(number);
    const auto link = read_link(path);
    if (!link && errno == EACCES) refused_ = true;
    if (!link || !is_named_as_record(*link)) continue;
    const ScopedDescriptor file = open_regular(path);
    if (!file && errno == EACCES) refused_ = true;
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0 || !seen.emplace(status.st_dev, status.st_ino).second) continue;
    try {
      record::Reader reader(file.get());
      if (reader.owner().pid == proc_->inner_id(proc_->pid())) readers_.push_back(std::move(reader));
    } catch (const record::BadRecord& error) {
      unknowns_.push_back(std::string("a flight record could not be read: ") + error.what());
    }
  }
}

Records Records::open(const Proc& proc) {
  Records records(proc);
  if (!records.empty()) return records;
  if (records.refused_) throw CannotLook(explain_refusal(proc));
  if (!records.unknowns_.empty()) throw CannotLook(records.unknowns_.front());
  throw CannotLook("process " + std::to_string(proc.pid()) +
                   " has no flight record: it does not use poolstat::executor, or has made no pool yet");
}

Records::Records(const std::string& path) {
  const ScopedDescriptor file = open_regular(path);
  if (!file)
    throw CannotLook("cannot read " + path + ": " +
                     (errno == EINVAL ? "it is not a regular file" : std::strerror(errno)));
  try {
    readers_.emplace_back(file.get());
  } catch (const record::BadRecord& error) {
    throw CannotLook(path + ": " + error.what());
  }
  const record::Owner owner = readers_.front().owner();
  if (auto proc = Proc::find(owner.pid); proc && proc->first_stat().start_ticks == owner.start_ticks)
    proc_ = std::move(proc);
}

Pid Records::outer_id(Pid inner) const {
  return proc_ && proc_->namespace_depth() != 0 ? proc_->thread_known_as(inner).value_or(inner) : inner;
}

RecordReading Records::read() {
  RecordReading reading{.unknowns = unknowns_};
  for (std::size_t index = 0; index < readers_.size(); ++index) {
    record::Contents contents;
    try {
      contents = readers_[index].read(ProcLiveness(proc_));
    } catch (const record::BadRecord& error) {
      contents.unknowns.push_back(std::string("a flight record could not be read: ") + error.what());
    }
    const Rebase rebase(index, contents.read_at);
    std::ranges::for_each(contents.pools, rebase);
    std::ranges::for_each(contents.hold_counters, rebase);
    for (record::HoldCounter& counter : contents.hold_counters) {
      for (record::Hold& hold : counter.holds) hold.tid = outer_id(hold.tid);
    }
    for (record::Thread& slot : contents.threads) {
      rebase(slot);
      slot.tid = outer_id(slot.tid);
      if (auto& notifier = slot.wait.last_notifier) notifier->tid = outer_id(notifier->tid);
      if (slot.died) {
        reading.recording.dead_threads.push_back(std::move(slot));
      } else {
        merge(reading.slots[slot.tid], slot);
      }
    }
    append(reading.recording.pools, contents.pools);
    append(reading.recording.hold_counters, contents.hold_counters);
    append(reading.unknowns, contents.unknowns);
  }
  return reading;
}

model::History Records::read_history() {
  std::vector<std::vector<record::Event>> batches;
  for (record::Reader& reader : readers_) batches.push_back(reader.read_events());
  if (!first_event_at_) {
    for (const auto& batch : batches) {
      if (!batch.empty()) first_event_at_ = std::min(first_event_at_.value_or(batch.front().at), batch.front().at);
    }
  }
  model::History history;
  for (std::size_t index = 0; index < batches.size(); ++index) {
    std::ranges::for_each(batches[index], Rebase(index, first_event_at_.value_or(record::Time{})));
    append(history.events, batches[index]);
  }
  std::map<Pid, Pid> outer_ids;
  for (record::Event& event : history.events) {
    const auto [known, is_new] = outer_ids.try_emplace(event.tid);
    if (is_new) known->second = outer_id(event.tid);
    event.tid = known->second;
  }
  std::ranges::stable_sort(history.events, {}, &record::Event::at);
  
  return history;
}

}  // namespace poolstat::capture
