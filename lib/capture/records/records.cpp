#include "capture/records/records.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include "capture/procfs/access.hpp"
#include "capture/procfs/files.hpp"
#include "capture/records/owner.hpp"
#include "capture/records/rebase.hpp"
#include "capture/records/settled_reading.hpp"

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

template <class T>
void append(std::vector<T>& to, std::vector<T>& from) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

// A thread has a slot in each record whose code it has run.
void merge(record::Thread& into, record::Thread& slot) {
  into.tid = slot.tid;
  if (slot.worker_of != 0) into.worker_of = slot.worker_of;
  if (slot.wait.kind != record::WaitKind::none) into.wait = slot.wait;
  if (slot.loop) into.loop = slot.loop;
  append(into.tasks, slot.tasks);
  append(into.locks, slot.locks);
  std::ranges::stable_sort(into.tasks, {}, &record::Task::started_at);
}

// Task traffic must not push the rarer events out.
void keep_latest_events(std::vector<record::Event>& events) {
  std::size_t traffic = 500, rare = 200;
  std::ranges::stable_sort(events, {}, &record::Event::at);
  std::vector<record::Event> kept;
  std::ranges::reverse(events);
  for (record::Event& event : events) {
    const bool is_traffic = event.kind <= record::EventKind::handed_back || event.kind == record::EventKind::suspended;
    std::size_t& room = is_traffic ? traffic : rare;
    if (room == 0) continue;
    --room;
    kept.push_back(std::move(event));
  }
  events.assign(kept.rbegin(), kept.rend());
}

}  // namespace

bool is_named_as_record(std::string_view link) {
  link = without_deleted(link);
  return link == "/memfd:" + std::string(record::memfd_name) || link.ends_with(record::file_suffix);
}

void mark_incomplete(const std::string& reason, model::Snapshot& snapshot) {
  snapshot.processes.front().incomplete = true;
  std::erase(snapshot.unknowns, reason);
  snapshot.unknowns.insert(snapshot.unknowns.begin(), reason);
}

void add_unknowns(const RecordReading& reading, model::Snapshot& snapshot) {
  snapshot.unknowns.insert(snapshot.unknowns.end(), reading.unknowns.begin(), reading.unknowns.end());
  if (!reading.failure.empty()) mark_incomplete(reading.failure, snapshot);
}

Records::Records(Proc proc) : proc_(std::move(proc)) {
  try {
    add_open_records();
  } catch (const ReadFailure& failure) {
    search_failure_ = failure.what();
  }
}

void Records::add_open_records() {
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
    add_reader(file);
  }
}

Records::Records(std::span<const ScopedDescriptor> files, Span age, std::map<Pid, Pid> ids)
    : core_age_(age), core_ids_(std::move(ids)) {
  for (const ScopedDescriptor& file : files) add_reader(file);
}

void Records::add_reader(const ScopedDescriptor& file) {
  if (readers_.size() + unread_.size() >= record_limit) {
    if (readers_.size() + unread_.size() == record_limit)
      unread_.push_back("only " + std::to_string(record_limit) + " flight records were read, the limit");
    return;
  }
  try {
    record::Reader reader(file.get());
    if (!proc_ || reader.owner().pid == proc_->inner_id(proc_->pid())) readers_.push_back(std::move(reader));
  } catch (const record::BadRecord& error) {
    unread_.push_back(std::string("a flight record could not be read: ") + error.what());
  } catch (const std::system_error& error) {
    throw ReadFailure(error.what());
  }
}

bool Records::empty() const {
  if (!search_failure_.empty()) throw ReadFailure(search_failure_);
  return readers_.empty() && unread_.empty();
}

bool Records::owner_is_alive() const {
  return proc_ ? proc_->is_alive() : file_of_unseen_owner_ && is_locked_by_owner(file_of_unseen_owner_);
}

std::string Records::failure() const {
  if (!search_failure_.empty()) return search_failure_;
  if (!unread_.empty()) return unread_.front();
  return std::ranges::any_of(readers_, &record::Reader::is_damaged) ? std::string(record::damage_note) : "";
}

Records Records::search(const Proc& proc) {
  Records records(proc);
  if (!records.empty()) return records;
  for (const Mapping& mapping : parse_maps(proc.read("maps"))) {
    if (mapping.offset != 0 || !mapping.shared || !is_named_as_record(mapping.path)) continue;
    ScopedDescriptor file = open_regular(proc.mapped_file(mapping));
    if (!file) file = open_regular(proc.path("root") + mapping.path);
    if (file) {
      records.add_reader(file);
    } else if (records.unknowns_.empty()) {
      records.unknowns_.emplace_back(
          "the process has closed the descriptor of its flight record, which can now be read only with "
          "CAP_SYS_ADMIN; with POOLSTAT_DIR set it would be found by name");
    }
  }
  return records;
}

Records Records::open(const Proc& proc) {
  Records records = search(proc);
  if (!records.readers_.empty()) return records;
  if (records.refused_) throw CaptureError(explain_refusal(proc));
  if (!records.unread_.empty()) throw CaptureError(records.unread_.front());
  if (!records.unknowns_.empty()) throw CaptureError(records.unknowns_.front());
  throw CaptureError("process " + std::to_string(proc.pid()) +
                     " has no flight record: it does not use poolstat::executor, or has made no pool yet");
}

Records::Records(const std::string& path) {
  ScopedDescriptor file = open_regular(path);
  if (!file)
    throw CaptureError("cannot read " + path + ": " +
                       (errno == EINVAL ? "it is not a regular file" : std::strerror(errno)));
  try {
    readers_.emplace_back(file.get());
  } catch (const record::BadRecord& error) {
    throw CaptureError(path + ": " + error.what());
  }
  OwnerSearch owner = find_owner(readers_.front(), file);
  proc_ = std::move(owner.proc);
  doubt_about_owner_ = std::move(owner.doubt);
  if (!doubt_about_owner_.empty()) file_of_unseen_owner_ = std::move(file);
}

Pid Records::outer_id(Pid inner) const {
  if (const auto found = core_ids_.find(inner); found != core_ids_.end()) return found->second;
  return proc_ && proc_->namespace_depth() != 0 ? proc_->thread_known_as(inner).value_or(inner) : inner;
}

bool Records::says_ready() { return std::ranges::all_of(readers_, &record::Reader::says_ready); }

std::vector<record::Pool> Records::read_totals() {
  std::vector<record::Pool> totals;
  for (record::Reader& reader : readers_) {
    std::vector<record::Pool> part = reader.read_totals();
    append(totals, part);
  }
  return totals;
}

RecordReading Records::read(bool with_last_events, Moment moment) {
  RecordReading reading{.unknowns = unknowns_};
  reading.unknowns.insert(reading.unknowns.end(), unread_.begin(), unread_.end());
  for (std::size_t index = 0; index < readers_.size(); ++index) {
    const ProcLiveness liveness(proc_);
    record::Contents contents =
        moment == Moment::settled ? read_when_settled(readers_[index], liveness) : readers_[index].read(liveness);
    std::vector<record::Event> events;
    if (with_last_events) keep_latest_events(events = readers_[index].read_events());
    record::Time origin = contents.read_at;
    if (!proc_ && doubt_about_owner_.empty() && !contents.is_copy && !events.empty()) {
      origin = std::max(events.back().at, core_age_ ? origin - *core_age_ : events.back().at);
    }
    const Rebase rebase(index, origin);
    reading.is_copy = contents.is_copy;
    for (record::Event& event : events) {
      rebase(event);
      event.tid = outer_id(event.tid);
    }
    append(reading.recording.events, events);
    if (auto& lifecycle = contents.lifecycle) {
      rebase(*lifecycle);
      for (Pid& tid : lifecycle->tids) tid = outer_id(tid);
      reading.recording.lifecycle = std::move(lifecycle);
    }
    std::ranges::for_each(contents.pools, rebase);
    std::ranges::for_each(contents.awaits, rebase);
    std::ranges::for_each(contents.hold_counters, rebase);
    for (record::HoldCounter& counter : contents.hold_counters) {
      for (record::Hold& hold : counter.holds) hold.tid = outer_id(hold.tid);
    }
    for (record::Thread& slot : contents.threads) {
      rebase(slot);
      slot.tid = outer_id(slot.tid);
      if (auto& notifier = slot.wait.last_notifier) notifier->tid = outer_id(notifier->tid);
      if (slot.loop) reading.recording.loops.push_back(*slot.loop);
      if (slot.died) {
        reading.recording.dead_threads.push_back(std::move(slot));
      } else {
        merge(reading.slots[slot.tid], slot);
      }
    }
    append(reading.recording.pools, contents.pools);
    append(reading.recording.awaits, contents.awaits);
    append(reading.recording.hold_counters, contents.hold_counters);
    append(reading.unknowns, contents.unknowns);
  }
  keep_latest_events(reading.recording.events);
  reading.failure = failure();
  return reading;
}

model::History Records::read_history() {
  std::vector<std::vector<record::Event>> batches;
  batches.reserve(readers_.size());
  for (record::Reader& reader : readers_) batches.push_back(reader.read_events(record::Cuts::marked));
  if (!first_event_at_) {
    for (const auto& batch : batches) {
      if (!batch.empty()) first_event_at_ = std::min(first_event_at_.value_or(batch.front().at), batch.front().at);
    }
  }
  model::History history{.pid = owner()};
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
