// The rules put the result of the graph into words. Each finding has one, in the file that is named after it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/graph/chain.hpp"
#include "diagnose/text/fingerprint.hpp"
#include "diagnose/text/phrases.hpp"

namespace poolstat::diagnose {

using model::FindingId;
using model::Severity;
using Findings = std::vector<model::Finding>;

// What a rule says of a chain.
struct Cause {
  std::string summary;  // The report's first line.
  std::string advice;   // It follows "Change:", in lower case. Leave it empty unless it fits this very case.
  std::vector<std::string> details;
  std::optional<Severity> severity;  // By default it depends on whether the chain may clear by itself.
  const Thread* root = nullptr;      // By default it is the chain's root.
  const Step* last_step = nullptr;   // Set if the steps after this one have no bearing on the finding.
  bool is_conclusive = false;        // The fault was found in the waiter itself, so no busy thread has a part in it.
  // Causes with the same identity are reported once. By default every chain gives a finding of its own.
  std::string identity;
  // The cause is among processes and connections, so variables and library calls add nothing to it.
  bool is_outside_the_code = false;
  std::string now;           // The operator's step, in lower case, if the usual one for such a chain does not fit.
  bool is_doubtful = false;  // The chain neither shows that the exit is stuck nor that it gets on.
  const AwaitNode* root_task = nullptr;  // Set if the root is a suspended task, and no thread.
};

struct Rule {
  // What `poolstat explain` prints.
  std::string_view title, meaning;
  std::vector<std::string_view> fixes;

  // Is given each chain that no earlier rule has taken, and returns nothing if the finding does not fit it.
  std::optional<Cause> (*on_chain)(const Analysis&, const Chain&) = nullptr;
  // Is given the target, each process that must exit with it, and the findings so far.
  Findings (*on_process)(const Analysis&, const model::Process&, const Findings& earlier) = nullptr;
  // Says whether the findings of `on_process` come before those of the chains.
  bool (*leads)(const Analysis&) = nullptr;

  bool for_draining = false;  // The rule is for the chains that make progress. The others are for those that do not.
  bool without_exit = false;  // The finding can never clear, so it is reported with no exit under way too.
  bool for_any_task = false;  // The rule is also given each task that has left a stop request unanswered.
  bool needs_stacks = true;   // A flight record alone cannot show this of a chain, so `poolstat top` leaves it out.
  bool is_lost_work = false;  // The finding is about tasks that are lost already, not about a hang.
  bool for_awaits = false;    // The rule is also given the chains that end in an await, and not in a thread or a pool.
};

namespace rules {
#define POOLSTAT_DECLARE_RULE(enumerator, name) Rule enumerator();
POOLSTAT_FOR_EACH_FINDING(POOLSTAT_DECLARE_RULE)
#undef POOLSTAT_DECLARE_RULE
}  // namespace rules

}  // namespace poolstat::diagnose
