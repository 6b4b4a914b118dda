# Prometheus rules for services that use poolstat. The thresholds suit tasks of up to a few seconds.
groups:
  - name: poolstat
    rules:
      - alert: ExecutorBacklogGrowing
        expr: deriv(executor_queued_tasks[5m]) > 0 and executor_oldest_queued_task_seconds > 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'The queue of pool {{ $labels.name }} keeps growing. See poolstat top.'

      - alert: ExecutorTaskStuck
        expr: executor_oldest_running_task_seconds > 300 or executor_oldest_stop_request_seconds > 30
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: 'A task of pool {{ $labels.name }} does not end. Run poolstat on the process.'

      # Refusals during a shutdown are expected, and left out.
      - alert: ExecutorRejectingTasks
        expr: rate(executor_rejected_tasks_total{reason!="shut_down"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'Pool {{ $labels.name }} rejects tasks: {{ $labels.reason }}.'

      # These two look back, because the process is usually gone before anyone reads the alert.
      - alert: ExecutorShutdownSlow
        expr: >-
          (max_over_time(executor_shutdown_seconds[10m]) > 20
           or max without (stage) (max_over_time(executor_shutdown_timeouts_total[10m])) > 0)
          and on (job, instance, name) max_over_time(executor_state{state=~"shutdown|stop"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: 'Pool {{ $labels.name }} was slow to shut down.'

      - alert: LifecycleBudgetNearlySpent
        expr: max_over_time(lifecycle_shutdown_seconds[10m]) > 0.8 * max_over_time(lifecycle_budget_seconds[10m])
        labels:
          severity: warning
        annotations:
          summary: 'A shutdown used over 80% of its budget.'
