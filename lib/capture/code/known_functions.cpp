#include "capture/code/known_functions.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "model/format.hpp"

namespace poolstat::capture {
namespace {

struct KnownFunctions {
  Effect effect;
  std::vector<std::string_view> names;  // A name that ends in * stands for all that start so.
};

const std::vector<KnownFunctions>& known_functions() {
  using enum Effect;
  // clang-format off
  static const std::vector<KnownFunctions> table = {
    {none, {"sched_yield", "thrd_yield", "g_thread_yield", "std::uncaught_exception*", "pthread_testcancel",
            "syscall"}},
    {logs, {"printf*", "fprintf*", "vfprintf*", "puts", "fputs", "putchar", "fflush", "perror", "syslog*", "g_log*",
            "std::ostream::*", "std::basic_ostream<>::*", "std::ostream_insert<>", "std::operator<<*", "std::endl<>"}},
    {locks, {"pthread_mutex_lock", "pthread_rwlock_rdlock", "pthread_rwlock_wrlock", "pthread_spin_lock", "mtx_lock",
             "pthread_mutex_trylock", "pthread_mutex_timedlock", "pthread_mutex_clocklock", "pthread_spin_trylock",
             "pthread_rwlock_try*", "pthread_rwlock_timed*", "pthread_rwlock_clock*",
             "g_mutex_lock", "g_rec_mutex_lock", "g_rw_lock_reader_lock", "g_rw_lock_writer_lock",
             "absl::Mutex::Lock", "absl::Mutex::ReaderLock", "uv_mutex_lock", "uv_rwlock_rdlock", "uv_rwlock_wrlock",
             "std::mutex::lock", "std::recursive_mutex::lock",
             "std::timed_mutex::lock", "std::recursive_timed_mutex::lock", "std::shared_mutex_base::lock*"}},
    {unlocks, {"pthread_mutex_unlock", "pthread_rwlock_unlock", "pthread_spin_unlock", "mtx_unlock", "g_mutex_unlock",
               "g_rec_mutex_unlock", "g_rw_lock_reader_unlock", "g_rw_lock_writer_unlock", "absl::Mutex::Unlock",
               "absl::Mutex::ReaderUnlock", "uv_mutex_unlock", "uv_rwlock_rdunlock", "uv_rwlock_wrunlock",
               "std::mutex::unlock", "std::recursive_mutex::unlock", "std::shared_mutex_base::unlock*",
               "std::timed_mutex::unlock", "std::recursive_timed_mutex::unlock"}},
    {notifies_one, {"pthread_cond_signal", "cnd_signal", "std::condition_variable::notify_one", "g_cond_signal",
                    "absl::CondVar::Signal", "uv_cond_signal"}},
    {notifies_all, {"pthread_cond_broadcast", "cnd_broadcast", "std::condition_variable::notify_all",
                    "g_cond_broadcast", "absl::CondVar::SignalAll", "uv_cond_broadcast"}},
    {posts, {"sem_post", "uv_sem_post", "absl::Notification::Notify", "absl::BlockingCounter::DecrementCount"}},
    {waits, {"pthread_cond_wait", "cnd_wait", "std::condition_variable::wait", "g_cond_wait", "absl::CondVar::Wait",
             "uv_cond_wait", "sem_wait", "uv_sem_wait", "pthread_barrier_wait", "pthread_join", "std::thread::join"}},
    {waits_with_limit, {"pthread_cond_timedwait", "pthread_cond_clockwait", "cnd_timedwait", "uv_cond_timedwait",
                        "std::condition_variable::do_timed_wait", "sem_timedwait", "sem_clockwait"}},
    {sleeps, {"nanosleep", "clock_nanosleep", "usleep", "sleep", "thrd_sleep", "g_usleep", "uv_sleep",
              "std::this_thread::sleep_for", "AbslInternalSleepFor*"}},
    {returns_seconds, {"time"}},
    {stores_time, {"clock_gettime"}},
    {exits, {"exit", "Exit", "quick_exit", "pthread_exit", "thrd_exit", "cxa_throw", "cxa_rethrow", "longjmp*",
             "std::rethrow_exception"}},
    {aborts, {"abort", "stack_chk_fail", "assert_fail", "Unwind_Resume", "std::terminate", "std::throw_*",
              "clang_call_terminate", "cxa_call_terminate", "cxa_throw_bad_array_new_length", "g_assertion_message*",
              "std::glibcxx_assert_fail", "std::libcpp_verbose_abort"}},
  };
  // clang-format on
  return table;
}

}  // namespace

std::string plain_library_name(std::string_view function) {
  const std::string folded = model::fold_function(function);
  std::string name;
  for (std::size_t start = 0; start < folded.size();) {
    const std::size_t end = std::min(folded.find("::", start), folded.size());
    const std::string_view part = std::string_view(folded).substr(start, end - start);
    const bool is_version = name == "absl" ? part.starts_with("lts_") || part.starts_with("debian")
                                           : part == "__1" || part == "__cxx11" || part == "_V2";
    if (!is_version)
      name.append(name.empty() ? "" : "::").append(part.substr(std::min(part.find_first_not_of('_'), part.size())));
    start = end + 2;
  }
  return name.starts_with("GI_") ? name.substr(std::min(name.find_first_not_of('_', 2), name.size())) : name;
}

Effect effect_of_function(std::string_view function) {
  const std::string name = plain_library_name(function);
  const auto fits = [&](std::string_view known) {
    return known.ends_with('*') ? name.starts_with(known.substr(0, known.size() - 1)) : name == known;
  };
  for (const KnownFunctions& row : known_functions()) {
    if (std::ranges::any_of(row.names, fits)) return row.effect;
  }
  return Effect::unknown;
}

}  // namespace poolstat::capture
