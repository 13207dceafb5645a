#!/usr/bin/env bash
# Signals all the processes of one `tutti run`'s ranks, and ends them if `run` dies.
#   watchdog.sh NAME=VALUE FOLDER
# A process counts if it is in a rank's session or has inherited that variable, since it may shed either.
# The folder is the run's scratch. Orders come on standard input, which ends when `run` does.
trap '' HUP INT PIPE QUIT TERM
export LC_ALL=C
mark=$1 scratch=$2
declare -A sessions=([none]="") # so that the pattern below is never empty

# Prints a file of each live process in the sessions given.
in_sessions() {
  local IFS='|'
  grep -lsE "\) [^Z] [0-9]+ [0-9]+ ($*) [^)]*$" /proc/[0-9]*/stat
}

# Sends signal $1, and sets $count to the number of processes that got it.
send() {
  local file
  local -A found=()
  for file in $(in_sessions "${!sessions[@]}") $(grep -lszxF "$mark" /proc/[0-9]*/environ); do
    found[${file//[^0-9]/}]=
  done
  count=0
  for pid in "${!found[@]}"; do
    if kill "-$1" "$pid"; then count=$((count + 1)); fi
  done
}

while read -r order word; do
  case $order in
    watch) sessions[$word]= ;;
    forget) [[ -n $(in_sessions "$word") ]] || unset "sessions[$word]" ;; # its number may be used again
    signal) send "$word" && echo "$count" ;;
    suspend) send STOP && kill -STOP $PPID ;;
  esac
done

sleep 0.2 # a rank that was being started has its variables by now
send TERM
send CONT
for ((tenths = 0; count > 0 && tenths < 100; tenths++)); do
  sleep 0.1
  if ((tenths < 30)); then send 0; else send KILL; fi
done
rm -rf "$scratch"
