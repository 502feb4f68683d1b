rule_files: [alerts.yaml]
tests:
  - name: two web processes do not double the count, and a sound fleet raises nothing
    interval: 1m
    input_series:
      - {series: 'redraft_waiting_jobs{instance="a",priority="high"}', values: 3+0x30}
      - {series: 'redraft_waiting_jobs{instance="b",priority="high"}', values: 3+0x30}
      - {series: 'redraft_waiting_jobs{instance="a",priority="low"}', values: 4+0x30}
      - {series: 'redraft_running_jobs{instance="a"}', values: 10+0x30}
      - {series: 'redraft_running_jobs{instance="b"}', values: 10+0x30}
      - {series: redraft_workers, values: 2+0x30}
      - {series: redraft_paused_workers, values: 0+0x30}
      - {series: redraft_oldest_wait_seconds, values: 5+0x30}
      - {series: 'redraft_jobs_total{status="done"}', values: 0+99x30}
      - {series: 'redraft_jobs_total{status="failed"}', values: 0+1x30}
    promql_expr_test:
      - expr: redraft:wanted_slots
        eval_time: 30m
        exp_samples: [{labels: "redraft:wanted_slots", value: 17}]
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - {series: redraft_workers, values: 0+0x30 stale}
      - {series: redraft_paused_workers, values: 1+0x30}
      - {series: redraft_oldest_wait_seconds, values: 0+60x30}
      - {series: 'redraft_jobs_total{status="done"}', values: 0+9x30}
      - {series: 'redraft_jobs_total{status="failed"}', values: 0+1x30}
      - {series: 'redraft_calls_total{outcome="answered"}', values: 0+4x30}
      - {series: 'redraft_calls_total{outcome="rate_limited"}', values: 0+1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RedraftNoWorkers"}', value: 1}
          - {labels: '{alertname="RedraftWorkersPaused"}', value: 1}
          - {labels: '{alertname="RedraftBacklog"}', value: 1}
          - {labels: '{alertname="RedraftJobsFailing"}', value: 1}
          - {labels: '{alertname="RedraftRateLimited"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{alertname="RedraftUnobserved"}', value: 1}]
