// The flight records of a process: one for each copy of the library in it. Reading them needs no ptrace.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "capture/procfs/proc.hpp"
#include "capture/procfs/scoped_descriptor.hpp"
#include "model/report.hpp"
#include "record/reader.hpp"

namespace poolstat::capture {

// All records of a process, merged, with the tool's own thread ids, and with times that count from the reading.
struct RecordReading {
  model::Recording recording;
  std::map<Pid, record::Thread> slots;
  std::vector<std::string> unknowns;
  std::string failure;  // why part of a record was not read; empty if all were read whole
  bool is_copy = false;
};

// Rules out the verdict `ok` for the snapshot's target, and makes `reason` the first of the unknowns.
void mark_incomplete(const std::string& reason, model::Snapshot& snapshot);

// Adds the reading's unknowns to the snapshot, and marks the snapshot incomplete if the reading is.
void add_unknowns(const RecordReading& reading, model::Snapshot& snapshot);

inline constexpr std::size_t record_limit = 100;  // for one process; the writer tries this many file names

bool is_named_as_record(std::string_view path);

class Records {
 public:
  // The records that the process owns and has open. A record that it inherited at fork is left out.
  // Does not throw ReadFailure, so that a caller can still signal the process. empty() and read() report it.
  explicit Records(Proc proc);
  // Like Records(proc), but if no record is open, looks for one in the process's mappings. Reading those can block.
  static Records search(const Proc& proc);
  // Like search(), but throws CaptureError if no record can be read.
  static Records open(const Proc& proc);
  // A record file, of a process that may be long gone. Throws CaptureError.
  explicit Records(const std::string& path);

  // The records in a core of age `age`. `ids` maps the thread ids in the records to those in the core.
  Records(std::span<const ScopedDescriptor> files, Span age, std::map<Pid, Pid> ids);

  [[nodiscard]] Pid owner() const { return proc_ ? proc_->pid() : readers_.front().owner().pid; }
  // True if no record was found, not even a damaged one. Throws ReadFailure if the search itself failed.
  [[nodiscard]] bool empty() const;
  [[nodiscard]] bool owner_is_alive() const;
  // Why the owner of a record file may be alive although it was not found. Empty if it was found, or has ended.
  [[nodiscard]] const std::string& doubt_about_owner() const { return doubt_about_owner_; }
  // Why part of a record has not been read. Empty if all have been read whole so far.
  [[nodiscard]] std::string failure() const;
  [[nodiscard]] const std::vector<std::string>& unknowns() const { return unknowns_; }

  enum class Moment : std::uint8_t { any, settled };  // See settled_reading.hpp.
  // The times of a process that is gone count from the last moment that is known of it.
  RecordReading read(bool with_last_events = false, Moment moment = Moment::any);
  // The events that are new since the last call.
  model::History read_history();
  // As in record::Reader, for all records.
  [[nodiscard]] bool says_ready();
  [[nodiscard]] std::vector<record::Pool> read_totals();

 private:
  [[nodiscard]] Pid outer_id(Pid inner) const;
  void add_open_records();
  void add_reader(const ScopedDescriptor& file);

  std::optional<Proc> proc_;
  std::vector<record::Reader> readers_;
  std::optional<record::Time> first_event_at_;
  std::optional<Span> core_age_;
  std::map<Pid, Pid> core_ids_;
  ScopedDescriptor file_of_unseen_owner_;
  std::string doubt_about_owner_;
  bool refused_ = false;
  std::string search_failure_;
  std::vector<std::string> unread_;  // for each record that was found and not opened, the reason
  std::vector<std::string> unknowns_;
};

}  // namespace poolstat::capture
