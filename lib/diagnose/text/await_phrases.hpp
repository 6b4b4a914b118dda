// The phrases for suspended tasks and for what they await.
#pragma once

#include "diagnose/text/phrases.hpp"

namespace poolstat::diagnose {

std::string name_of_task(const record::SuspendedGroup& group);  // "task "checkout"", or "3 x task "checkout""
std::string name_with_place(const AwaitNode& task);             // "task "checkout" (shop.cpp:41)"

// "task "checkout" suspended for 12 s at shop.cpp:41". A dead process has no ages, since its end is not recorded.
std::string introduce(const Analysis& analysis, const AwaitNode& task);

// A promise or a task that is not suspended: "promise "bank reply"", or "a promise from shop.cpp:30".
std::string name_of_awaited(const AwaitNode& node);

// Who is at the end of a chain that ends in an await, and what they wait for. It is a sentence without its full stop.
std::string describe_last_await(const Analysis& analysis, const Chain& chain);

// The suspended tasks of one step, as a report shows them. `root` may be null.
void add_links_of_awaits(const Analysis& analysis, const Step& step, const AwaitNode* root,
                         std::vector<model::Link>& links);

// A sentence on the suspended tasks that are not on the chain, and that wait for `root` or its like. May be empty.
std::string describe_held_up(const Analysis& analysis, const Chain& chain, const AwaitNode& root);

}  // namespace poolstat::diagnose
