// The verdict and its evidence. Every view is drawn from a Report alone, so a saved one reads like a live one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/finding_list.hpp"
#include "model/snapshot.hpp"

namespace poolstat::model {

enum class Status : std::uint8_t { stuck, lost_work, unknown, draining, ok };
enum class Severity : std::uint8_t { error, warning, note };
enum class Certainty : std::uint8_t { seen, inferred };
enum class View : std::uint8_t { verdict, stacks, check };

#define POOLSTAT_ENUMERATOR(enumerator, name) enumerator,
enum class FindingId : std::uint8_t { POOLSTAT_FOR_EACH_FINDING(POOLSTAT_ENUMERATOR) };
#undef POOLSTAT_ENUMERATOR

// What a finding means, and the usual fixes.
struct Explanation {
  FindingId id = FindingId::never_woken;
  std::string_view title, meaning;
  std::vector<std::string_view> fixes;
};

// A place where waiting is dangerous.
enum class Context : std::uint8_t { exit_handlers, signal_handler, dlclose, forked_child, main_thread_ended };

// One thread or suspended task on a chain, and the edge that leaves it.
struct Link {
  Pid pid = 0, tid = 0;                // `tid` is 0 for a suspended task.
  std::string who;                     // "refresher (4123)"
  std::string doing;                   // "sleeping in refresh_prices"
  record::Site site;                   // where, in the program's own code
  std::string task;                    // "task "charge-card", from shop.cpp:61, asked to stop 7.4 s ago, never checked"
  std::string waits_for;               // "wants mutex price_lock"
  std::optional<Certainty> certainty;  // Of the edge to the next link, or back into a cycle.
  std::string evidence;                // What ties this thread to the next: "the lock names its owner".
  std::vector<Pid> alternatives;       // Other threads to which the same edge leads.
  std::optional<ProgramState> state;   // The facts behind what is said of the thread's variables.
  std::string process_title;           // The command line of its process, if the report is about several.
  std::optional<Sockets> sockets;      // Those of its process, if the finding speaks of them.
  std::optional<record::SuspendedGroup> suspended;
  bool is_root = false;  // Set only for a suspended task. Finding::root_tid names a root that is a thread.
};

struct Finding {
  FindingId id = FindingId::never_woken;
  Severity severity = Severity::error;
  std::string summary, advice;
  std::vector<std::string> details;
  std::optional<Pid> root_tid;
  std::vector<Link> chain;
  std::vector<Context> contexts;
  std::vector<Pid> possibly_related;  // Busy threads that nothing ties to the chain.
  std::string fingerprint;            // The same for the same bug on another run.
  std::string now;                    // What an operator can do at once, and what a SIGKILL would lose.

  [[nodiscard]] bool has_root_at(const Link& link) const {
    return link.suspended ? link.is_root : link.tid == root_tid;
  }
};

struct ReportedThread : Thread {
  std::string who, doing, waits_for;
  bool idle = false;
};

struct Report {
  View view = View::verdict;
  Source source = Source::live;
  Pid pid = 0;
  std::string process_name, taken_at;
  Span window{};
  std::uint64_t threads_stopped = 0;
  Span longest_stop{};
  bool refused = false;         // Nothing at all could be read. The summary says why.
  std::optional<bool> exiting;  // Whether the user gave --exiting. Reports of the first release do not say.

  Status status = Status::unknown;
  std::string summary;
  std::vector<Finding> findings;
  std::vector<record::Pool> pools;
  std::vector<record::HoldCounter> hold_counters;
  std::optional<record::Lifecycle> lifecycle;
  std::vector<record::Event> events;
  std::vector<ReportedThread> threads;  // most telling first
  std::vector<Stack> stacks;
  std::vector<std::string> unknowns;
};

// A snapshot with the question that was asked of it: all that is needed to make the same report again.
struct SavedSnapshot {
  View view = View::verdict;
  bool exiting = false;
  Snapshot snapshot;
};

// The findings of many reports that have one fingerprint.
struct Recurrence {
  Finding example;
  std::vector<std::string> files;
};

struct Tally {
  std::size_t reports = 0;
  std::size_t unknown = 0;         // How many of the reports have the status `unknown`.
  std::vector<Recurrence> causes;  // the most frequent first
};

// The events of a process's flight records. Times count from the oldest event of the first reading.
struct History {
  Pid pid = 0;
  std::vector<record::Event> events;
};

}  // namespace poolstat::model
