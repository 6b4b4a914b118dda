// How values are formatted for people, the same in a finding's sentences and in the views around them.
#pragma once

#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>

#include "model/stack.hpp"
#include "model/wait.hpp"
#include "record/contents.hpp"

namespace poolstat::model {

std::string format_duration(Span span);                                // "250 ms", "7.4 s", "3 min 20 s"
std::string format_bytes(std::uint64_t bytes);                         // "512 B", "1.5 MiB"
std::string format_site(const record::Site& site);                     // "shop.cpp:61", or nothing
std::string format_count(std::uint64_t count, std::string_view noun);  // "1 task", "2 tasks"

// What suspended tasks wait for: `awaits "bank reply"`, or "sleeps for 2.0 s more". Times count from the present.
std::string format_await(const record::SuspendedGroup& group);
// `3 suspended: "checkout" at shop.cpp:41, the oldest for 12 s, awaits "bank reply"`
std::string format_suspended(const record::SuspendedGroup& group);
// The innermost co_await or, if there is none, where the tasks were made.
const record::Site& place_of(const record::SuspendedGroup& group);

std::string format_date(std::time_t time);  // RFC 3339, UTC

// At most `limit` bytes. Text that is cut ends in "...", and no UTF-8 character is split.
std::string shortened(std::string_view text, std::size_t limit);

std::string_view base_name(std::string_view path);

// A demangled name without its return type, parameters and template arguments: "std::vector<>::push_back".
std::string fold_function(std::string_view function);

// The folded function or, failing that, the module and offset.
std::string format_frame(const Frame& frame);

}  // namespace poolstat::model
