// From a rule's cause to a finding: its severity, its opening words, and the chain as people read it.
#pragma once

#include "diagnose/rules/rule.hpp"

namespace poolstat::diagnose {

model::Finding finding_of(const Analysis& analysis, const Chain& whole_chain, FindingId id, Cause cause);

// A sentence on what is exiting, or nothing. It is said only once for each chain.
std::string opening_of(const Analysis& analysis, const Chain& chain);

// Makes the finding a warning with no advice, because its wait may be for the work of `worker`.
void withhold_verdict(const Analysis& analysis, const Thread& worker, model::Finding& finding);
// The same, because a number in its event loop may be counting down to the end.
void withhold_verdict(const Convergence& doubtful, model::Finding& finding);
// The same, because the exiting thread will stop waiting, and may then force the end.
void withhold_verdict(const Analysis& analysis, const Thread& exiting, Span left, model::Finding& finding);

// The time after which the exiting thread gives up its own wait for another thread, if that is soon enough.
std::optional<Span> grace_period_left(const Analysis& analysis, const Chain& chain);

}  // namespace poolstat::diagnose
