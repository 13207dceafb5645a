#!/usr/bin/env bash
# Runs a command with the last arguments of another process appended, byte for byte.
# A JVM cannot pass on bytes that are not text in its locale.
#   raw-arguments.sh PID COUNT [COMMAND...]
mapfile -d '' words <"/proc/$1/cmdline" && exec -- "${@:3}" "${words[@]: -$2}"
