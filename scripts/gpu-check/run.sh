#!/usr/bin/env bash
# Checks and times Tutti on GPU 0, which needs 8 GiB free. Runs from the archive that build.sh makes.
# With --quick, it leaves out the cases and timings with large tensors.
set -uo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")" || exit 1

limit_seconds=460
case ${1:-} in
  "") suites=(arithmetic messages programs) copy_mebibytes=256 sizes=(--sizes "8,64K,1M,16M,256M") ;;
  --quick) suites=(arithmetic) copy_mebibytes=4 sizes=(--sizes "8,1M" --calls 2) ;;
  *) echo "usage: run.sh [--quick]" >&2 && exit 2 ;;
esac

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
java=(runtime/bin/java @{jvm,common,logger}.options -XX:+UseSerialGC "-Djava.io.tmpdir=$scratch" -cp "lib/*:classes")
tutti=("${java[@]}" io.tutti.internal.cli.Main)
cases=("${java[@]}" io.tutti.it.cases.RunCases)
failed=()

# Runs the command after the title, in what is left of the time.
step() {
  local left=$((limit_seconds - SECONDS))
  echo "==> $1 (at ${SECONDS}s)"
  ((left > 0)) && timeout --kill-after 10 $left "${@:2}" || failed+=("$1")
}

if command -v nvidia-smi >/dev/null; then nvidia-smi --query-gpu=name,driver_version --format=csv; fi
step "Gloo's results" "${java[@]}" io.tutti.it.cases.Conformance gloo-cases.tsv local:2 cuda:0
step "Cases within one worker" "${cases[@]}" local:1 cuda:0 "${suites[@]}"
step "Cases between workers, by TCP" env TUTTI_TRANSPORT=tcp "${cases[@]}" local:3 cuda:0 "${suites[@]}"
if (($# == 0)); then step "A tensor past 2 GiB" "${cases[@]}" local:2 cuda:0 past-two-gib; fi
step "Pipeline stages" "${tutti[@]}" run -n 2 PipelineStages.jar cuda
step "Gathering objects" "${tutti[@]}" run -n 2 --embedded GatherObjects.jar cuda
step "Nested containers" "${tutti[@]}" run -n 4 --embedded NestedContainers.jar cuda

step "The GPU's plain copies" "${java[@]}" io.tutti.it.gpu.CopySpeed "$copy_mebibytes"
step "Two ranks on two workers" "${tutti[@]}" bench --device cuda "${sizes[@]}"

"${tutti[@]}" up --workers 1 --listen 127.0.0.1:0 >"$scratch/ready" &
cluster=$!
trap 'kill $cluster; wait; rm -rf "$scratch"' EXIT
while ((SECONDS < limit_seconds)) && kill -0 $cluster && ! grep -q "^cluster ready" "$scratch/ready"; do sleep 0.2; done
coordinator=$(sed -nE 's/^cluster ready grpc=([^ ]+).*/\1/p' "$scratch/ready")
step "Two ranks on one worker" "${tutti[@]}" bench --device cuda --coordinator "$coordinator" "${sizes[@]}"

if ((${#failed[@]} > 0)); then
  printf 'FAILED: %s\n' "${failed[@]}"
  exit 1
fi
echo "All passed in ${SECONDS}s."
