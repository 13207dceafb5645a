#!/usr/bin/env bash
# Times barriers beside a large allreduce, between two network namespaces joined by a slow link with
# a 10 ms queue, encrypted and then plain. Needs root, and Debian's iproute2. Run it from the
# project's root.
# Usage: slow-link.sh [RATE]     RATE as tc spells it; 100mbit by default
set -euo pipefail

rate=${1:-100mbit}
hosts=("tutti-near-$$" "tutti-far-$$")
# shellcheck source=scripts/jdk.sh
source scripts/jdk.sh
java=$(tutti_jdk)/bin/java
classpath=$(./tutti classpath --embedded) # builds, if need be
options=deploy/target/tutti

clean_up() {
  for host in "${hosts[@]}"; do
    ip netns pids "$host" | xargs -r kill 2>/dev/null || true
    ip netns delete "$host"
  done
}

for host in "${hosts[@]}"; do ip netns add "$host"; done
trap clean_up EXIT
ip -n "${hosts[0]}" link add eth0 type veth peer name eth0 netns "${hosts[1]}"
for rank in 0 1; do
  host=${hosts[rank]}
  ip -n "$host" address add "10.77.0.$((rank + 1))/24" dev eth0
  for device in lo eth0; do ip -n "$host" link set "$device" up; done
  tc -n "$host" qdisc add dev eth0 root tbf rate "$rate" burst 32kb latency 10ms
done

run_rank() {
  RANK=$1 ip netns exec "${hosts[$1]}" "$java" "@$options/"{jvm,common,logger}.options -XX:+UseSerialGC \
    -cp "$classpath" benchmarks/BusyLink.java
}

TUTTI_TOKEN=$(head -c 16 /dev/urandom | base64)
export TUTTI_TOKEN TUTTI_TRANSPORT=tcp WORLD_SIZE=2 MASTER_ADDR=10.77.0.1 MASTER_PORT=29500
for encrypt in true false; do
  echo "TUTTI_ENCRYPT=$encrypt"
  export TUTTI_ENCRYPT=$encrypt
  run_rank 1 &
  run_rank 0
  wait $!
done
