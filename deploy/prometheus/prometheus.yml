# Scrapes a coordinator that was started with --metrics 127.0.0.1:29401. For another port, change
# both places below; for another host, use remote.yml. Jobs' series and workers' addresses need a
# key, in a file beside this one:
#   tutti credentials reader reader.key
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

scrape_configs:
  # The coordinator shows the whole cluster, embedded workers included.
  - job_name: tutti-coordinator
    authorization: {type: Bearer, credentials_file: reader.key}
    static_configs:
      - targets: ["127.0.0.1:29401"]

  # Each worker is asked only whether it answers, and which release it runs. Its other series come
  # from the coordinator, and sums would count them twice.
  - job_name: tutti-workers
    http_sd_configs:
      - url: http://127.0.0.1:29401/targets
        refresh_interval: 5s
        authorization: {type: Bearer, credentials_file: reader.key}
    relabel_configs:
      - source_labels: [__meta_tutti_worker]
        target_label: worker
    metric_relabel_configs:
      - source_labels: [__name__]
        regex: tutti_build_info
        action: keep
