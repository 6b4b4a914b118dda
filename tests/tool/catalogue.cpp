#include "tool/catalogue.hpp"

#include "support/catch.hpp"

namespace poolstat::test {

using model::Context;

// clang-format off
std::vector<ExpectedHang> lock_hangs() {
  return {
    {"lock_cycle", "", "deadlock", "teller", "target(to.lock)", {"mutex accounts+48"}},
    {"lock_cycle", "three", "deadlock", "teller", "target(to.lock)", {"mutex accounts+96"}},
    {"relock", "", "deadlock", "main", "again(lock_)", {"waits for itself"}},
    {"join_under_lock", "", "deadlock", "main", "poller.join()", {"while holding mutex state_lock"}},
    {"lock_held", "", "lock-blocks-exit", "refresher", "sleep_for", {"mutex cache_lock", "sleeping"}},
    {"lock_held", "io", "lock-blocks-exit", "refresher", "read(feed", {"an empty pipe"}},
    {"lock_held", "robust", "lock-blocks-exit", "refresher", "sleep_for"},
    {"lock_held", "inherit", "lock-blocks-exit", "refresher", "sleep_for"},
    {"lock_held", "recursive", "lock-blocks-exit", "refresher", "sleep_for"},
    {"lock_in_other_process", "", "lock-blocks-exit", "compactor", "sleep_for", {"compactor (process"}},
    {"rwlock_held", "", "lock-blocks-exit", "reloader", "sleep_for", {"read-write lock routes_lock"}},
    {"rwlock_held", "writer", "lock-blocks-exit", "reloader", "sleep_for"},
    {"rwlock_held", "reader", "lock-blocks-exit", "reloader", "sleep_for", {"1 reader"}, {}, true},
    {"stdio_lock_at_exit", "", "lock-blocks-exit", "console", "fgets", {"stdio stream", "use read()"}, Context::exit_handlers},
    {"plugin_unload", "", "deadlock", "main", "pthread_join", {"the dynamic loader's lock"}, Context::dlclose},
    {"owner_gone", "", "lock-owner-gone", "main", "guard(session_lock)", {"exited or was cancelled"}},
    {"owner_gone", "cancelled", "lock-owner-gone", "main", "guard(session_lock)"},
    {"owner_gone", "fork", "lock-owner-gone", "saver", "guard(session_lock)", {"at fork()"}, Context::forked_child},
    {"initialiser_stuck", "", "lock-blocks-exit", "announcer", "sleep_for", {"registry::connection"}, {}, true},
    {"initialiser_stuck", "once", "lock-blocks-exit", "announcer", "sleep_for", {"call_once flag"}, {}, true},
  };
}

std::vector<ExpectedHang> ownerless_hangs() {
  return {
    {"lost_wakeup", "", "never-woken", "consumer", "queue_changed.wait",
     {"condition variable queue_changed", "Waiting there too: consumer", "No other thread is awake"}},
    {"lost_wakeup", "ticker", "never-woken", "consumer", "queue_changed.wait", {"might end the wait: ticker"}},
    {"promise_never_kept", "", "never-woken", "main", "reply.get()", {"std::future"}},
    {"semaphore_never_posted", "", "never-woken", "printer", "sem_wait", {"semaphore jobs_waiting"}},
    {"barrier_short", "", "never-woken", "solver", "pthread_barrier_wait", {"barrier step_done", "barrier counts arrive"}},
    {"condvar_destroyed", "", "condvar-destroyed-in-use", "logger", "log_filled.wait", {}, Context::exit_handlers},
    {"own_pool", "", "blocked-in-io", "worker", "read(decoder", {"Most likely", "3 idle threads"}, {}, true},
    {"own_pool", "two", "blocked-in-io", "worker", "read(decoder", {"Just as plausible: worker"}, {}, true},
  };
}

std::vector<ExpectedHang> io_hangs() {
  return {
    {"server_never_stopped", "", "blocked-in-io", "server", "must(accept", {"TCP socket listening on 127.0.0.1:"}},
    {"server_never_stopped", "recv", "blocked-in-io", "client", "sleep_for(1h)", {"TCP connection to 127.0.0.1:"}},
    {"server_never_stopped", "poll", "blocked-in-io", "client", "sleep_for(1h)", {"waits in poll"}},
    {"server_never_stopped", "select", "blocked-in-io", "server", "must(select", {"listening"}},
    {"server_never_stopped", "epoll", "blocked-in-io", "server", "must(epoll_wait", {"2 descriptors", "open in client"}},
    {"server_never_stopped", "closed", "blocked-in-io", "server", "must(accept", {"closed after the call began"}},
    {"pipe_blocked", "", "blocked-in-io", "collector", "sleep_for", {"a full pipe", "open in collector"}},
    {"pipe_blocked", "empty", "blocked-in-io", "main", "read(reading", {"an empty pipe", "this same process"}},
    {"pipe_blocked", "unread", "blocked-in-io", "helper", "write(pipe", {"closes the cycle"}},
    {"fifo_open", "", "blocked-in-io", "main", "must(open", {"waits to open status.fifo"}},
    {"file_lock", "", "blocked-in-io", "backup", "sleep_for", {"in flock", "state.lock", "held by backup"}},
    {"file_lock", "fcntl", "blocked-in-io", "backup", "sleep_for", {"in fcntl", "held by backup"}},
    {"file_lock", "ofd", "blocked-in-io", "backup", "sleep_for", {"held by backup"}},
    {"child_never_ends", "", "sleep-loop", "watcher", "sleep_for", {"waits for its child watcher"}},
  };
}

std::vector<ExpectedHang> other_hangs() {
  return {
    {"spin_on_flag", "", "busy-loop", "matcher", "++rounds", {"might end by itself"}, {}, false, 1},
    {"retry_loop", "", "sleep-loop", "main", "sleep_for"},
    {"spawn_stuck", "", "stuck-in-kernel", "spawner", "posix_spawnp(", {"uninterruptible"}},
    {"stopped_process", "", "process-stopped", "main", "raise(", {"kill -CONT"}},
    {"main_thread_ended", "", "sleep-loop", "metrics", "sleep_for", {}, Context::main_thread_ended},
    {"cleanup_in_handler", "", "deadlock", "main", "again(table_lock)", {"in a signal handler it"}, Context::signal_handler},
    {"sigterm_no_effect", "blocked", "signal-has-no-effect", "main", "pause()", {"stays pending"}},
    {"sigterm_no_effect", "ignored", "signal-has-no-effect", "main", "pause()", {"ignores SIGTERM"}},
  };
}
// clang-format on

void check_catalogue(const std::vector<ExpectedHang>& hangs, const std::function<Launch(const Words&)>& launch_of) {
  for (const ExpectedHang& hang : hangs) {
    Child target(launch_of({sample_path(hang.program), hang.variant}));
    target.settle(hang.running);
    const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "200ms"});
    check_hang(verdict, hang, "samples/hangs/" + (hang.program == "plugin_unload" ? "plugin" : hang.program) + ".cpp");
    INFO(verdict.text);
    CHECK(verdict.findings.size() == 1);
  }
}

}  // namespace poolstat::test
