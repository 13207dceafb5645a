#!/usr/bin/env bash
# Times barriers beside a large allreduce, between two hosts on slow links with a 10 ms queue,
# encrypted and then plain. Run it as root, from the project's root.
# Usage: slow-link.sh [RATE]     RATE as tc spells it; 100mbit by default
set -euo pipefail

# shellcheck source=scripts/jdk.sh
source scripts/jdk.sh
java=$(tutti_jdk)/bin/java
classpath=$(./tutti classpath --embedded) # builds, if need be

for encrypt in true false; do
  echo "TUTTI_ENCRYPT=$encrypt"
  TUTTI_ENCRYPT=$encrypt benchmarks/across-hosts.sh 2 2 "rate ${1:-100mbit} burst 32kb latency 10ms" \
    "$java" @deploy/target/tutti/{common,logger}.options -cp "$classpath" benchmarks/BusyLink.java
done
