#!/usr/bin/env bash
# Signals all the processes of one `tutti run`'s ranks, and ends them if `run` dies.
#   watchdog.sh VARIABLE NUMBER FOLDER
# A process counts if it has inherited the number in that variable, or as its limit on file locks. Linux enforces
# no such limit, and unlike a variable it outlasts `env -i`.
# The folder is the run's scratch. Orders come on standard input, which ends when `run` does.
trap '' HUP INT PIPE QUIT TERM
ulimit -Sx hard # sheds an outer launch's mark
export LC_ALL=C
variable=$1 number=$2 scratch=$3

# Sets $parent and $group for process $1, and fails if that has ended.
look_up() {
  [[ $(<"/proc/$1/stat") =~ \)\ [^Z]\ ([0-9]+)\ ([0-9]+)\ [^\)]*$ ]] &&
    parent=${BASH_REMATCH[1]} group=${BASH_REMATCH[2]}
}

# Moves process $1 from $found to $queue unless it is in group $2, behind its ancestors. A shell that saw its
# child die first would go on with its script, or end without running its trap.
enqueue() {
  local parent group
  [[ -v found[$1] ]] && unset "found[$1]" && look_up "$1" || return 0
  enqueue "$parent" "$2"
  if [[ $group != "$2" ]]; then queue+=("$1"); fi
}

# Sends signal $1 to the processes outside group $2, and sets $count to the number that got it.
send() {
  local file pid queue=()
  local -A found=()
  for file in $(grep -lsE "^Max file locks +$number " /proc/[0-9]*/limits) \
    $(grep -lszxF "$variable=$number" /proc/[0-9]*/environ); do
    found[${file//[^0-9]/}]=
  done
  unset "found[$PPID]"
  for pid in "${!found[@]}"; do enqueue "$pid" "${2-}"; done
  # Nor may a parent wake to find its child still stopped.
  if [[ $1 == CONT ]]; then mapfile -t queue < <(for pid in "${queue[@]}"; do echo "$pid"; done | tac); fi
  count=0
  for pid in "${queue[@]}"; do
    if kill "-$1" "$pid"; then count=$((count + 1)); fi
  done
}

while read -r order word; do
  count=0
  case $order in
    mark) prlimit --pid $PPID "--locks=$number:" ;;
    signal) send "$word" ;;
    signal-outsiders) look_up $PPID && send "$word" "$group" ;;
    suspend) send STOP && kill -STOP $PPID ;;
  esac
  echo "$count"
done

send TERM
send CONT
for ((tenths = 0; count > 0 && tenths < 100; tenths++)); do
  sleep 0.1
  if ((tenths < 30)); then send 0; else send KILL; fi
done
rm -rf "$scratch"
