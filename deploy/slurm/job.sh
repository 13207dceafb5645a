#!/usr/bin/env bash
# Runs a program with a rank in each task, and no services: every rank embeds its worker.
#   sbatch --nodes=4 --ntasks-per-node=8 job.sh Train.java [ARGUMENTS]
#SBATCH --job-name=tutti
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --time=01:00:00
set -euo pipefail

: "${SLURM_JOB_ID:?start this script with sbatch}"
: "${1:?name a source file, or a main class on CLASSPATH}"

# Rank 0 publishes its address in a folder that all nodes share.
meeting=$(mktemp --directory "$PWD/.tutti-$SLURM_JOB_ID.XXXXXX")
trap 'rm -rf "$meeting"' EXIT
TUTTI_TOKEN=${TUTTI_TOKEN:-$(od -An -v -N32 -tx1 /dev/urandom | tr -d ' \n')}
export TUTTI_TOKEN TUTTI_RENDEZVOUS=file://$meeting
unset TUTTI_COORDINATOR

class_path=${CLASSPATH:+$CLASSPATH:}$(tutti classpath --embedded)
srun --kill-on-bad-exit --export=ALL "${JAVA_HOME:+$JAVA_HOME/bin/}java" \
  --enable-native-access=ALL-UNNAMED \
  --sun-misc-unsafe-memory-access=allow -cp "$class_path" "$@"
