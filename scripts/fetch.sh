# shellcheck shell=bash
# Fetches what this machine lacks into the user's cache, with no need for root. All of it comes through
# apt, from the machine's own mirror, or through micromamba; both check what they download.
# Source jdk.sh first.
# shellcheck disable=SC2154

# Debian 12 has no JDK 25, and its successor has.
newer_debian=trixie
fashion_mnist=usr/share/datasets/fashion-mnist

has() { command -v "$1" >/dev/null; }

# Unpacks Debian packages and what they need in the folder $1.
# With $2 "own" it takes this system's release, and leaves out what is installed.
# With $2 "whole" it leaves out nothing, not even libc, and takes the release that has a JDK 25.
unpack_packages() (
  local prefix=$1 kind=$2 scratch deb
  has apt-get || { echo "tutti: there is no apt-get here: install this system's packages for ${*:3}" >&2 && exit 1; }
  scratch=$(mktemp -d "$tutti_cache/apt.XXXXXX") || exit
  trap 'rm -rf "$scratch"' EXIT
  mkdir -p "$scratch/lists/partial" "$scratch/archives/partial" "$prefix"
  local apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o Debug::NoLocking=1
    -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=3)
  if [[ $kind == whole ]]; then
    touch "$scratch/status"
    apt+=(-o "Dir::State::Status=$scratch/status")
    if grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
      # shellcheck disable=SC2016 # apt expands it
      apt-get indextargets --no-release-info --format "deb \$(REPO_URI) $newer_debian main" 'Release: bookworm' 'Component: main' |
        sed -n 1p >"$scratch/sources.list"
      apt+=(-o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=-)
    fi
  fi
  # One source that is down need not be the one that has the packages.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install --yes --download-only --no-install-recommends "${@:3}" >&2 || exit
  for deb in "$scratch"/archives/*.deb; do
    dpkg-deb --extract "$deb" "$prefix" || exit
  done
  # A link to a path from the root means one in this folder, unless only the system has it.
  find "$prefix" -type l -lname '/*' ! -lname "$prefix/*" -printf '%p\0%l\0' |
    while IFS= read -rd '' link && IFS= read -rd '' target; do
      if [[ -e $prefix$target || -L $prefix$target || ! -e $target ]]; then ln -sfn "$prefix$target" "$link"; fi
    done
)

# Prints the library path of an unpacked folder.
libraries_in() {
  local folders=("$1"/{usr/,}lib/*-linux-gnu)
  local IFS=:
  echo "${folders[*]}"
}

# Has an unpacked JDK trust the authorities that this system does, as installing it would.
trust_system_authorities() {
  local store=$1/lib/security/cacerts bundle=/etc/ssl/certs/ca-certificates.crt
  if [[ ! -r $bundle ]]; then
    bundle=$1/lib/security/mozilla.pem
    cat "$1"/../../../share/ca-certificates/mozilla/*.crt >"$bundle" || return
  fi
  rm -f "$store" # a link to the system's own
  "$1/bin/java" "${BASH_SOURCE[0]%/*}/TrustStore.java" "$bundle" "$store"
}

# Unpacks a JDK 25 and Maven in the folder $1. The JDK runs on the libc that came with it.
unpack_toolchain() {
  local prefix=$1 libraries loader jdk program
  unpack_packages "$prefix" whole openjdk-25-jdk-headless maven patchelf || return
  libraries=$(libraries_in "$prefix")
  loader=$(echo "$prefix"/usr/lib/*-linux-gnu/ld-linux-*.so.?)
  jdk=$(echo "$prefix"/usr/lib/jvm/java-25-openjdk-*)
  for program in "$jdk"/bin/* "$jdk/lib/jspawnhelper"; do
    "$loader" --library-path "$libraries" "$prefix/usr/bin/patchelf" \
      --set-interpreter "$loader" --force-rpath --set-rpath "$jdk/lib:$libraries" "$program" || return
  done
  ln -sfn "$prefix/etc/maven" "$prefix/usr/share/maven/conf"
  trust_system_authorities "$jdk" || return
  "$jdk/bin/java" -Xshare:dump >/dev/null
}

# Makes sure of a JDK 25 and Maven.
fetch_toolchain() {
  local prefix=$tutti_cache/toolchain
  if [[ -n ${TUTTI_JAVA_HOME:-} ]] || find_jdk 25 999 >/dev/null && find_maven >/dev/null; then return; fi
  has micromamba || has apt-get || return 0 # whoever needs them says what to install
  mkdir -p "$tutti_cache"
  {
    flock 8
    [[ ! -e $tutti_cache/jdk ]] || return 0
    echo "tutti: fetching a JDK 25 and Maven into $prefix, once" >&2
    rm -rf "$prefix"
    if has micromamba; then
      micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge openjdk=25 maven=3 >&2 &&
        ln -sfn "$prefix/bin/mvn" "$tutti_cache/mvn" && ln -sfn "$prefix/lib/jvm" "$tutti_cache/jdk"
    else
      unpack_toolchain "$prefix" &&
        ln -sfn "$prefix/usr/share/maven/bin/mvn" "$tutti_cache/mvn" &&
        ln -sfn "$prefix"/usr/lib/jvm/java-25-openjdk-* "$tutti_cache/jdk"
    fi || echo "tutti: that failed" >&2
  } 8>"$tutti_cache/toolchain.lock"
}

# Prints the folder of Fashion-MNIST's files, which it fetches if need be.
fetch_fashion_mnist() {
  local prefix=$tutti_cache/data
  if [[ -d /$fashion_mnist ]]; then
    echo "/$fashion_mnist"
    return
  elif [[ ! -d $prefix/$fashion_mnist ]]; then
    echo "tutti: fetching Debian's dataset-fashion-mnist into $prefix, once" >&2
    mkdir -p "$tutti_cache"
    unpack_packages "$prefix.new" own dataset-fashion-mnist && mv -T "$prefix.new" "$prefix" || return
  fi
  echo "$prefix/$fashion_mnist"
}
