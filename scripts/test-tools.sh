# shellcheck shell=bash
# Provides the programs that the tests and linters run. Source jdk.sh and fetch.sh first.
# shellcheck disable=SC2154

unpacked=$tutti_cache/tools
PATH=$PATH:/usr/sbin:/sbin:$tutti_cache/bin

# Each program, and the Debian package that has it.
declare -A package_of=(
  [bwrap]=bubblewrap [chromium]=chromium [curl]=curl [g++]=g++ [git]=git [ip]=iproute2 [nft]=nftables
  [openssl]=openssl [prometheus]=prometheus [promtool]=prometheus [redis-server]=redis-server [shellcheck]=shellcheck
  [ss]=iproute2 [tc]=iproute2
)

step() { echo "==> $*" >&2; }

provide_debian_packages() {
  local missing=() program jdk17
  has micromamba || [[ -n ${TUTTI_TEST_MPIRUN:-} ]] || ((EUID != 0)) || package_of[mpirun.openmpi]=openmpi-bin
  for program in "${!package_of[@]}"; do
    has "$program" || missing+=("${package_of[$program]}")
  done
  [[ -n ${TUTTI_TEST_JAVA17_HOME:-} ]] || find_jdk 17 17 >/dev/null || missing+=(openjdk-17-jdk-headless)
  ((${#missing[@]} > 0)) || return 0

  if ((EUID == 0)) && has apt-get; then
    step "Installing ${missing[*]}"
    (install_packages "${missing[@]}")
  else
    step "Fetching ${missing[*]} into $unpacked"
    mkdir -p "$tutti_cache/bin"
    # The compiler looks for all of libc in one place, and Chromium needs a font.
    unpack_packages "$unpacked" own "${missing[@]}" fonts-dejavu-core
    for program in "${!package_of[@]}"; do
      has "$program" || wrap_unpacked "$program"
    done
    # The tests run Maven on it too.
    for jdk17 in "$unpacked"/usr/lib/jvm/java-17-openjdk-*; do
      if [[ -d $jdk17 ]]; then trust_system_authorities "$jdk17"; fi
    done
  fi
}

install_packages() {
  apt-get update -qq
  # The tests start servers of their own, so the packages' services are kept from starting.
  if [[ ! -e /usr/sbin/policy-rc.d ]]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' | install --mode=755 /dev/stdin /usr/sbin/policy-rc.d
  fi
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"
  # Nor should they start at the next boot.
  local package
  for package in "$@"; do
    if [[ $package == @(prometheus|redis-server|slurmctld|slurmd) ]] && has systemctl; then
      systemctl disable --quiet "$package" || true
    fi
  done
}

# Puts a script on PATH that runs the unpacked program $1 with its libraries.
wrap_unpacked() {
  local words=("$(PATH=$unpacked/usr/lib/chromium:$unpacked/usr/bin:$unpacked/usr/sbin:$unpacked/bin:$unpacked/sbin command -v "$1")")
  local libraries variables=()
  libraries=$(libraries_in "$unpacked")
  case $1 in
    g++)
      # The system has the libc that the unpacked headers and linker scripts name.
      [[ -e $unpacked/lib64 ]] || cp -rsn /lib/ /lib64/ "$unpacked" 2>/dev/null || true
      cp -rsn /usr/lib/*-linux-gnu "$unpacked/usr/lib" 2>/dev/null || true
      [[ -d /usr/include/linux ]] || words+=("--sysroot=$unpacked")
      variables+=("COMPILER_PATH=$unpacked/usr/bin")
      ;;
    chromium)
      libraries+=:${libraries%%:*}/pulseaudio:${libraries%%:*}/nss
      echo "<fontconfig><dir>$unpacked/usr/share/fonts</dir><dir>/usr/share/fonts</dir></fontconfig>" >"$unpacked/fonts.conf"
      variables+=("FONTCONFIG_FILE=$unpacked/fonts.conf")
      ;;
  esac
  printf '#!/usr/bin/env bash\nexec env %s"$@"\n' "$(printf '%q ' "LD_LIBRARY_PATH=$libraries" "${variables[@]}" "${words[@]}")" |
    install --mode=755 /dev/stdin "$tutti_cache/bin/$1"
}

# Prints the path of program $2 of conda-forge's package $1, which it installs if micromamba can.
# Otherwise that of program $3 on PATH, or it fails.
conda_tool() {
  conda_install "$1" "$2" "$1" || return
  command -v "$tutti_cache/$1/bin/$2" || command -v "${3:-$2}"
}

# Prints the path of a Python that has PyTorch, pytest and mypy, or fails.
python_with_torch() {
  conda_install pytorch python pytorch-cpu=2.14 pytest mypy || return
  command -v "$tutti_cache/pytorch/bin/python" ||
    python3 -c 'import mypy, pytest, sys, torch; print(sys.executable)' 2>/dev/null
}

# Makes the environment $1 of the packages from $3 on, unless it has program $2 or there is no micromamba.
conda_install() {
  local prefix=$tutti_cache/$1
  if [[ ! -x $prefix/bin/$2 ]] && has micromamba; then
    step "Installing ${*:3} in $prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${@:3}" >&2
  fi
}
