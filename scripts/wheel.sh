#!/usr/bin/env bash
# Builds the Python package's wheel, with the jars of a release archive and a trimmed copy of the JDK.
# Usage: scripts/wheel.sh ARCHIVE FOLDER. The Python, which is $PYTHON or python3, needs pip and setuptools.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
[[ $# == 2 ]] || { echo "usage: $0 ARCHIVE FOLDER" >&2 && exit 2; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
installation=$work/package/tutti/java
# shellcheck source=scripts/jdk.sh
source "$root/scripts/jdk.sh"
# shellcheck source=scripts/launch.sh
source "$root/scripts/launch.sh"

mkdir -p "$installation"
cp "$root/client-sdk/python/pyproject.toml" "$work/package"
cp "$root"/client-sdk/python/tutti/{*.py,py.typed} "$work/package/tutti"
tar -xzf "$1" -C "$installation" --strip-components=1 --no-same-owner --wildcards --no-wildcards-match-slash \
  '*/lib' '*/licenses' '*/*.options'

modules=java.logging,java.management,java.naming,java.sql,java.xml
modules+=,jdk.httpserver,jdk.jfr,jdk.management,jdk.net,jdk.unsupported
jdk=$installation/runtime
"$(tutti_jdk)/bin/jlink" --add-modules "$modules" --strip-java-debug-attributes --no-header-files --no-man-pages \
  --output "$jdk"

# The cache serves only jars of the time that it saw, which the package restores from this note.
date +%s >"$installation/built"
touch --date "@$(<"$installation/built")" "$installation"/lib/*
make_class_cache
[[ -s $installation/classes.aot ]] || fail "the trimmed runtime cannot run a job: $(<"$work/rehearsal.log")"
rm -r "$installation"/lib/{jcuda*,sqlite-jdbc}.jar "${jdk:?}/bin"

"${PYTHON:-python3}" -m pip wheel --quiet --no-deps --no-index --no-build-isolation --wheel-dir "$2" \
  "--config-settings=--build-option=--plat-name=linux_$(uname -m)" "$work/package"
