# shellcheck shell=bash
# Finds JDKs and Maven. The launcher and the check script source this file.

# Where fetch.sh puts what this machine lacks.
tutti_cache=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/tutti

# Prints the feature version of the JDK in folder $1, or 0 if there is none.
jdk_version() {
  local line version=0
  if [[ -x $1/bin/javac && -r $1/release ]]; then
    while read -r line; do
      if [[ $line =~ ^JAVA_VERSION=\"([0-9]+) ]]; then version=${BASH_REMATCH[1]}; fi
    done <"$1/release"
  fi
  echo "$version"
}

# Prints the folder of the first JDK whose version is from $1 to $2, or fails.
find_jdk() {
  local folder version on_path
  on_path=$(readlink -f "$(command -v java)") || true
  for folder in "${JAVA_HOME:-}" "${on_path%/bin/java}" /usr/lib/jvm/* /usr/java/* /opt/java/* /opt/jdk* \
    ~/.jdks/* ~/.sdkman/candidates/java/* "$tutti_cache/jdk" "$tutti_cache"/tools/usr/lib/jvm/*; do
    version=$(jdk_version "$folder")
    if ((version >= $1 && version <= $2)); then
      echo "$folder"
      return
    fi
  done
  return 1
}

# Prints the folder of the JDK that builds and runs Tutti, or says how to get one and fails.
tutti_jdk() {
  if [[ -z ${TUTTI_JAVA_HOME:-} ]]; then
    find_jdk 25 999 && return
    echo "tutti: no JDK 25 or later was found: install one, and set TUTTI_JAVA_HOME to its folder" >&2
  elif (($(jdk_version "$TUTTI_JAVA_HOME") >= 25)); then
    echo "$TUTTI_JAVA_HOME"
    return
  else
    echo "tutti: TUTTI_JAVA_HOME is $TUTTI_JAVA_HOME, which is not the folder of a JDK 25 or later" >&2
  fi
  return 1
}

# Prints the path of Maven, or fails.
find_maven() {
  command -v mvn || command -v "$tutti_cache/mvn"
}

# Runs Maven on the JDK in folder $1, with the remaining arguments.
maven_on() {
  local quiet="--sun-misc-unsafe-memory-access=allow --enable-native-access=ALL-UNNAMED"
  JAVA_HOME=$1 MAVEN_OPTS="-XX:TieredStopAtLevel=1 $quiet ${MAVEN_OPTS:-}" \
    "$(find_maven)" --batch-mode --no-transfer-progress "${@:2}"
}
