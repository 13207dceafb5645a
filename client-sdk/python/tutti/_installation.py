"""Finds Tutti's jars and a Java runtime: inside the wheel, or else in the clone that holds this package."""

import contextlib
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from .errors import TuttiError

HERE = Path(__file__).resolve().parent

# The class cache needs the first four to lead. Without JCuda, the worker leaves the program's GPUs alone.
JARS = ("tutti-sdk", "tutti-services", "slf4j-api", "slf4j-simple", "protobuf-java")


class Installation(NamedTuple):
    runtime: Path
    folder: Path

    def options(self) -> list[str]:
        """Returns the JVM's options, which are those of Tutti's own services."""
        files = (self.folder / f"{name}.options" for name in ("jvm", "common", "logger"))
        options = [line for file in files for line in file.read_text().splitlines() if line.startswith("-")]
        cache = self.folder / "classes.aot"
        if cache.exists() and cache.stat().st_size > 0:
            options.append(f"-XX:AOTCache={cache}")
        return [*options, "-Djava.class.path=" + ":".join(map(str, self.jars()))]

    def jars(self) -> list[Path]:
        return [self.folder / "lib" / f"{name}.jar" for name in JARS]


def find() -> Installation:
    packed = HERE / "java"
    return _of_wheel(packed) if packed.is_dir() else _of_clone(HERE.parents[2])


def _of_wheel(folder: Path) -> Installation:
    installation = Installation(folder / "runtime", folder)
    # The class cache serves only jars of the time that it knows, and pip keeps no times.
    built = int((folder / "built").read_text())
    for jar in installation.jars():
        if jar.stat().st_mtime != built:
            with contextlib.suppress(OSError):
                os.utime(jar, (built, built))
    return installation


def _of_clone(root: Path) -> Installation:
    script = 'set -euo pipefail; root=$1; source "$root/scripts/build.sh"; printf "%s\\0%s" "$jdk" "$installation"'
    built = subprocess.run(["bash", "-c", script, "tutti", root], stdout=subprocess.PIPE, check=False)
    if built.returncode != 0:
        raise TuttiError(f"{HERE} has no jars of its own, and those of a clone in {root} could not be built")
    return Installation(*(Path(os.fsdecode(part)) for part in built.stdout.split(b"\0")))
