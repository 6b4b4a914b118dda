# For promtool test rules. Each alert has a pool that must raise it, beside one that must not.
rule_files: [../../lib/metrics/alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'executor_queued_tasks{name="growing"}', values: 0+100x20}
      - {series: 'executor_oldest_queued_task_seconds{name="growing"}', values: 0+20x20}
      - {series: 'executor_queued_tasks{name="shrinking"}', values: 5000-100x20}
      - {series: 'executor_oldest_queued_task_seconds{name="shrinking"}', values: 60x20}
      - {series: 'executor_queued_tasks{name="quick"}', values: 0+1x20}
      - {series: 'executor_oldest_queued_task_seconds{name="quick"}', values: 0.1x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: ExecutorBacklogGrowing}
      - eval_time: 15m
        alertname: ExecutorBacklogGrowing
        exp_alerts:
          - exp_labels: {name: growing, severity: warning}
            exp_annotations: {summary: The queue of pool growing keeps growing. See poolstat top.}

  - interval: 1m
    input_series:
      - {series: 'executor_oldest_running_task_seconds{name="stuck"}', values: 0+60x10}
      - {series: 'executor_oldest_running_task_seconds{name="busy"}', values: 20x10}
      - {series: 'executor_oldest_stop_request_seconds{name="deaf"}', values: 0 0 0 0 0 0+60x5}
    alert_rule_test:
      - {eval_time: 5m, alertname: ExecutorTaskStuck}
      - eval_time: 8m
        alertname: ExecutorTaskStuck
        exp_alerts:
          - exp_labels: {name: stuck, severity: warning}
            exp_annotations: {summary: A task of pool stuck does not end. Run poolstat on the process.}
          - exp_labels: {name: deaf, severity: warning}
            exp_annotations: {summary: A task of pool deaf does not end. Run poolstat on the process.}

  - interval: 1m
    input_series:
      - {series: 'executor_rejected_tasks_total{name="full", reason="saturated"}', values: 0+30x10}
      - {series: 'executor_rejected_tasks_total{name="once", reason="saturated"}', values: 0 0 0 0 0 9x5}
      - {series: 'executor_rejected_tasks_total{name="closing", reason="shut_down"}', values: 0+30x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: ExecutorRejectingTasks
        exp_alerts:
          - exp_labels: {name: full, reason: saturated, severity: warning}
            exp_annotations: {summary: 'Pool full rejects tasks: saturated.'}

  - interval: 1m
    input_series:
      - {series: 'executor_shutdown_seconds{name="slow"}', values: 0 0 24 stale}
      - {series: 'executor_state{name="slow", state="shutdown"}', values: 0 0 1 stale}
      - {series: 'executor_shutdown_seconds{name="prompt"}', values: 0 0 2 stale}
      - {series: 'executor_state{name="prompt", state="shutdown"}', values: 0 0 1 stale}
      - {series: 'executor_shutdown_timeouts_total{name="late", stage="drain"}', values: 0 0 1 stale}
      - {series: 'executor_state{name="late", state="stop"}', values: 0 0 1 stale}
      - {series: 'lifecycle_shutdown_seconds{job="tight"}', values: 0 0 24 stale}
      - {series: 'lifecycle_budget_seconds{job="tight"}', values: 25 25 25 stale}
      - {series: 'lifecycle_shutdown_seconds{job="roomy"}', values: 0 0 24 stale}
      - {series: 'lifecycle_budget_seconds{job="roomy"}', values: 60 60 60 stale}
    alert_rule_test:
      - eval_time: 6m
        alertname: ExecutorShutdownSlow
        exp_alerts:
          - exp_labels: {name: slow, severity: warning}
            exp_annotations: {summary: Pool slow was slow to shut down.}
          - exp_labels: {name: late, severity: warning}
            exp_annotations: {summary: Pool late was slow to shut down.}
      - eval_time: 6m
        alertname: LifecycleBudgetNearlySpent
        exp_alerts:
          - exp_labels: {job: tight, severity: warning}
            exp_annotations: {summary: A shutdown used over 80% of its budget.}
      - {eval_time: 20m, alertname: ExecutorShutdownSlow}
