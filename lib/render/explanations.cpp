#include "render/explanations.hpp"

namespace poolstat::render {

const std::vector<Explanation>& explanations() {
  using enum model::FindingId;
  static const std::vector<Explanation> all = {
      {process_stopped,
       "The process is stopped, by a signal or by a tracer",
       "A thread on the exit's chain is in a job-control stop (SIGSTOP, SIGTSTP, or terminal I/O from the background) "
       "or is held by a debugger. A stopped process runs no signal handler, so SIGTERM waits until it is continued.",
       {"Continue it with kill -CONT.", "Detach the debugger, or let it continue.",
        "Give a background job its own standard input, so that reading it does not stop the job."}},
      {pool_starvation,
       "Every worker waits for a task that is queued behind it",
       "The pool's tasks wait for other tasks, or for room in the queue, and no worker is left to get on with those. "
       "More threads only put the hang off until the load is higher.",
       {"Run the inner work inline instead of submitting it and waiting.",
        "Give the inner tasks a pool of their own, and never wait in the other direction.",
        "Have the inner task post the continuation, so that nothing waits."}},
      {deadlock,
       "Threads wait for each other in a cycle",
       "Each thread waits for a lock, a join, a future or a pool that only the next one can give it, or one thread "
       "waits for itself. The cycle was there at both looks, and none of its threads ran while it was read.",
       {"Take locks in one order everywhere, or together with std::scoped_lock.",
        "Release every lock before joining a thread or waiting for a task.",
        "In a signal handler only set a flag or write to an eventfd: the thread that it interrupted may hold any lock.",
        "Stop a plug-in's threads before dlclose, not in its destructors."}},
      {lock_owner_gone,
       "A lock is held by a thread that no longer exists",
       "The lock names an owner that has exited, was cancelled, or stayed behind in the parent at fork(). Nothing will "
       "ever release it.",
       {"Hold locks with a guard, so that every return, exception and cancellation releases them.",
        "After fork() in a program with threads call only exec or _exit, or take the lock around the fork with "
        "pthread_atfork.",
        "Make a mutex that processes share robust, and handle EOWNERDEAD."}},
      {lock_blocks_exit,
       "The exit needs a lock whose holder is busy with something else",
       "The holder is sleeping, spinning, waiting or in I/O. A static initialiser or a call_once that is still running "
       "counts as a lock. For a lock that records no owner the holder is inferred, and is marked so.",
       {"Copy what you need under the lock, release it, and then sleep or do the I/O.",
        "Stop the holder's thread before closing what depends on the lock.",
        "Wait on a condition variable, which releases the lock, instead of sleeping.",
        "Use poolstat::Mutex::lock_or_stop() in tasks, so that a stop request ends the wait."}},
      {cancellation_swallowed,
       "A task saw a stop request and carried on",
       "Over a second ago the task learned that it should stop, from its token or from a wait that threw Cancelled, "
       "and it is still running. Most often a catch block that was written for errors has caught Cancelled too.",
       {"Rethrow poolstat::Cancelled before catch (const std::exception&) or catch (...).",
        "Leave every enclosing loop once stop_requested() is true.",
        "Keep the clean-up that follows a stop request short."}},
      {cancellation_ignored,
       "A task has not checked a stop request",
       "The task was asked to stop over a second ago and has not looked since. A stop request is only a flag: nothing "
       "ends a task that does not check it. If the task holds a plain std::stop_token its checks cannot be watched, "
       "and the finding says only that it has not ended.",
       {"Take a poolstat::StopToken, and check it in every long loop.",
        "Use this_task::sleep_for and the cancellable waits of poolstat::probes in place of plain ones.",
        "Mark work that must finish with OnShutdown::protect, and allow it the time."}},
      {hold_outstanding,
       "A counted reference was never released",
       "The shutdown waits for a HoldCounter to reach zero. The finding names each hold that is left, where it was "
       "taken and how long ago. No stack shows this cause, for the code that took the hold has long moved on.",
       {"Keep the Hold in the object whose life it stands for, so that every path releases it.",
        "Look for a cache, a callback or a cycle of shared pointers that keeps that object alive.",
        "Close idle sessions when the shutdown begins."}},
      {shutdown_not_requested,
       "Nobody has shut down the pool that is waited for",
       "await_termination() starts nothing, so it waits for ever on a pool that is still running. Some programs park a "
       "thread so on purpose, which is why this is only a warning without --exiting.",
       {"Call shutdown() first.", "Use close(), which shuts down, waits and cancels within a time limit."}},
      {delayed_task_pending,
       "A timer keeps the pool open",
       "shutdown() keeps one-shot delayed tasks, so the pool terminates only after the last one is due and has run.",
       {"Cancel the Timer before shutting down.", "Post it with OnShutdown::skip.",
        "Use close() with a drain time, which hands back what is not due by then."}},
      {backlog,
       "The exit is getting on, but has work left",
       "Tasks are completing, or a thread on the chain is moving data. For a pool the finding gives the rate over the "
       "window and the time left at that rate. It is a note, or a warning if the pool will miss its deadline.",
       {"Wait, or allow a longer drain.", "Bound the queue, so that the drain has a known worst case.",
        "Mark tasks that need not run at shutdown with OnShutdown::skip."}},
      {condvar_destroyed_in_use,
       "A condition variable is destroyed while a thread waits on it",
       "pthread_cond_destroy waits until the last waiter has left. Typically exit() runs the destructor of a static "
       "object while a detached thread still waits on one of its members.",
       {"Wake and join the thread in the owner's destructor, before the members go.",
        "Never destroy an object that detached threads use: allocate it once, and leave it."}},
      {stuck_in_kernel,
       "A thread is in uninterruptible sleep",
       "The thread is in state D and did not run during the window. The usual causes are a network or FUSE file system "
       "that does not answer, a failing disk, and a child of vfork or posix_spawn that has not yet called exec. Even "
       "SIGKILL may not end it.",
       {"Read the kernel function that the finding names, and dmesg.",
        "Restore the server or the device; unmounting by force ends the waits on it.",
        "Do such I/O in a process that the exit does not wait for."}},
      {blocked_in_io,
       "A thread waits on a socket, pipe, FIFO, terminal or file lock",
       "The exit waits for a thread that is blocked in a system call, and no data moved during the window. The finding "
       "says what is at the other end, and follows the chain there if that is one other process.",
       {"Call shutdown() on a socket to end accept or recv; close() does not wake them.",
        "Poll the descriptor together with an eventfd that the shutdown writes to.",
        "Close the pipe ends that a process does not use, and open all with O_CLOEXEC.",
        "Read a child's output before waiting for the child."}},
      {never_woken,
       "A thread waits for a wake-up that does not come",
       "It waits on a condition variable, a future, a semaphore or a library's own futex. Such a wait has no owner, "
       "and no thread was found that is likely to end it. The finding says who else waits there, and which threads are "
       "still awake.",
       {"Change the condition under the lock, notify all waiters, and wait with a predicate.",
        "Keep every promise, on error paths too.",
        "Stop a library's pool, or release its work guard, before joining it."}},
      {busy_loop,
       "A thread spins",
       "The thread was on a processor, or queuing for one, for most of the window, and moved no data. It may be a long "
       "computation that will end, so this is an error only with --exiting, a passed deadline or an unanswered stop "
       "request.",
       {"Check a stop flag in the loop.", "Make the flag a std::atomic: the compiler may read a plain one only once.",
        "Set the flag before joining the thread."}},
      {sleep_loop,
       "A thread sleeps, or wakes only to sleep again",
       "Waking is not progress: the thread completed no task and moved no data. It polls for something that does not "
       "happen, retries without end, or is in one long sleep. It might end by itself, so this is an error only with "
       "--exiting, a passed deadline or an unanswered stop request.",
       {"Set the flag that it polls before waiting for it.", "Bound the retries, and give up when the shutdown begins.",
        "Sleep on a condition variable that the shutdown notifies."}},
      {waits_for_process,
       "The exit waits for another process that cannot be read",
       "The chain leads to a child, or to the holder of a shared lock, and cannot be followed inside it: it belongs to "
       "another user, or the chain already runs through too many processes.",
       {"Run poolstat on that process, with the right to read it.",
        "Signal a child before waiting for it, and kill it after a time limit."}},
      {ledger_imbalance,
       "A task was lost, or counted twice",
       "submitted = completed + active + queued does not hold. The four are counted apart, and the check allows for "
       "tasks that change hands while it reads, so this is proof. A worker has died inside a task without unwinding, "
       "or memory was overwritten.",
       {"Look at the task that the finding names for a raw exit system call, or a seccomp filter that kills the "
        "thread.",
        "Run the program under AddressSanitizer."}},
      {tasks_dropped,
       "Tasks were thrown away",
       "Abandoned tasks were handed back at shutdown, and then destroyed without being run, posted again or dismissed: "
       "an error. Discarded tasks were dropped by the rejection policy without their submitter being told: a warning.",
       {"Run or store what shutdown_now() and close() hand back, or call dismiss() to say that it does not matter.",
        "Use the block or caller-runs policy for work that must not be lost."}},
      {shutdown_not_awaited,
       "The process ended with tasks running or queued",
       "Its flight record or its core shows work in flight at the end. It was killed, it crashed, or it left through "
       "exit or _exit without closing the pool. The report names the tasks that were running, and the kinds that were "
       "queued.",
       {"Close every pool before returning from main; a Lifecycle does so within a budget.",
        "Keep that budget below the time after which the supervisor sends SIGKILL.",
        "Put work that must outlast a crash in a poolstat::JobQueue."}},
      {signal_has_no_effect,
       "SIGTERM cannot make this process exit",
       "The signal is ignored, is blocked in every thread and stays pending, or goes to PID 1 of a namespace that has "
       "no handler for it. A blocked mask and an ignored signal are both inherited from the parent.",
       {"Install a handler for SIGTERM.", "Leave it unblocked in one thread, or fetch it with sigwait or a signalfd.",
        "In a container, run the program under an init, and start it with exec from a shell script."}},
      {shutdown_order,
       "A pool was closed while another still fed it",
       "Tasks of one pool submitted work to another that had already been shut down, and that work was refused.",
       {"Close pools in the order in which work flows: first the one that submits.",
        "For a pool that feeds itself, set follow_ups_during_drain."}},
      {task_overdue,
       "A task has passed its stated limit",
       "The task has been running for longer than its run_limit, or queued for longer than its queue_limit. It is "
       "reported while it is still stuck.",
       {"See what it waits for, or what keeps the workers busy.", "Set cancel_when_overdue to have it asked to stop.",
        "Raise the limit if the time is normal."}},
  };
  return all;
}

}  // namespace poolstat::render
