// The verdict and its evidence. Every view is drawn from a Report alone, so a saved one reads like a live one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.hpp"

namespace poolstat::model {

enum class Status : std::uint8_t { stuck, lost_work, unknown, draining, ok };
enum class Severity : std::uint8_t { error, warning, note };
enum class Certainty : std::uint8_t { seen, inferred };
enum class View : std::uint8_t { verdict, stacks, check };

// In order of precedence: a chain gives the first that fits. Those from ledger_imbalance on stand beside the chain.
enum class FindingId : std::uint8_t {
  process_stopped,
  pool_starvation,
  deadlock,
  lock_owner_gone,
  lock_blocks_exit,
  cancellation_swallowed,
  cancellation_ignored,
  hold_outstanding,
  shutdown_not_requested,
  delayed_task_pending,
  backlog,
  condvar_destroyed_in_use,
  stuck_in_kernel,
  blocked_in_io,
  never_woken,
  busy_loop,
  sleep_loop,
  waits_for_process,
  ledger_imbalance,
  tasks_dropped,
  shutdown_not_awaited,
  signal_has_no_effect,
  shutdown_order,
  task_overdue,
};

// A place where waiting is dangerous.
enum class Context : std::uint8_t { exit_handlers, signal_handler, dlclose, forked_child, main_thread_ended };

// One thread on a chain, and the edge that leaves it.
struct Link {
  Pid pid = 0, tid = 0;
  std::string who;                     // "refresher (4123)"
  std::string doing;                   // "sleeping in refresh_prices"
  record::Site site;                   // where, in the program's own code
  std::string task;                    // "task "charge-card", from shop.cpp:61, asked to stop 7.4 s ago, never checked"
  std::string waits_for;               // "wants mutex price_lock"
  std::optional<Certainty> certainty;  // of the edge to the next link, or back into a cycle
  std::vector<Pid> alternatives;       // threads that are as plausible as the next link's
};

struct Finding {
  FindingId id = FindingId::never_woken;
  Severity severity = Severity::error;
  std::string summary, advice;
  std::vector<std::string> details;
  std::optional<Pid> root_tid;
  std::vector<Link> chain;
  std::vector<Context> contexts;
  std::string fingerprint;  // the same for the same trouble on another run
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
  bool refused = false;  // nothing at all could be read: the summary says why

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

// The findings of many reports that have one fingerprint.
struct Recurrence {
  Finding example;
  std::vector<std::string> files;
};

struct Tally {
  std::size_t reports = 0, unknown = 0;  // the second are those with that status
  std::vector<Recurrence> causes;        // the most frequent first
};

// The events of a process's flight records. Times count from the oldest event of the first reading.
struct History {
  Pid pid = 0;
  std::vector<record::Event> events;
};

}  // namespace poolstat::model
