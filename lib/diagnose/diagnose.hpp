// From a Snapshot to a Report. Nothing here does I/O, or knows where the snapshot came from.
#pragma once

#include <optional>

#include "model/report.hpp"

namespace poolstat::diagnose {

// `exiting`: the user says that the process has been asked to exit.
model::Report diagnose(const model::Snapshot& snapshot, bool exiting);

// Threads and stacks, most telling first. With no window there is no verdict to give.
model::Report describe_stacks(const model::Snapshot& snapshot);

// The ledgers alone.
model::Report check_ledgers(const model::Snapshot& snapshot);

// Puts in the report's own stacks, with more names than they had, and brings its sentences up to date.
void adopt_names(model::Report& report, std::vector<model::Stack> named);

// Counts a report's findings by their fingerprints.
void count_causes(const model::Report& report, const std::string& file, model::Tally& tally);

// What the snapshot lacks for a verdict.
struct Gaps {
  std::optional<model::Pid> process;  // a chain leads into this one, which it does not have
  bool late_wait =
      false;  // a chain ends in an untimed wait that began during the window, so another look may settle it
};
Gaps gaps_in(const model::Snapshot& snapshot, bool exiting);

}  // namespace poolstat::diagnose
