groups:
  - name: tutti
    rules:
      - alert: TuttiCoordinatorDown
        expr: up{job="tutti-coordinator"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The coordinator at {{ $labels.instance }} does not answer, so no job can start.

      - alert: TuttiCoordinatorCannotStore
        expr: tutti_coordinator_serving == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The coordinator at {{ $labels.instance }} cannot store its state; its log says why.

      # A dead worker leaves the discovery at once, so its own "up" would not stay at 0.
      - alert: TuttiWorkerLost
        expr: increase(tutti_coordinator_worker_deaths_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The coordinator at {{ $labels.instance }} lost a worker in the last 10 minutes.

      - alert: TuttiWorkerUnreachable
        expr: up{job="tutti-workers"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.worker }} is registered, but its metrics port does not answer.

      - alert: TuttiCallsFailing
        expr: sum by (kind) (increase(tutti_errors_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Calls of a job failed in the last 5 minutes ({{ $labels.kind }}).

      - alert: TuttiJobFailed
        expr: time() - tutti_job_failure_timestamp_seconds{state="failed"} < 600
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_name }} failed in the last 10 minutes ({{ $labels.cause }}).

      - alert: TuttiJobStalled
        expr: tutti_job_stall_seconds > 120
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_name }} has waited in one call for {{ $value | humanizeDuration }}.

      - alert: TuttiStraggler
        expr: tutti_rank_straggling_ratio > 0.5
        for: 5m
        labels: {severity: info}
        annotations:
          summary: Rank {{ $labels.rank }} on {{ $labels.worker }} holds up job {{ $labels.job_name }}.

      - alert: TuttiMemoryNearlyFull
        expr: tutti_memory_bytes / tutti_memory_limit_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.worker }} has used {{ $value | humanizePercentage }} of its limit on {{ $labels.device }}.
