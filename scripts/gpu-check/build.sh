#!/usr/bin/env bash
# Builds target/tutti-gpu-check.tar.xz, which needs only Linux on x86-64, libstdc++ and NVIDIA's driver.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
# shellcheck source=scripts/jdk.sh
source scripts/jdk.sh

jdk=$(tutti_jdk)
name=tutti-gpu-check
folder=target/$name
tests=integration-tests/src/test
limit_bytes=55000000

./tutti classpath >/dev/null # builds the jars
rm -rf $folder
mkdir -p $folder/classes
cp -r deploy/target/tutti/{lib,*.options,*.sh} $folder
copy_guava=(--quiet --non-recursive dependency:copy -Dartifact=com.google.guava:guava:31.1-jre)
maven_on "$jdk" "${copy_guava[@]}" -DoutputDirectory=$folder/lib # the cases use it
rm $folder/lib/sqlite-jdbc.jar # the largest, and the check keeps no state
cp scripts/gpu-check/run.sh $tests/resources/conformance/gloo-cases.tsv $folder

examples=(PipelineStages GatherObjects NestedContainers)
sources=("$tests"/java/io/tutti/it/{cases/{RunCases,OwnGpuMemory},gpu/{KilledPeer,Speed}}.java)
for example in "${examples[@]}"; do sources+=("client-sdk/examples/$example.java"); done
"$jdk/bin/javac" -proc:none -cp "$folder/lib/*" -sourcepath $tests/java -d $folder/classes "${sources[@]}"
for example in "${examples[@]}"; do
  (cd $folder/classes && "$jdk/bin/jar" --create --file "../$example.jar" --main-class "$example" "$example"*.class)
done

"$jdk/bin/jlink" --output $folder/runtime --compress zip-0 --no-header-files --no-man-pages \
  --strip-java-debug-attributes --add-modules \
  java.logging,java.naming,jdk.httpserver,jdk.management,jdk.net,jdk.unsupported

tar -C target -cf - $name | xz -3 -T0 >$folder.tar.xz
bytes=$(stat -c %s $folder.tar.xz)
if ((bytes >= limit_bytes)); then
  echo "$folder.tar.xz has $bytes bytes, which is over the limit of $limit_bytes" >&2
  exit 1
fi
echo "$folder.tar.xz ($((bytes / 1000000)) MB)"
