# shellcheck shell=bash
# Starts Tutti from a built installation. The launchers of a clone and of the archive source this
# file, and set: $jdk, the JDK's folder; $installation; and $work, a folder for locks and logs.
# shellcheck disable=SC2154

# The class cache serves only a class path that starts with these jars, in this order.
cached_jars=$installation/lib/tutti-sdk.jar:$installation/lib/tutti-services.jar
cached_jars+=:$installation/lib/slf4j-api.jar:$installation/lib/slf4j-simple.jar
options=("@$installation/jvm.options" "@$installation/common.options" "@$installation/logger.options")

# With no locale, or one that is not installed, a JVM loses every byte of a name that is not ASCII.
if [[ $(locale charmap 2>&1) == *@(ANSI_X3.4|LC_ALL)* ]]; then
  options+=("-Dtutti.replaced.locale=${LC_ALL:-}")
  export LC_ALL=C.UTF-8
fi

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
  if env -i LC_ALL=C.UTF-8 "XDG_STATE_HOME=$scratch" timeout --foreground 180 "$jdk/bin/java" "${options[@]}" \
    -XX:+UseSerialGC -XX:TieredStopAtLevel=1 "-XX:AOTCacheOutput=$scratch/classes" -cp "$cached_jars" \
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
  if [[ -s $installation/classes.aot ]]; then options+=("-XX:AOTCache=$installation/classes.aot"); fi
  # The smallest collector has no threads to compete with ranks. But a JVM refuses two, and a file may name one.
  if [[ "${JDK_JAVA_OPTIONS:-} ${JAVA_TOOL_OPTIONS:-} ${_JAVA_OPTIONS:-}" != *@(+Use+([A-Za-z1])GC|@|VMOptionsFile)* ]]; then
    options+=(-XX:+UseSerialGC -Dtutti.collector=-XX:+UseSerialGC)
  fi
  case ${1:-} in
    run | status | cancel | drain | classpath | completion) options+=(-XX:TieredStopAtLevel=1) ;; # nothing here gets hot
  esac
  exec "$jdk/bin/java" "${options[@]}" -cp "$cached_jars:$installation/lib/*" io.tutti.internal.cli.Main "$@"
}
