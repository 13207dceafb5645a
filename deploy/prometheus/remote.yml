# prometheus.yml, for a coordinator on another host: change both addresses below. With the cluster's
# TUTTI_TOKEN set, make two files beside this one. Neither permits more than reading.
#   tutti credentials reader reader.key
#   tutti credentials authority authority.pem
# If the cluster has TUTTI_TLS_* files, its TUTTI_TLS_CA is the authority, and server_name goes.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

scrape_configs:
  # The coordinator shows the whole cluster, embedded workers included.
  - job_name: tutti-coordinator
    scheme: https
    tls_config: &tls {ca_file: authority.pem, server_name: tutti}
    authorization: {type: Bearer, credentials_file: reader.key}
    static_configs:
      - targets: ["head.example.org:29401"]

  # Each worker is asked only whether it answers, and which release it runs. Its other series come
  # from the coordinator, and sums would count them twice.
  - job_name: tutti-workers
    scheme: https
    tls_config: *tls
    http_sd_configs:
      - url: https://head.example.org:29401/targets
        refresh_interval: 5s
        tls_config: *tls
        authorization: {type: Bearer, credentials_file: reader.key}
    relabel_configs:
      - source_labels: [__meta_tutti_worker]
        target_label: worker
    metric_relabel_configs:
      - source_labels: [__name__]
        regex: tutti_build_info
        action: keep
