# A coordinator, workers, Prometheus and Grafana on one machine. See docs/deployment.md.
name: tutti

x-tutti: &tutti
  image: tutti:0.1.0
  pull_policy: never
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-secrets: &secrets
  TUTTI_TOKEN: ${TUTTI_TOKEN:?set it to the secret of the cluster}
  TUTTI_METRICS_TOKEN: ${TUTTI_METRICS_TOKEN:?set it to a secret for Prometheus and the status page}

services:
  coordinator:
    <<: *tutti
    build: {context: ../.., dockerfile: deploy/container/Dockerfile}
    command: [coordinator, "--listen=0.0.0.0:29400", "--metrics=0.0.0.0:29401", "--state=file:/var/lib/tutti"]
    environment:
      <<: *secrets
      # To a container, this machine's browser and Prometheus are other hosts. This lets them use
      # plain HTTP. Workers and clients do not set it, so their connections stay encrypted.
      TUTTI_ENCRYPT: "false"
    volumes: ["state:/var/lib/tutti"]
    ports: ["127.0.0.1:29401:29401"]

  worker: &member
    <<: *tutti
    command: [workers, "--metrics=0.0.0.0:29412", "--memory-limit=3GiB"]
    environment:
      <<: *secrets
      TUTTI_COORDINATOR: coordinator:29400
    volumes: ["shared-memory:/dev/shm"]
    depends_on: [coordinator]
    stop_grace_period: 30s

  # docker compose run --rm client bench --coordinator coordinator:29400
  client:
    <<: *member
    profiles: [client]
    command: [status, "--coordinator=coordinator:29400"]
    restart: "no"

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    # It has no login, and any user of this machine can reach a container's address, published or
    # not. So it listens on a loopback that it shares with Grafana alone.
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro
    secrets: [metrics-token]
    ports: ["127.0.0.1:3000:3000"] # Grafana's

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    network_mode: service:prometheus
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-${TUTTI_METRICS_TOKEN}}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tutti.json
    volumes:
      - ../grafana/datasource.yml:/etc/grafana/provisioning/datasources/tutti.yml:ro
      - ../grafana/provider.yml:/etc/grafana/provisioning/dashboards/tutti.yml:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/tutti.json:ro

secrets:
  metrics-token: {environment: TUTTI_METRICS_TOKEN}

volumes:
  state:
  # Workers and clients reach each other through it. It belongs to no container, so any may restart.
  shared-memory:
    driver_opts: {type: tmpfs, device: tmpfs, o: "size=4g,mode=1777"}
