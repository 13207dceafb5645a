"""Real processes for the tests: one lasting job that most of them share, and programs of their own."""

import contextlib
import functools
import importlib
import multiprocessing
import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import time
import traceback
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

import tutti

PACKAGE = Path(tutti.__file__).parents[1]
ROOT = PACKAGE.parents[1]
SIZE = 3
DEADLINE = 120

PREAMBLE = """
import os, signal, sys, time, torch, torch.distributed as dist, tutti
from datetime import timedelta
rank = int(os.environ.get("RANK", -1))
def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(find, describe=str):
    deadline = time.monotonic() + DEADLINE
    while not (found := find()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.02)
    return found


def on_ranks(test):
    """Runs a test's body on each rank of the shared job. It gets its rank, and a new group of all."""

    @functools.wraps(test)
    def run(rank, group, **parameters):
        job.run(test.__module__, test.__name__, parameters)

    return run


class SharedJob:
    def __init__(self):
        self._ranks = []

    def run(self, *test):
        if not self._ranks:
            self._start()
        for _, pipe in self._ranks:
            pipe.send(test)
        failures = [pipe.recv() if pipe.poll(DEADLINE) else "it never ended" for _, pipe in self._ranks]
        if any(failures):
            self.stop()
            raise AssertionError("\n".join(f"rank {rank}: {why}" for rank, why in enumerate(failures)))

    def _start(self):
        context, port = multiprocessing.get_context("spawn"), free_port()
        for rank in range(SIZE):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(rank, port, theirs))
            process.start()
            theirs.close()
            self._ranks.append((process, ours))

    def stop(self):
        while self._ranks:
            process, _ = self._ranks.pop()
            process.kill()
            process.join()


def _serve(rank, port, pipe):
    torch.set_num_threads(1)
    dist.init_process_group("tutti", f"tcp://127.0.0.1:{port}", timedelta(seconds=DEADLINE), SIZE, rank)
    while True:
        module, name, parameters = pipe.recv()
        try:
            group = dist.new_group(timeout=timedelta(seconds=60))
            getattr(importlib.import_module(module), name).__wrapped__(rank, group, **parameters)
            dist.barrier()
            dist.destroy_process_group(group)
            pipe.send(None)
        except BaseException:
            pipe.send(traceback.format_exc())
            os._exit(1)


job = SharedJob()


class Child:
    """A process in a session of its own, with both its streams in one file."""

    def __init__(self, words, log, variables):
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                ["env", "--default-signal=INT", *map(str, words)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=log.parent,
                env=os.environ | {"PYTHONPATH": str(PACKAGE), "OMP_NUM_THREADS": "1"} | variables,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    def expect(self, pattern):
        def find():
            alive = self.process.poll() is None
            found = re.search(pattern, self.output)
            assert found or alive, f"no {pattern} in:\n{self.output}"
            return found

        return eventually(find, lambda: self.output)

    def go_on(self):
        self.process.stdin.close()

    def finish(self, code=0):
        eventually(lambda: self.process.poll() is not None, lambda: self.output)
        assert self.process.returncode == code, self.output
        return self.output

    def stop(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.stdin.close()
        self.process.wait()


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self._children = []

    def start(self, *words, **variables):
        self._children.append(Child(words, self.folder / f"{len(self._children)}.log", variables))
        return self._children[-1]

    def tutti(self, *words, **variables):
        return self.start(ROOT / "tutti", *words, **variables)

    def program(self, source):
        """Returns the command that runs this source, after PREAMBLE."""
        file = self.folder / "program.py"
        file.write_text(PREAMBLE + textwrap.dedent(source))
        return sys.executable, file

    def ranks(self, size, source, **variables):
        command = self.program(source)
        launch = {"WORLD_SIZE": str(size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
        return [self.start(*command, RANK=str(rank), **launch, **variables) for rank in range(size)]

    def stop(self):
        for child in self._children:
            child.stop()
