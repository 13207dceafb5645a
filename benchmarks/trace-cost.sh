#!/usr/bin/env bash
# Times an allreduce on embedded workers with and without TUTTI_TRACE, in turn, in microseconds.
# One rank shows the cost of recording alone, with none of the noise of a second process.
#   benchmarks/trace-cost.sh RANKS BYTES [PAIRS]
set -euo pipefail
cd "$(dirname "$0")/.."
traces=$(mktemp -d)
trap 'rm -rf "$traces"' EXIT

time_call() {
  TUTTI_WARM_UP=0 TUTTI_TRACE=$1 ./tutti run -n "$2" --embedded --log-level warn benchmarks/AllReduceTime.java "$3" 2>/dev/null
}

echo "plain traced"
for ((pair = 0; pair < ${3:-5}; pair++)); do
  echo "$(time_call "" "$1" "$2") $(time_call "$traces" "$1" "$2")"
done
