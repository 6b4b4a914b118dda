#include "diagnose/threads/libraries.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include "diagnose/threads/runtime_facts.hpp"
#include "model/format.hpp"

namespace poolstat::diagnose {
namespace {

using Words = std::vector<std::string_view>;

struct Library {
  std::string_view name;
  Words modules;    // How the name of its shared object starts.
  Words functions;  // How its functions' names start, for code that is inlined or linked statically.
  // Starts of names that a program might use for its own code too. They count only in the library's own `sources`,
  // which are parts of paths.
  Words prefixes, sources;
  bool runtime = false, runs_tasks = false, shares_polling = false, writes_logs = false;
  // Parts of function names. FrameFacts says what each list means.
  Words idle, waits_for_tasks, joins, locking, waits_for_event, dispatches;
  int thread_start_frames = 0;
};

// The first row that fits a frame is its library. A function's name counts for more than its module.
const std::vector<Library>& table() {
  // clang-format off
  static const std::vector<Library> libraries = {
    {.name = "poolstat", .functions = {"poolstat::"}, .runs_tasks = true},
    {.name = "asio", .functions = {"asio::", "boost::asio::", "asio_detail_", "boost_asio_"}, .runs_tasks = true,
     .idle = {"scheduler::do_run_one", "scheduler::do_wait_one", "scheduler::run"}},
    {.name = "oneTBB", .modules = {"libtbb"}, .functions = {"tbb::"}, .runs_tasks = true,
     .idle = {"private_worker::run", "thread_monitor::"},
     .waits_for_tasks = {"task_group_base::wait", "r1::wait", "execute_and_wait", "wait_for_all"},
     .locking = {"spin_mutex::lock", "mutex::lock", "rw_mutex::", "queuing_mutex::"}},
    {.name = "OpenMP", .modules = {"libgomp", "libomp", "libiomp"},
     .functions = {"GOMP_", "gomp_", "__kmp"}, .prefixes = {"omp_"}, .sources = {"libgomp/", "openmp/runtime/"},
     .runs_tasks = true,
     .waits_for_tasks = {"GOMP_barrier", "barrier_wait", "GOMP_taskwait", "GOMP_parallel", "__kmp_join_barrier", "__kmpc_barrier"},
     .locking = {"GOMP_critical", "omp_set_lock", "omp_set_nest_lock", "gomp_mutex_lock", "__kmpc_critical"}},
    {.name = "GLib", .modules = {"libglib-", "libgio-", "libgobject-"}, .runs_tasks = true,
     .idle = {"g_async_queue_pop", "g_async_queue_timeout_pop", "g_main_context_iterat", "g_main_loop_run"},
     .waits_for_tasks = {"g_thread_pool_free"}, .locking = {"g_mutex_lock", "g_bit_lock", "g_once_init_enter"},
     .dispatches = {"g_main_context_dispatch"}, .thread_start_frames = 1},
    {.name = "Abseil", .modules = {"libabsl_"}, .functions = {"absl::", "AbslInternal"},
     .locking = {"Mutex::Lock", "Mutex::ReaderLock", "MutexLock::", "SpinLock::"},
     .waits_for_event = {"LockWhen", "Mutex::Await", "Notification::", "BlockingCounter::", "Barrier::"}},
    {.name = "folly", .modules = {"libfolly"}, .functions = {"folly::"}, .runs_tasks = true,
     .idle = {"LifoSemBase", "EventBase::loop"}, .locking = {"SharedMutexImpl", "DistributedMutex"}},
    {.name = "Taskflow", .prefixes = {"tf::"}, .sources = {"taskflow/"}, .runs_tasks = true,
     .idle = {"_wait_for_task"}, .waits_for_tasks = {"Executor::wait_for_all"}},
    {.name = "BS::thread_pool", .prefixes = {"BS::"}, .sources = {"BS_thread_pool"}, .runs_tasks = true,
     .idle = {"thread_pool::worker", "thread_pool<>::worker"},
     .waits_for_tasks = {"thread_pool::wait", "thread_pool<>::wait"}},
    {.name = "cpp-httplib", .modules = {"libcpp-httplib"}, .functions = {"httplib::"}, .runs_tasks = true,
     .idle = {"ThreadPool::worker"}},
    {.name = "spdlog", .modules = {"libspdlog"}, .functions = {"spdlog::"}, .runs_tasks = true, .writes_logs = true,
     .idle = {"dequeue", "periodic_worker"}},
    {.name = "libuv", .modules = {"libuv."}, .functions = {"uv__"}, .prefixes = {"uv_"},
     .sources = {"libuv", "src/unix/"}, .runs_tasks = true, .idle = {"uv__io_poll", "uv_run"}},
    {.name = "libevent", .modules = {"libevent"}, .prefixes = {"event_base_"}, .sources = {"libevent"},
     .runs_tasks = true, .idle = {"event_base_loop"}},
    {.name = "gRPC", .modules = {"libgrpc", "libgpr"}, .functions = {"grpc::", "grpc_core::"},
     .prefixes = {"grpc_", "gpr_"}, .sources = {"src/core/", "/grpc/"}, .runs_tasks = true, .shares_polling = true,
     .idle = {"CompletionQueue::", "completion_queue_next"}, .waits_for_tasks = {"Server::Shutdown"}},
    {.name = "Qt", .modules = {"libQt5", "libQt6"}, .runs_tasks = true, .idle = {"QEventLoop::exec"},
     .joins = {"QThread::wait"}, .locking = {"QBasicMutex::lock", "QReadWriteLock::"}},
    {.name = "Boost", .modules = {"libboost_"}, .functions = {"boost::"},
     .joins = {"boost::thread::join", "boost::thread::do_try_join"}, .locking = {"shared_mutex::lock"}},
    {.name = "POCO", .modules = {"libPoco"}, .functions = {"Poco::"}, .joins = {"Thread::join", "ThreadImpl::join"}},
    {.name = "CPython", .modules = {"libpython"},
     .locking = {"PyEval_AcquireThread", "PyEval_RestoreThread", "PyGILState_Ensure"}},
    {.name = "Tokio", .functions = {"tokio::", "<tokio::", "mio::poll::", "mio::sys::"},
     .runs_tasks = true, .idle = {"::park_timeout", "::park_internal", "Parker::park", "blocking::pool::Inner::run"}},
    {.name = "Rayon", .prefixes = {"rayon", "<rayon"}, .sources = {"/rayon"}, .runs_tasks = true,
     .idle = {"sleep::Sleep::"}},
    {.name = "parking_lot", .prefixes = {"parking_lot", "lock_api::"}, .sources = {"/parking_lot", "/lock_api"},
     .locking = {"lock_slow", "lock_exclusive_slow", "lock_shared_slow"}},
    {.name = "the runtime",
     .modules = {"libc.so", "libc-", "libpthread", "librt.", "librt-", "libdl.", "libdl-", "ld-",
                 "libstdc++", "libc++", "libgcc_s", "[vdso]", "libasan", "libtsan"},
     .functions = {"std::", "<std::", "__", "_IO_", "_dl_", "_L_", "execute_native_thread_routine"},
     .prefixes = {"core::", "<core::", "alloc::", "<alloc::", "_start", "pthread_", "start_thread", "clone3",
                  "futex_wait", "lll_"},
     .sources = {"library/core/", "library/alloc/", "library/std/", "nptl/", "sysdeps/", "src/thread/"},
     .runtime = true,
     .locking = {"pthread_spin_lock", "lock_contended", "read_contended", "write_contended"}},
  };
  // clang-format on
  return libraries;
}

bool starts_with_any(std::string_view text, const Words& starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool contains_any(std::string_view text, const Words& parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

// With no source file to go by, the form of the name must do. A demangled C++ name has a parameter list, and the names
// of C and Rust functions have none. For a C++ library, only the functions that its row lists are recognised.
bool has_prefix_of(const Library& row, std::string_view function, const model::Frame& frame) {
  if (!starts_with_any(function, row.prefixes)) return false;
  if (!frame.file.empty()) return contains_any(frame.file, row.sources);
  const bool is_cpp = frame.function.ends_with(')') || frame.function.find(") ") != std::string::npos;
  return !is_cpp || contains_any(function, row.idle) || contains_any(function, row.waits_for_tasks);
}

const Library* find_library(std::string_view function, const model::Frame& frame) {
  const auto& libraries = table();
  auto found = std::ranges::find_if(libraries, [&](const Library& row) {
    return starts_with_any(function, row.functions) || has_prefix_of(row, function, frame);
  });
  // A program's own name may start as a library's does, but only a shared object's has ".so" in it.
  const std::string_view module = model::base_name(frame.module);
  if (found == libraries.end() && (module.find(".so") != std::string_view::npos || module.starts_with('['))) {
    found = std::ranges::find_if(libraries, [&](const Library& row) { return starts_with_any(module, row.modules); });
  }
  if (found != libraries.end()) return &*found;
  const bool in_system_header =
      starts_with_any(frame.file, {"/usr/include/", "/usr/lib/gcc/", "/usr/bin/../lib/gcc/", "/rustc/"}) ||
      contains_any(frame.file, {"/include/c++/"});  // Of a compiler that is installed apart.
  return in_system_header ? &libraries.back() : nullptr;
}

bool is_system_library(std::string_view module) {
  return starts_with_any(module, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"}) &&
         model::base_name(module).find(".so") != std::string_view::npos;
}

}  // namespace

FrameFacts facts_of(const model::Frame& frame) {
  if (frame.kind != model::FrameKind::native) return facts_of_runtime_frame(frame);
  const std::string function = frame.function.empty() ? "" : model::fold_function(frame.function);
  const Library* library = find_library(function, frame);
  if (library == nullptr) {
    const std::string_view file = model::base_name(frame.module);
    return {.library = is_system_library(frame.module)
                           ? std::string(file.substr(0, std::max<std::size_t>(file.find(".so"), 1)))
                           : ""};
  }
  const std::string names = function + " " + frame.entered_as;
  return {.library = std::string(library->name),
          .runtime = library->runtime,
          .runs_tasks = library->runs_tasks,
          .idle = contains_any(names, library->idle),
          .waits_for_tasks = contains_any(names, library->waits_for_tasks),
          .joins = contains_any(names, library->joins),
          .locking = contains_any(names, library->locking),
          .waits_for_event = contains_any(names, library->waits_for_event),
          .dispatches = contains_any(names, library->dispatches),
          .shares_polling = library->shares_polling,
          .writes_logs = library->writes_logs,
          .thread_start_frames = library->thread_start_frames};
}

}  // namespace poolstat::diagnose
