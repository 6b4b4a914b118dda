// What the rules share whose chains end in a suspended task, or in something that is awaited, and not in a thread.
#pragma once

#include "diagnose/rules/rule.hpp"
#include "diagnose/text/await_phrases.hpp"

namespace poolstat::diagnose {

// Whether the chain ends in an await that is in this state.
bool ends_in(const Analysis& analysis, const Chain& chain, AwaitState state);

// A cause whose root is the chain's last suspended task or, if it has none, the thread that waits.
Cause cause_at_await(const Analysis& analysis, const Chain& chain, std::string summary, std::string advice);

// How long the exit has been waiting for the chain's last step.
Span time_in_exit(const Analysis& analysis, const Chain& chain);

// Makes the cause a warning if a close() under way will cancel the root in time. Returns whether it did.
bool expect_cancellation(const Analysis& analysis, const Chain& chain, Cause& cause);

// Sets the severity of a wait that any thread or task might end, and says what speaks for that.
void weigh_open_wait(const Analysis& analysis, const Chain& chain, Cause& cause);

}  // namespace poolstat::diagnose
