// The one list of findings. Each has a rule in lib/diagnose/rules, in a file and a function named as in the first
// column. The second column is the id that users see and reports store.
//
// The order is the order of precedence: a chain gives the first finding whose rule fits it.
#pragma once

#define POOLSTAT_FOR_EACH_FINDING(FINDING)                      \
  FINDING(process_stopped, "process-stopped")                   \
  FINDING(pool_starvation, "pool-starvation")                   \
  FINDING(await_cycle, "await-cycle")                           \
  FINDING(deadlock, "deadlock")                                 \
  FINDING(lock_owner_gone, "lock-owner-gone")                   \
  FINDING(lock_blocks_exit, "lock-blocks-exit")                 \
  FINDING(cancellation_swallowed, "cancellation-swallowed")     \
  FINDING(cancellation_ignored, "cancellation-ignored")         \
  FINDING(hold_outstanding, "hold-outstanding")                 \
  FINDING(awaits_closed_pool, "awaits-closed-pool")             \
  FINDING(promise_not_kept, "promise-not-kept")                 \
  FINDING(outside_work_pending, "outside-work-pending")         \
  FINDING(coroutine_loop, "coroutine-loop")                     \
  FINDING(shutdown_not_requested, "shutdown-not-requested")     \
  FINDING(delayed_task_pending, "delayed-task-pending")         \
  FINDING(backlog, "backlog")                                   \
  FINDING(signal_has_no_effect, "signal-has-no-effect")         \
  FINDING(signal_not_forwarded, "signal-not-forwarded")         \
  FINDING(condvar_destroyed_in_use, "condvar-destroyed-in-use") \
  FINDING(stuck_in_kernel, "stuck-in-kernel")                   \
  FINDING(blocked_in_io, "blocked-in-io")                       \
  FINDING(never_woken, "never-woken")                           \
  FINDING(busy_loop, "busy-loop")                               \
  FINDING(sleep_loop, "sleep-loop")                             \
  FINDING(waits_for_process, "waits-for-process")               \
  FINDING(ledger_imbalance, "ledger-imbalance")                 \
  FINDING(tasks_dropped, "tasks-dropped")                       \
  FINDING(shutdown_not_awaited, "shutdown-not-awaited")         \
  FINDING(shutdown_order, "shutdown-order")                     \
  FINDING(task_overdue, "task-overdue")
