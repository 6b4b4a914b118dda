#include "support/in_process.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <csignal>
#include <filesystem>
#include <thread>

#include "record/kernel_text.hpp"
#include "record/recorder.hpp"

namespace poolstat::test {
namespace {

void insist(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

std::size_t exchange_default_stack_size(std::size_t bytes) {
  pthread_attr_t attributes;
  std::size_t before = 0;
  pthread_getattr_default_np(&attributes);
  pthread_attr_getstacksize(&attributes, &before);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
  return before;
}

record::Reader open_record(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const auto close_it = [](const int* open) { close(*open); };
  const std::unique_ptr<const int, decltype(close_it)> owner(&descriptor, close_it);
  return record::Reader(descriptor);
}

record::Reader wait_for_record(pid_t pid) {
  std::optional<record::Reader> reader;
  insist(eventually([&] { return error_of([&] { reader = open_record(record_path(pid)); }).empty(); }), "no record");
  return std::move(*reader);
}

}  // namespace

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = Clock::now() + patience;
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(200us);
  }
  return true;
}

struct Gate::State {
  std::mutex mutex;
  std::condition_variable changed;
  int arrivals = 0;
  bool is_open = false;
};

Gate::Gate() : state_(std::make_shared<State>()) {}

void Gate::operator()() const {
  std::unique_lock lock(state_->mutex);
  ++state_->arrivals;
  state_->changed.notify_all();
  state_->changed.wait_for(lock, patience, [&] { return state_->is_open; });
}

void Gate::wait_for_arrivals(int count) const {
  std::unique_lock lock(state_->mutex);
  insist(state_->changed.wait_for(lock, patience, [&] { return state_->arrivals >= count; }),
         "nobody came to the gate");
}

void Gate::open() const {
  const std::lock_guard lock(state_->mutex);
  state_->is_open = true;
  state_->changed.notify_all();
}

Blocker::Blocker(Executor& pool, const TaskOptions& options) {
  pool.post(options, gate_);
  gate_.wait_for_arrivals();
}

void Log::add(const std::string& entry) {
  const std::lock_guard lock(mutex_);
  text_ += (text_.empty() ? "" : " ") + entry;
}

std::function<void()> Log::task(std::string entry) {
  return [this, entry = std::move(entry)] { add(entry); };
}

std::function<void(Outcome)> Log::outcome() {
  return [this](Outcome outcome) {
    constexpr std::array names{"succeeded", "failed", "interrupted", "cancelled", "discarded", "returned", "rejected"};
    add(names.at(static_cast<std::size_t>(outcome)));
  };
}

Hooks Log::errors() {
  return {.on_error = [this](const TaskInfo& task, const std::exception_ptr& error) {
    add(task.name + ": " + error_of([&] { std::rethrow_exception(error); }));
  }};
}

std::string Log::text() const {
  const std::lock_guard lock(mutex_);
  return text_;
}

void nothing() {}
void sleep_until_stopped() { this_task::sleep_for(patience); }
void spin_until_stopped() { insist(eventually(this_task::stop_requested), "no stop request came"); }
void fail() { throw std::runtime_error("boom"); }

void drain(Executor& pool) {
  pool.shutdown();
  insist(pool.await_termination(patience), "the pool did not terminate");
}

std::optional<RejectReason> rejection_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Rejected& rejected) {
    return rejected.reason();
  }
  return std::nullopt;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return {};
}

std::string names_of(const std::vector<Task>& tasks) {
  Log names;
  for (const Task& task : tasks) names.add(task.info().name);
  return names.text();
}

bool adds_up(const Ledger& ledger) {
  return ledger.balanced && ledger.submitted == ledger.completed + ledger.active + ledger.queued &&
         ledger.completed == ledger.succeeded + ledger.failed + ledger.interrupted + ledger.cancelled +
                                 ledger.discarded + ledger.returned;
}

// No address space has room for such a stack. Unlike RLIMIT_NPROC, this binds root as well.
NoThreads::NoThreads() : stack_bytes_(exchange_default_stack_size(std::size_t{1} << 60U)) {}
NoThreads::~NoThreads() { exchange_default_stack_size(stack_bytes_); }

CapturedStderr::CapturedStderr() : saved_(dup(STDERR_FILENO)), file_(memfd_create("stderr", MFD_CLOEXEC)) {
  dup2(file_, STDERR_FILENO);
}

CapturedStderr::~CapturedStderr() {
  dup2(saved_, STDERR_FILENO);
  close(saved_);
  close(file_);
}

std::string CapturedStderr::text() const { return record::kernel_text("/proc/self/fd/" + std::to_string(file_)); }

Fork::Fork(const std::function<bool()>& body) : pid_(fork()) {
  insist(pid_ >= 0, "cannot fork");
  if (pid_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  bool passed = false;
  const std::string error = error_of([&] { passed = body(); });
  if (!error.empty()) std::fprintf(stderr, "in the child: %s\n", error.c_str());
  _exit(passed ? 0 : 1);
}

Fork::~Fork() { kill(); }

int Fork::wait() {
  int status = 0;
  insist(eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; }), "the child did not end");
  reaped_ = true;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void Fork::freeze() const {
  ::kill(pid_, SIGSTOP);
  waitpid(pid_, nullptr, WUNTRACED);
}

void Fork::thaw() const { ::kill(pid_, SIGCONT); }

void Fork::kill() {
  if (std::exchange(reaped_, true)) return;
  ::kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string record_path(pid_t pid) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/fd", ignored)) {
    const std::string target = std::filesystem::read_symlink(entry, ignored);
    if (contains(target, std::string(record::memfd_name)) || target.ends_with(record::file_suffix)) return entry.path();
  }
  return {};
}

Onlooker::Onlooker() : pid_(getpid()), reader_(record::Recorder::instance().descriptor()) {}

// Until a child has closed the descriptors that it inherited, its parent's record may be the one that is found.
Onlooker::Onlooker(pid_t pid) : pid_(pid), reader_(wait_for_record(pid)) {
  while (reader_.owner().pid != pid) reader_ = wait_for_record(pid);
}

Onlooker::Onlooker(const std::string& path, pid_t pid) : pid_(pid), reader_(open_record(path)) {}

bool Onlooker::thread_exists(std::int32_t tid) const {
  return access(("/proc/" + std::to_string(pid_) + "/task/" + std::to_string(tid)).c_str(), F_OK) == 0;
}

bool Onlooker::process_is_alive() const { return thread_exists(pid_); }

record::Pool Onlooker::pool(const std::string& name) {
  for (record::Pool& pool : read().pools) {
    if (pool.name == name) return std::move(pool);
  }
  return {};
}

record::Thread Onlooker::thread(const std::function<bool(const record::Thread&)>& matches) {
  record::Thread found;
  const auto look = [&] {
    for (record::Thread& thread : read().threads) {
      if (matches(thread)) found = std::move(thread);
    }
    return found.tid != 0;
  };
  insist(eventually(look), "the record shows no such thread");
  return found;
}

record::Thread Onlooker::waiter(record::WaitKind kind) {
  return thread([&](const record::Thread& thread) { return thread.wait.kind == kind; });
}

record::Task Onlooker::task(const std::string& name) {
  return thread([&](const record::Thread& thread) { return !thread.tasks.empty() && thread.tasks.back().name == name; })
      .tasks.back();
}

std::vector<record::Event> only(record::EventKind kind, std::vector<record::Event> events) {
  std::erase_if(events, [&](const record::Event& event) { return event.kind != kind; });
  return events;
}

}  // namespace poolstat::test
