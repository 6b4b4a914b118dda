#include "capture/waits/libc_entry.hpp"

#include <algorithm>
#include <array>

#include "model/format.hpp"

namespace poolstat::capture {
namespace {

using model::WaitKind;

struct Entry {
  std::string_view name;  // a part of the function's name
  WaitKind kind;
};
constexpr std::array entries = std::to_array<Entry>({
    {"pthread_mutex_", WaitKind::mutex},
    {"mtx_lock", WaitKind::mutex},
    {"mtx_timedlock", WaitKind::mutex},
    {"pthread_rwlock_", WaitKind::rwlock},
    {"pthread_join", WaitKind::join},
    {"pthread_timedjoin", WaitKind::join},
    {"pthread_clockjoin", WaitKind::join},
    {"thrd_join", WaitKind::join},
    {"pthread_cond_destroy", WaitKind::condition_destroy},
    {"pthread_cond_wait", WaitKind::condition},
    {"pthread_cond_timedwait", WaitKind::condition},
    {"pthread_cond_clockwait", WaitKind::condition},
    {"cnd_wait", WaitKind::condition},
    {"cnd_timedwait", WaitKind::condition},
    {"sem_wait", WaitKind::semaphore},
    {"sem_timedwait", WaitKind::semaphore},
    {"sem_clockwait", WaitKind::semaphore},
    {"new_sem_wait", WaitKind::semaphore},
    {"pthread_barrier_wait", WaitKind::barrier},
    {"pthread_once", WaitKind::call_once},
    {"cxa_guard_acquire", WaitKind::static_initialiser},
    {"std::__atomic_futex_unsigned_base::", WaitKind::future},
    {"lll_lock_wait_private", WaitKind::libc_lock},
});

std::optional<WaitKind> kind_of(std::string_view function) {
  for (const std::string_view prefix : {"__GI_", "_", "_", "_"}) {
    if (function.starts_with(prefix)) function.remove_prefix(prefix.size());
  }
  const auto found = std::ranges::find_if(entries, [&](const Entry& row) { return function.starts_with(row.name); });
  return found != entries.end() ? std::optional(found->kind) : std::nullopt;
}

// Each name is whole, or ends in the scope of a class. The versioned namespace is left out.
constexpr std::array users_of_conditions = std::to_array<Entry>({
    {"__shared_mutex_base::", WaitKind::rwlock},
    {"shared_timed_mutex::", WaitKind::rwlock},
    {"timed_mutex::", WaitKind::mutex},
    {"recursive_timed_mutex::", WaitKind::mutex},
    {"__assoc_sub_state::", WaitKind::future},
    {"__assoc_state<>::", WaitKind::future},
    {"__call_once", WaitKind::call_once},
    {"__cxa_guard_acquire", WaitKind::static_initialiser},
});

}  // namespace

LibcEntry find_libc_entry(const model::Stack& stack) {
  constexpr int depth = 5;  // pthread_cond_wait is four frames from the system call in glibc 2.41
  LibcEntry entry;
  int frames_seen = 0;
  for (const model::Frame& frame : stack.frames) {
    if (frame.signal_trampoline || frames_seen == depth) break;
    if (frame.inlined) continue;
    const bool is_libc = frame.module == stack.frames.front().module;
    for (const std::string_view name : {std::string_view(frame.function), std::string_view(frame.entered_as)}) {
      if (const auto kind = kind_of(name)) return {kind};
    }
    if (frames_seen == 0) entry.own_system_call = frame.function == "syscall";
    if (!is_libc || (frames_seen == 1 && entry.own_system_call)) break;
    ++frames_seen;
  }
  return entry;
}

std::optional<WaitKind> kind_built_on_condition(const model::Stack& stack) {
  constexpr std::string_view scope = "std::__1::";
  const auto is_condition_wait = [](const model::Frame& frame) {
    return kind_of(frame.function) == WaitKind::condition || kind_of(frame.entered_as) == WaitKind::condition;
  };
  // Only the direct caller counts. Further out, call_once may be running a function that has a wait of its own.
  for (auto frame = std::ranges::find_if(stack.frames, is_condition_wait); frame != stack.frames.end(); ++frame) {
    if (is_condition_wait(*frame) && !frame->function.starts_with(scope)) continue;
    if (frame->function.find(scope) == std::string::npos && !frame->function.starts_with("__cxa_")) break;
    std::string name = model::fold_function(frame->function);
    if (name.starts_with(scope)) name.erase(0, scope.size());
    if (name.starts_with("condition_variable::") || name.starts_with("__libcpp_condvar_")) continue;
    const auto found = std::ranges::find_if(users_of_conditions, [&](const Entry& row) {
      return row.name.ends_with("::") ? name.starts_with(row.name) : name == row.name;
    });
    return found != users_of_conditions.end() ? std::optional(found->kind) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace poolstat::capture
