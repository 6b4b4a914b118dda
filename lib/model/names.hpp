// The one name of each enumerator, as JSON, the text views and the docs spell it. Each list is in enumerator order.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "model/report.hpp"

namespace poolstat::model {

template <class... Text>
constexpr auto name_list(Text... text) {
  return std::array{std::string_view(text)...};
}

template <class Enum>
inline constexpr auto names = std::array<std::string_view, 0>{};

template <>
inline constexpr auto names<Status> = name_list("stuck", "lost-work", "unknown", "draining", "ok");
template <>
inline constexpr auto names<Severity> = name_list("error", "warning", "note");
template <>
inline constexpr auto names<Certainty> = name_list("seen", "inferred");
template <>
inline constexpr auto names<View> = name_list("verdict", "stacks", "check");
#define POOLSTAT_NAME(enumerator, name) std::string_view(name),
template <>
inline constexpr auto names<FindingId> = std::array{POOLSTAT_FOR_EACH_FINDING(POOLSTAT_NAME)};
#undef POOLSTAT_NAME
template <>
inline constexpr auto names<Context> =
    name_list("exit-handlers", "signal-handler", "dlclose", "forked-child", "main-thread-ended");
template <>
inline constexpr auto names<ThreadState> =
    name_list("running", "sleeping", "uninterruptible", "stopped", "traced", "ended", "unknown");
template <>
inline constexpr auto names<Source> = name_list("live", "core", "record");
template <>
inline constexpr auto names<WaitKind> =
    name_list("none", "unknown", "mutex", "rwlock", "stdio-lock", "loader-lock", "libc-lock", "static-initialiser",
              "call-once", "join", "condition", "condition-destroy", "semaphore", "barrier", "future", "futex", "sleep",
              "signal", "read", "write", "accept", "connect", "poll", "open", "file-lock", "file-sync", "child");
template <>
inline constexpr auto names<OwnerState> = name_list("alive", "exited", "left-at-fork");
template <>
inline constexpr auto names<DescriptorKind> =
    name_list("unknown", "closed", "file", "pipe", "fifo", "terminal", "tcp", "udp", "unix-socket", "socket", "eventfd",
              "timerfd", "signalfd", "epoll", "message-queue", "pidfd");
template <>
inline constexpr auto names<Direction> = name_list("unknown", "inbound", "outbound");
template <>
inline constexpr auto names<FrameKind> = name_list("native", "runtime", "python", "java");
template <>
inline constexpr auto names<RuntimeKind> = name_list("unknown", "python", "jvm", "node", "go");
template <>
inline constexpr auto names<PendingKind> = name_list("unknown", "task", "timer", "listener", "connection", "input",
                                                     "child", "message-port", "watcher", "request", "ended-thread");
template <>
inline constexpr auto names<UseKind> =
    name_list("notifies-one", "notifies-all", "posts", "sets", "raises", "lowers", "changes");
template <>
inline constexpr auto names<ValueKind> = name_list("other", "flag", "number", "enumerator", "size", "pointer");
template <>
inline constexpr auto names<Relation> = name_list("==", "!=", "<", "<=", ">", ">=");
template <>
inline constexpr auto names<ObjectKind> = name_list("other", "mutex", "rwlock", "spin-lock", "condition", "semaphore",
                                                    "future", "latch", "barrier", "atomic", "event");
template <>
inline constexpr auto names<IfWoken> = name_list("unknown", "waits-again", "goes-on", "tests-nothing");
template <>
inline constexpr auto names<TrendKind> =
    name_list("items", "count", "steps", "retries", "nearby-items", "nearby-count");
template <>
inline constexpr auto names<TieKind> = name_list("holds", "would-signal", "would-write", "has-promise", "shares");
template <>
inline constexpr auto names<record::PoolState> = name_list("RUNNING", "SHUTDOWN", "STOP", "TIDYING", "TERMINATED");
template <>
inline constexpr auto names<record::Outcome> =
    name_list("succeeded", "failed", "interrupted", "cancelled", "discarded", "returned", "rejected");
template <>
inline constexpr auto names<record::WaitKind> =
    name_list("none", "termination", "future", "queue-space", "sleep", "lock", "shared-lock", "condition", "holds",
              "descriptor", "promise", "join");
template <>
inline constexpr auto names<record::AwaitKind> =
    name_list("task", "promise", "join", "sleep", "turn", "other-pool", "foreign", "outside-work");
template <>
inline constexpr auto names<record::AwaitNodeKind> = name_list("suspended", "all", "any", "promise", "task");
template <>
inline constexpr auto names<record::EventKind> =
    name_list("submitted", "rejected", "started", "finished", "handed-back", "stop-requested", "stop-seen",
              "stop-answered", "state-changed", "reconfigured", "reconfigure-refused", "lock-contended",
              "phase-started", "phase-ended", "suspended", "history-cut");
template <>
inline constexpr auto names<record::ShutdownStatus> =
    name_list("running", "draining", "waiting", "completed", "partly-failed");
template <>
inline constexpr auto names<record::PhaseOutcome> =
    name_list("pending", "under-way", "completed", "failed", "overran", "skipped");

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  static_assert(!names<Enum>.empty());
  const auto index = static_cast<std::size_t>(value);
  return index < names<Enum>.size() ? names<Enum>[index] : "unknown";
}

template <class Enum>
constexpr std::optional<Enum> named(std::string_view name) {
  const auto found = std::ranges::find(names<Enum>, name);
  if (found == names<Enum>.end()) return std::nullopt;
  return static_cast<Enum>(found - names<Enum>.begin());
}

}  // namespace poolstat::model
