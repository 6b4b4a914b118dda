// A thread's one wait. The kernel, the flight record and the stack each say something of it, and they are merged here,
// so that nothing else has to choose between them.
#pragma once

#include <optional>

#include "diagnose/threads/stack_facts.hpp"
#include "model/snapshot.hpp"

namespace poolstat::diagnose {

enum class Awaits : std::uint8_t {
  nothing,  // The thread is running or stopped, or its wait could not be read.
  time,
  signal,
  lock,
  initialiser,        // Of a static variable, or of a call_once flag.
  thread,             // A join.
  event,              // Any thread might end it: a condition variable, semaphore, future, barrier or futex.
  condition_waiters,  // pthread_cond_destroy, which waits for the last waiter to leave.
  descriptors,
  file_lock,
  child,
  pool_termination,
  task_result,  // The future of a task, a Promise or a when_all.
  queue_space,
  holds,
  library_tasks,   // A library's call that returns when the tasks that it runs have ended.
  library_thread,  // A library's own form of join.
  undecoded_call,
};

struct ResolvedWait {
  Awaits what = Awaits::nothing;
  model::WaitKind kind = model::WaitKind::unknown;  // For an event or a lock: which sort it is.
  std::uint64_t object = 0;                         // The address of the lock or the event.
  const record::Wait* recorded = nullptr;           // Set if the thread itself recorded this wait.
  bool timed = false;
  std::optional<model::Span> period;  // The whole length of the time-out, if it is known.
  std::optional<model::Span> age;     // How long the thread has been in the wait without waking, if it is known.

  // The thread stayed in this wait, so the graph has an edge for it. Otherwise it is only one step of a loop.
  bool lasted = false;
  // The wait held at one and the same instant as every other proven wait. Only such waits can prove a deadlock.
  bool proven = false;
};

// `object` is null if the program's own name and type for what the thread waits on are not known.
ResolvedWait resolve_wait(const model::Thread& thread, const model::Process& process, const StackFacts& stack,
                          const model::WaitedObject* object);

bool is_lock(model::WaitKind kind);
bool is_io(model::WaitKind kind);
// True for a wait that names no owner, and that any thread might end.
bool is_event(model::WaitKind kind);

bool is_stopped(const model::Thread& thread);
bool is_frozen(const model::Thread& thread);  // It is stopped because its cgroup is frozen.

}  // namespace poolstat::diagnose
