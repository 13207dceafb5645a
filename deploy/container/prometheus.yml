# ../prometheus/prometheus.yml, with Compose's address and token.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: tutti-coordinator
    authorization: {type: Bearer, credentials_file: /run/secrets/metrics-token}
    static_configs:
      - targets: ["coordinator:29401"]

  - job_name: tutti-workers
    http_sd_configs:
      - url: http://coordinator:29401/targets
        refresh_interval: 5s
        authorization: {type: Bearer, credentials_file: /run/secrets/metrics-token}
    relabel_configs:
      - source_labels: [__meta_tutti_worker]
        target_label: worker
    metric_relabel_configs:
      - source_labels: [__name__]
        regex: tutti_build_info
        action: keep
