#!/usr/bin/env bash
# Runs jobs under the real torchrun and Debian's Slurm, on one node, in namespaces that end with it.
# It needs root, and micromamba unless TORCHRUN names torchrun.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."
# shellcheck source=scripts/jdk.sh
source scripts/jdk.sh
# shellcheck source=scripts/fetch.sh
source scripts/fetch.sh
# shellcheck source=scripts/test-tools.sh
source scripts/test-tools.sh

if (($$ != 1)); then
  if ! { has slurmctld && has slurmd && has sbatch; }; then (install_packages slurmctld slurmd slurm-client); fi
  TORCHRUN=${TORCHRUN:-$(conda_tool pytorch-cpu torchrun)}
  ./tutti --version >/dev/null
  JAVA_HOME=$(tutti_jdk)
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  export TORCHRUN JAVA_HOME scratch
  timeout --signal KILL 900 unshare --mount --net --uts --pid --fork --kill-child --mount-proc "$PWD/scripts/check-launchers.sh"
  exit
fi

ip link set lo up
# Slurm's resolver wants a host with some address beyond loopback.
ip link add wire up type veth peer name other
ip address add 10.0.0.1/24 dev wire
ip link set other up
hostname node
printf '127.0.0.1 localhost\n127.0.1.1 node\n' >"$scratch/hosts"
mount --bind "$scratch/hosts" /etc/hosts
export PATH=$PWD:$PATH TUTTI_WARM_UP=0 TUTTI_TIMEOUT=60s XDG_STATE_HOME=$scratch/state SLURM_CONF=$scratch/slurm.conf
CLASSPATH=$(tutti classpath --embedded):$scratch
project=$PWD
cd "$scratch"

cat >Sum.java <<'J'
import io.tutti.*;
import java.nio.file.*;

public class Sum {
  /** Given a file, rank 1 dies once, and rank 0 keeps out of its way until its agent stops it. */
  public static void main(String[] args) throws Exception {
    try (Group world = Tutti.init()) {
      boolean first = args.length > 0 && Files.notExists(Path.of(args[0]));
      world.barrier();
      if (first && world.rank() == 1) {
        Files.createFile(Path.of(args[0]));
        Runtime.getRuntime().halt(1);
      } else if (first) {
        Thread.sleep(Long.MAX_VALUE);
      }
      System.out.println("sum=" + world.allReduce(world.rank() + 1L, ReduceOp.SUM));
    }
  }
}
J
export CLASSPATH
"$JAVA_HOME/bin/javac" -proc:none Sum.java
sum=("$JAVA_HOME/bin/java" --enable-native-access=ALL-UNNAMED Sum)
failed=0

# Runs the command after $1, which names it, and $2: the sums that its ranks must print.
expect() {
  if timeout 150 "${@:3}" >log 2>&1 && [[ $(grep -o 'sum=[0-9]*' log | xargs) == "$2" ]]; then
    echo "ok: $1"
  else
    echo "FAILED: $1" && tail -n 30 log
    failed=1
  fi
}

# Two agents, of which only the second counts a restart. $1 is their port, and the rest the rank's command.
# shellcheck disable=SC2016 # the shell that runs it expands it
two_agents='agent() { "$TORCHRUN" --nnodes 2 --max-restarts 2 --rdzv-backend c10d --rdzv-endpoint "localhost:$1" \
  --rdzv-id "run$1" --local-addr 127.0.0.1 --no-python "${@:2}"; }; agent "$@" & agent "$@" && wait $!'

expect "torchrun --standalone" "sum=3 sum=3" "$TORCHRUN" --standalone --nproc-per-node 2 --no-python "${sum[@]}"
expect "torchrun with its defaults, beside Kubernetes' variables" "sum=3 sum=3" \
  env TUTTI_PORT=tcp://10.0.0.9:29400 JOB_COMPLETION_INDEX=0 "$TORCHRUN" --nproc-per-node 2 --no-python "${sum[@]}"
expect "a restart under one agent" "sum=3 sum=3" \
  "$TORCHRUN" --standalone --nproc-per-node 2 --max-restarts 1 --no-python "${sum[@]}" died-1
expect "a restart under two agents" "sum=3 sum=3" bash -c "$two_agents" - 29600 "${sum[@]}" died-2
tutti up --workers 1 >cluster 2>&1 &
timeout 60 bash -c 'until grep -q "cluster ready" cluster; do sleep 0.1; done'
expect "a restart under two agents, on a daemon" "sum=3 sum=3" \
  env TUTTI_COORDINATOR=127.0.0.1:29400 bash -c "$two_agents" - 29700 "${sum[@]}" died-3

mkdir spool
cat >slurm.conf <<C
ClusterName=check
SlurmctldHost=node(10.0.0.1)
AuthType=auth/none
CredType=cred/none
SlurmUser=root
StateSaveLocation=$scratch/spool
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName=node NodeAddr=10.0.0.1 CPUs=4
PartitionName=all Nodes=node Default=YES
C
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
timeout 60 bash -c 'until sinfo 2>/dev/null | grep -q "idle "; do sleep 0.2; done' || { tail slurm*.log && exit 1; }

# shellcheck disable=SC2016 # likewise
batch=(bash -c 'sbatch --wait --output=job.out "$@"; code=$?; cat job.out; exit $code' -)
master="export MASTER_ADDR=node MASTER_PORT=29800"
expect "the Slurm script" "sum=10 sum=10 sum=10 sum=10" "${batch[@]}" --nodes=1 --ntasks-per-node=4 "$project/deploy/slurm/job.sh" Sum
expect "a batch script with no srun" "sum=1" "${batch[@]}" --ntasks=4 --wrap "${sum[*]}"
expect "salloc with no srun" "sum=1" salloc --ntasks=4 "${sum[@]}"
expect "srun with WORLD_SIZE exported" "sum=3 sum=3" "${batch[@]}" --ntasks=2 --wrap "$master WORLD_SIZE=2; srun ${sum[*]}"
expect "a step smaller than its allocation" "sum=3 sum=3" "${batch[@]}" --ntasks=4 --wrap "$master; srun -n 2 ${sum[*]}"
expect "srun --mpi=pmi2" "sum=3 sum=3" "${batch[@]}" --ntasks=2 --wrap "$master; srun --mpi=pmi2 ${sum[*]}"
expect "torchrun under srun" "sum=3 sum=3" srun --ntasks=1 "$TORCHRUN" --standalone --nproc-per-node 2 --no-python "${sum[@]}"
expect "tutti run in a batch script" "sum=3 sum=3" "${batch[@]}" --ntasks=4 --wrap "tutti run -n 2 --embedded Sum.java"
exit $failed
