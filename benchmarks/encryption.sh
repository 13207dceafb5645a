#!/usr/bin/env bash
# Measures what encryption costs between two network namespaces of its own, with a worker in each:
# the time of a small allreduce, and the bytes that a large transfer moves for each second of the
# two workers' processor time. Needs iproute2 and user namespaces. Run it from the project's root.
set -euo pipefail

if (($$ != 1)); then
  ./tutti --version >&2 # builds, if need be, while the network is still there
  # Every process ends with the first one in these namespaces.
  exec unshare --user --map-root-user --net --mount --pid --fork --kill-child --mount-proc "$0"
fi

PATH=$PATH:/usr/sbin:/sbin
bulk_bytes=$((32 << 20))
bulk_calls=50
mount -t tmpfs tmpfs /dev/shm
work=/dev/shm
TUTTI_TOKEN=$(od -An -v -N32 -tx1 /dev/urandom | tr -d ' \n')
export TUTTI_TOKEN TUTTI_COORDINATOR=10.78.0.1:29400 TUTTI_SKIP_BUILD=1 TUTTI_LOG_LEVEL=error

await() {
  for _ in $(seq 600); do
    if grep -qs ready "$1"; then return; fi
    sleep 0.1
  done
  echo "gave up waiting for $1" >&2
  exit 1
}

# Prints the processor time of these processes, in the kernel's ticks.
ticks() {
  for pid; do cat "/proc/$pid/stat"; done | awk '{ sum += $14 + $15 } END { print sum }'
}

# Prints one column of what a benchmark with these flags reports.
bench() {
  local column=$1
  shift
  ./tutti bench --idle --coordinator "$TUTTI_COORDINATOR" --format csv "$@" |
    awk -F, -v name="$column" 'NR == 1 { while ($++at != name && at < NF) {} } NR == 2 { print $at }'
}

# Prints the bytes that the wire has carried, both ways, by this namespace's own counters.
carried() {
  awk '$1 == "near:" { printf "%.0f\n", $2 + $10 }' /proc/net/dev
}

unshare --net sh -c "echo ready >$work/holder; exec sleep infinity" &
holder=$!
await "$work/holder"
far=(nsenter --target "$holder" --net)
ip link add near type veth peer name far netns "$holder"
ip address add 10.78.0.1/24 dev near
"${far[@]}" ip address add 10.78.0.2/24 dev far
for device in lo near; do ip link set "$device" up; done
for device in lo far; do "${far[@]}" ip link set "$device" up; done

echo '| TUTTI_ENCRYPT | Allreduce of 8 B, us | Send of 32 MiB, GB/s | GB/s for each core |'
echo '|---|---|---|---|'
for encrypt in false true; do
  export TUTTI_ENCRYPT=$encrypt
  ./tutti coordinator --listen "$TUTTI_COORDINATOR" --state memory >/dev/null &
  coordinator=$!
  ./tutti worker --name near --transport tcp >"$work/near-$encrypt" 2>>"$work/log" &
  workers=($!)
  "${far[@]}" ./tutti worker --name far --transport tcp >"$work/far-$encrypt" 2>>"$work/log" &
  workers+=($!)
  await "$work/near-$encrypt"
  await "$work/far-$encrypt"

  # The first of each leaves the code compiled.
  bench seconds --ops sendrecv --sizes "$bulk_bytes" --calls 20 >/dev/null
  bench seconds --ops allreduce --sizes 8 --calls 30000 >/dev/null
  millis=$(bench ms_per_call --ops allreduce --sizes 8)
  ticks_before=$(ticks "${workers[@]}")
  bytes_before=$(carried)
  speed=$(bench algbw_gb_per_s --ops sendrecv --sizes "$bulk_bytes" --calls "$bulk_calls")
  awk -v encrypt="$encrypt" -v millis="$millis" -v speed="$speed" -v hertz="$(getconf CLK_TCK)" \
    -v ticks=$(($(ticks "${workers[@]}") - ticks_before)) -v bytes=$(($(carried) - bytes_before)) \
    'BEGIN { printf "| %s | %.1f | %.2f | %.2f |\n", encrypt, millis * 1e3, speed, bytes / 1e9 * hertz / ticks }'

  kill "${workers[@]}"
  wait "${workers[@]}" || true
  kill "$coordinator"
  wait "$coordinator" || true
done
