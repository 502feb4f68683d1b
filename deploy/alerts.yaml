# Every web process reports the whole fleet's gauges, so they are joined with max, not sum.
groups:
  - name: redraft
    rules:
      - record: redraft:waiting_jobs
        expr: sum by (namespace) (max by (namespace, priority) (redraft_waiting_jobs))

      - record: redraft:wanted_slots
        expr: redraft:waiting_jobs + max by (namespace) (redraft_running_jobs)

      - alert: RedraftUnobserved
        expr: absent(redraft_workers)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No fleet metrics. Check Redis, the web process and the scrape's token.

      - alert: RedraftNoWorkers
        expr: max by (namespace) (redraft_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is alive. Jobs wait until one starts.

      - alert: RedraftWorkersPaused
        expr: max by (namespace) (redraft_paused_workers) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Workers cannot use a model. `redraft status` gives the reason.

      - alert: RedraftBacklog
        expr: max by (namespace) (redraft_oldest_wait_seconds) > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait over 10 minutes. Add workers, or raise the rate limit.

      - alert: RedraftJobsFailing
        expr: |
          sum by (namespace) (rate(redraft_jobs_total{status="failed"}[10m]))
            / sum by (namespace) (rate(redraft_jobs_total[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of jobs fail. See `redraft jobs --status failed`.

      - alert: RedraftRateLimited
        expr: |
          sum by (namespace, model) (rate(redraft_calls_total{outcome="rate_limited"}[10m]))
            / sum by (namespace, model) (rate(redraft_calls_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of calls get a 429. Set REDRAFT_RPM and REDRAFT_TPM.
