#include "support/catch.hpp"
#include "support/expected_hang.hpp"

namespace poolstat::test {
namespace {

TEST_CASE("hangs through real libraries are explained") {
  // clang-format off
  const ExpectedHang hang = GENERATE(values<ExpectedHang>({
    {"asio", "", "never-woken", "main", "uploads.join()", {"an idle worker of asio"}},
    {"asio", "loop", "blocked-in-io", "timers", "events.run()", {"epoll_wait", "a timer"}},
    {"glib", "", "sleep-loop", "mounter", "g_usleep", {"g_thread_pool_free", "3 idle threads"}, {}, true},
    {"glib", "mutex", "lock-blocks-exit", "syncer", "sleep_for(1h)", {"g_mutex_lock"}, {}, true},
    {"httplib", "", "blocked-in-io", "probes", "listen_after_bind", {"listening on 127.0.0.1", "idle threads"}},
    {"spdlog", "", "blocked-in-io", "forwarder", "must(send", {"this same process"}, model::Context::exit_handlers},
    {"tbb", "", "deadlock", "main", "baking.wait()", {"while holding mutex scene_lock"}, {}, true},
    {"tbb", "sleep", "sleep-loop", "baker", "sleep_for", {"oneTBB"}, {}, true},
    {"abseil", "", "lock-blocks-exit", "fetcher", "read(reply", {"Mutex::Lock"}, {}, true},
    {"abseil", "join", "deadlock", "main", "fetcher.join()", {}, {}, true},
    {"openmp", "", "sleep-loop", "solver", "sleep_for", {"OpenMP"}, {}, true},
    {"rust", "", "lock-blocks-exit", "compactor", "thread::sleep", {}, {}, true},
  }));
  // clang-format on
  const NamelessLibc libc;
  Child target(libc.launch({target_path("library_" + hang.program), hang.variant}));
  target.settle();
  const Verdict verdict = ask_tool({target.id(), "--exiting", "--window", "300ms"});
  check_hang(verdict, hang, "tests/libraries/" + hang.program + (hang.program == "rust" ? ".rs" : ".cpp"));
  CHECK_FALSE(contains(verdict.summary, "Just as plausible"));
}

}  // namespace
}  // namespace poolstat::test
