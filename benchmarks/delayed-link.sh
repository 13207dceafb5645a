#!/usr/bin/env bash
# Times large transfers between two network namespaces, joined by a link with 1 ms of delay each
# way, beside what iperf3 gets through the same link. Needs root, and Debian's iproute2, iperf3,
# vde-switch and vde-wirefilter. Run it from the project's root.
set -euo pipefail

near=tutti-near-$$
far=tutti-far-$$
work=$(mktemp -d)
near_address=10.77.0.1
far_address=10.77.0.2

clean_up() {
  for host in "$near" "$far"; do
    ip netns pids "$host" | xargs -r kill 2>/dev/null || true
    ip netns delete "$host"
  done
  rm -rf "$work"
}

await() {
  for _ in $(seq 600); do
    if "$@" 2>/dev/null; then return; fi
    sleep 0.1
  done
  echo "gave up waiting for: $*" >&2
  exit 1
}

./tutti --version >&2 # builds, if need be, while the network is still there
ip netns add "$near"
ip netns add "$far"
trap clean_up EXIT

# Two taps, with the delay between them in user space, because some kernels lack netem.
ip -n "$near" tuntap add near0 mode tap
ip -n "$near" tuntap add far0 mode tap
# They stand for a wire, so they must not wait for a core.
ip netns exec "$near" chrt --fifo 1 vde_switch --daemon --hub --tap near0 --sock "$work/hub" </dev/null
ip netns exec "$near" sh -c "sleep infinity | chrt --fifo 1 wirefilter -v $work/hub:tap://far0 -d 1" >/dev/null 2>&1 &
await sh -c "ip -n $near link show far0 | grep -qv NO-CARRIER && ip -n $near link set far0 up && ip -n $near link show far0 | grep -q LOWER_UP"
ip -n "$near" link set far0 netns "$far"
ip -n "$near" address add "$near_address/24" dev near0
ip -n "$far" address add "$far_address/24" dev far0
for device in lo near0; do ip -n "$near" link set "$device" up; done
for device in lo far0; do ip -n "$far" link set "$device" up; done

ip netns exec "$far" iperf3 --server --one-off --forceflush --bind "$far_address" >"$work/iperf" &
await grep -q listening "$work/iperf"
ip netns exec "$near" iperf3 --client "$far_address" --time 5 --format M | grep receiver

TUTTI_TOKEN=$(head -c 16 /dev/urandom | base64)
export TUTTI_ENCRYPT=false # as iperf3 has it
export TUTTI_TOKEN TUTTI_COORDINATOR=$near_address:29400
ip netns exec "$near" ./tutti coordinator --listen "$TUTTI_COORDINATOR" --state memory >/dev/null &
for host in "$near" "$far"; do
  ip netns exec "$host" ./tutti worker --name "$host" --transport tcp >"$work/$host" &
  await grep -q ready "$work/$host"
done
ip netns exec "$near" ./tutti bench --idle --coordinator "$TUTTI_COORDINATOR" \
  --ops sendrecv,reduce --sizes 32M --calls 5
