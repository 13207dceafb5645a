# For each alert, a moment when it is quiet and one when it fires: promtool test rules rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: up{job="tutti-coordinator", instance="c"}
        values: 1 1 1 0 0 0
    alert_rule_test:
      - {alertname: TuttiCoordinatorDown, eval_time: 3m, exp_alerts: []}
      - alertname: TuttiCoordinatorDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: tutti-coordinator, instance: c}
            exp_annotations:
              summary: The coordinator at c does not answer, so no job can start.

  - interval: 1m
    input_series:
      - series: tutti_coordinator_serving{instance="c"}
        values: 1 0 1 0 0
    alert_rule_test:
      - {alertname: TuttiCoordinatorCannotStore, eval_time: 3m, exp_alerts: []}
      - alertname: TuttiCoordinatorCannotStore
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: c}
            exp_annotations:
              summary: The coordinator at c cannot store its state; its log says why.

  - interval: 1m
    input_series:
      - series: tutti_coordinator_worker_deaths_total{instance="c"}
        values: 2 2 2 3x15
    alert_rule_test:
      - {alertname: TuttiWorkerLost, eval_time: 15m, exp_alerts: []}
      - alertname: TuttiWorkerLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: c}
            exp_annotations:
              summary: The coordinator at c lost a worker in the last 10 minutes.

  - interval: 1m
    input_series:
      - series: up{job="tutti-workers", worker="w0"}
        values: 1 0 0 0
    alert_rule_test:
      - {alertname: TuttiWorkerUnreachable, eval_time: 2m, exp_alerts: []}
      - alertname: TuttiWorkerUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: tutti-workers, worker: w0}
            exp_annotations:
              summary: Worker w0 is registered, but its metrics port does not answer.

  - interval: 1m
    input_series:
      - series: tutti_errors_total{worker="w0", kind="timeout"}
        values: 0 0 0 1
      - series: tutti_errors_total{worker="w0", kind="mismatch"}
        values: 4x3
    alert_rule_test:
      - {alertname: TuttiCallsFailing, eval_time: 2m, exp_alerts: []}
      - alertname: TuttiCallsFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, kind: timeout}
            exp_annotations:
              summary: Calls of a job failed in the last 5 minutes (timeout).

  - interval: 1m
    input_series:
      - series: tutti_job_stall_seconds{job_name="train"}
        values: 0+60x3
    alert_rule_test:
      - {alertname: TuttiJobStalled, eval_time: 2m, exp_alerts: []}
      - alertname: TuttiJobStalled
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: train}
            exp_annotations:
              summary: Job train has waited in one call for 3m 0s.

  - interval: 1m
    input_series:
      - series: tutti_rank_straggling_ratio{job_name="train", rank="0", worker="w0"}
        values: 0.1x6
      - series: tutti_rank_straggling_ratio{job_name="train", rank="1", worker="w1"}
        values: 0.8x6
    alert_rule_test:
      - {alertname: TuttiStraggler, eval_time: 4m, exp_alerts: []}
      - alertname: TuttiStraggler
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: info, job_name: train, rank: "1", worker: w1}
            exp_annotations:
              summary: Rank 1 on w1 holds up job train.

  - interval: 1m
    input_series:
      - series: tutti_memory_bytes{worker="w0", device="cpu"}
        values: 50 95x6
      - series: tutti_memory_limit_bytes{worker="w0", device="cpu"}
        values: 100x7
    alert_rule_test:
      - {alertname: TuttiMemoryNearlyFull, eval_time: 5m, exp_alerts: []}
      - alertname: TuttiMemoryNearlyFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, worker: w0, device: cpu}
            exp_annotations:
              summary: Worker w0 has used 95% of its limit on cpu.

  - interval: 1m
    input_series:
      - series: tutti_job_failure_timestamp_seconds{job_name="train", state="failed", cause="timeout"}
        values: _ 60x15
    alert_rule_test:
      - {alertname: TuttiJobFailed, eval_time: 12m, exp_alerts: []}
      - alertname: TuttiJobFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: train, state: failed, cause: timeout}
            exp_annotations:
              summary: Job train failed in the last 10 minutes (timeout).
