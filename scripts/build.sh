# shellcheck shell=bash
# Builds the clone in $root if need be. Sets $jdk and $installation, and brings in launch.sh.
# shellcheck disable=SC2154

installation=$root/deploy/target/tutti
stamp=$installation/jvm.options # every `mvn package` writes it afresh
work=$root/target
modules=(proto client-sdk coordinator worker embedding deploy)
# shellcheck source=scripts/jdk.sh
source "$root/scripts/jdk.sh"
# shellcheck source=scripts/fetch.sh
source "$root/scripts/fetch.sh"
# shellcheck source=scripts/launch.sh
source "$root/scripts/launch.sh"

is_built() {
  [[ -f $installation/lib/tutti-services.jar && -f $stamp ]]
}

# Folders count too, so that a deleted source is noticed.
is_current() {
  is_built && [[ -z $(cd "$root" &&
    find pom.xml "${modules[@]/%//pom.xml}" "${modules[@]/%//src/main}" -newer "$stamp" -print -quit) ]]
}

build() {
  local log=$work/build.log started=$work/build.started
  find_maven >/dev/null || fail "Maven is needed to build: install it"
  echo "tutti: building, which takes a minute the first time" >&2
  touch "$started"
  if ! (cd "$root" && maven_on "$jdk" --quiet -Dquick -Dmaven.test.skip -pl deploy -am package) >"$log" 2>&1 </dev/null; then
    cat "$log" >&2
    fail "the build failed"
  fi
  touch -r "$started" "$stamp" # a source that was edited meanwhile still counts as newer
}

needs_build() {
  [[ -z ${TUTTI_SKIP_BUILD:-} ]] && ! is_current
}

prepare() {
  if needs_build; then build; fi
  if is_built; then make_class_cache; fi
}

if needs_build; then fetch_toolchain; fi
jdk=$(tutti_jdk)
if needs_build || needs_class_cache; then locked prepare; fi
is_built || fail "nothing is built: unset TUTTI_SKIP_BUILD, or run mvn package"
