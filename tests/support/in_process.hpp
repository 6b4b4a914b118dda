// What the tests of the record, the executor and the probes share.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <poolstat/executor.hpp>
#include <string>
#include <vector>

#include "record/reader.hpp"
#include "support/child.hpp"

namespace poolstat::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A limit that only a failing test reaches.
inline constexpr auto patience = 60s;

#ifdef POOLSTAT_SANITIZED
inline constexpr bool is_sanitized = true;
#else
inline constexpr bool is_sanitized = false;
#endif

// False if the condition is still false when patience runs out.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);

// Holds tasks until it is opened, whatever stop requests they get. Copies are the same gate.
class Gate {
 public:
  Gate();
  void operator()() const;  // the task
  void wait_for_arrivals(int count = 1) const;
  void open() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Occupies one worker, from before the constructor returns until release or the end of the scope.
class Blocker {
 public:
  explicit Blocker(Executor& pool, const TaskOptions& options = {.name = "blocker"});
  Blocker(const Blocker&) = delete;
  Blocker& operator=(const Blocker&) = delete;
  ~Blocker() { release(); }
  void release() const { gate_.open(); }

 private:
  Gate gate_;
};

// What several threads did, in order.
class Log {
 public:
  void add(const std::string& entry);
  [[nodiscard]] std::function<void()> task(std::string entry);
  [[nodiscard]] std::function<void(Outcome)> outcome();
  [[nodiscard]] Hooks errors();            // on_error logs "name: what"
  [[nodiscard]] std::string text() const;  // joined by spaces

 private:
  mutable std::mutex mutex_;
  std::string text_;
};

void nothing();
void sleep_until_stopped();
void spin_until_stopped();
void fail();  // throws "boom"
void drain(Executor& pool);

[[nodiscard]] std::optional<RejectReason> rejection_of(const std::function<void()>& action);
[[nodiscard]] std::string error_of(const std::function<void()>& action);  // what(), or empty
[[nodiscard]] std::string names_of(const std::vector<Task>& tasks);
[[nodiscard]] bool adds_up(const Ledger& ledger);

// While it lives, pthread_create fails.
class NoThreads {
 public:
  NoThreads();
  NoThreads(const NoThreads&) = delete;
  NoThreads& operator=(const NoThreads&) = delete;
  ~NoThreads();

 private:
  std::size_t stack_bytes_ = 0;
};

class CapturedStderr {
 public:
  CapturedStderr();
  CapturedStderr(const CapturedStderr&) = delete;
  CapturedStderr& operator=(const CapturedStderr&) = delete;
  ~CapturedStderr();
  [[nodiscard]] std::string text() const;

 private:
  int saved_, file_;
};

// A forked process that runs `body` and exits with 0 if it returns true. It does not outlive this object.
class Fork {
 public:
  explicit Fork(const std::function<bool()>& body);
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;
  ~Fork();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] int wait();  // the exit status, or 128 and the signal
  void freeze() const;
  void thaw() const;
  void kill();

 private:
  pid_t pid_;
  bool reaped_ = false;
};

// A record, found and read as the tool does it.
class Onlooker final : private record::Liveness {
 public:
  Onlooker();  // of this process
  explicit Onlooker(pid_t pid);
  Onlooker(const std::string& path, pid_t pid);

  [[nodiscard]] record::Contents read() { return reader_.read(*this); }
  [[nodiscard]] std::vector<record::Event> events() { return reader_.read_events(); }
  [[nodiscard]] record::Pool pool(const std::string& name);  // with id 0 if there is none
  // Each waits until there is one, and throws if none comes.
  [[nodiscard]] record::Thread thread(const std::function<bool(const record::Thread&)>& matches);
  [[nodiscard]] record::Thread waiter(record::WaitKind kind);
  [[nodiscard]] record::Task task(const std::string& name);

 private:
  [[nodiscard]] bool thread_exists(std::int32_t tid) const override;
  [[nodiscard]] bool process_is_alive() const override;

  pid_t pid_;
  record::Reader reader_;
};

[[nodiscard]] std::string record_path(pid_t pid);  // empty if it has no record
[[nodiscard]] std::vector<record::Event> only(record::EventKind kind, std::vector<record::Event> events);

}  // namespace poolstat::test
