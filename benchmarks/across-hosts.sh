#!/usr/bin/env bash
# Runs a command as each rank of a job whose hosts are namespaces on one switch. A host has its own
# /dev/shm, and a link that is shaped in both directions. Needs root, and Debian's iproute2.
# Usage: across-hosts.sh HOSTS RANKS SHAPING COMMAND...
# SHAPING is what tc's tbf takes, such as "rate 400mbit burst 256kb latency 200ms".
set -euo pipefail

# As the first process of a PID namespace, this takes every host and rank with it when it ends.
((BASHPID == 1)) || exec unshare --pid --net --fork --kill-child --mount-proc bash "$0" "$@"

hosts=$1 ranks=$2
read -ra shaping <<<"$3"
shift 3

on() { nsenter --target "${holders[$1]}" --net --mount --uts --wd -- "${@:2}"; }

holders=()
ip link add hub up type bridge
for ((host = 0; host < hosts; host++)); do
  exec {ready}< <(exec unshare --net --mount --uts sh -c 'echo && exec sleep infinity')
  holders+=($!)
  read -ru "$ready"
  ip link add "to$host" up master hub type veth peer name eth0 netns "${holders[host]}"
  tc qdisc add dev "to$host" root tbf "${shaping[@]}"
  on "$host" sh -ec "
    hostname node$host
    mount -t tmpfs shm /dev/shm
    ip link set lo up
    ip address add 10.77.0.$((host + 1))/24 dev eth0
    ip link set eth0 up
    tc qdisc add dev eth0 root tbf ${shaping[*]}"
done

TUTTI_TOKEN=$(openssl rand -hex 32)
export TUTTI_TOKEN WORLD_SIZE=$ranks MASTER_ADDR=10.77.0.1 MASTER_PORT=29500 GLOO_SOCKET_IFNAME=eth0
for ((rank = 0; rank < ranks; rank++)); do
  RANK=$rank on $((rank * hosts / ranks)) "$@" &
done
for ((rank = 0; rank < ranks; rank++)); do
  wait -n
done
