# shellcheck shell=bash
# Starts Tutti from a built installation. The launchers of a clone and of the archive source this
# file, and set: $jdk, the JDK's folder; $installation; and $work, a folder for locks and logs.
# shellcheck disable=SC2154

fail() {
  echo "tutti: $*" >&2
  exit 1
}

# Runs a command while no other launcher is changing the installation.
locked() {
  mkdir -p "$work"
  {
    flock --timeout 1800 9 || fail "another build has held $work/build.lock for 30 minutes"
    "$@" 9>&-
  } 9>"$work/build.lock"
}

needs_class_cache() {
  [[ -w $installation && ! -e $installation/classes.aot ]]
}

# Saves the classes that a short job loads, linked, which halves the time that a JVM takes to start.
# Tutti runs without them too, so a failure leaves an empty file and is not tried again.
make_class_cache() {
  local scratch=$installation/rehearsal
  needs_class_cache || return 0
  mkdir -p "$scratch"
  if env -i "XDG_STATE_HOME=$scratch" timeout --foreground 180 "$jdk/bin/java" "@$installation/jvm.options" "@$installation/worker.options" \
    -XX:TieredStopAtLevel=1 "-XX:AOTCacheOutput=$scratch/classes" -cp "$installation/lib/*" \
    io.tutti.internal.cli.Rehearsal "$scratch" >"$work/rehearsal.log" 2>&1 </dev/null &&
    [[ -f $scratch/classes ]]; then
    mv "$scratch/classes" "$installation/classes.aot"
  else
    touch "$installation/classes.aot"
  fi
  rm -rf "$scratch"
}

# Becomes the JVM that runs the command in the arguments.
launch() {
  local options=("@$installation/jvm.options")
  if [[ -s $installation/classes.aot ]]; then options+=("-XX:AOTCache=$installation/classes.aot"); fi
  case ${1:-} in
    worker) options+=("@$installation/worker.options") ;;
    run | status | classpath | completion) options+=(-XX:TieredStopAtLevel=1) ;; # nothing here gets hot
  esac
  exec "$jdk/bin/java" "${options[@]}" -cp "$installation/lib/*" io.tutti.internal.cli.Main "$@"
}
