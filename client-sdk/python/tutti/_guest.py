"""Keeps the JVM from taking what is the Python program's: its signals, locale, stack and forked children."""

import contextlib
import faulthandler
import locale
import os
import resource
import signal
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MOST_STACK_BYTES = 256 << 20

# The cores are the program's, and Python's part of a call is the larger anyway. So the optimising compiler waits
# twenty times as long as usual, except with the loops that fold.
SPARING_COMPILER = (
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=800000",
    "-XX:CompileCommand=CompileThresholdScaling,io.tutti.internal.worker.kernel.*::*,0.05",
)


def options() -> list[str]:
    # The JVM fences in the stack of a thread that calls it, the main one's at -Xss.
    stack_bytes = resource.getrlimit(resource.RLIMIT_STACK)[0]
    if not 0 < stack_bytes < MOST_STACK_BYTES:
        stack_bytes = MOST_STACK_BYTES
    # -Xrs leaves SIGINT, SIGTERM, SIGHUP and SIGQUIT alone, so they would leave jcmd's socket behind.
    signals = "-Xrs", "-XX:+DisableAttachMechanism"
    # Tutti's garbage is small and dies young.
    return [*signals, f"-Xss{stack_bytes}", "-XX:+UseSerialGC", "-Xmn8m", *SPARING_COMPILER]


@contextlib.contextmanager
def starting() -> Iterator[None]:
    """Surrounds the JVM's start."""
    _pin_faulthandler()
    own_locale = locale.setlocale(locale.LC_ALL)
    own = {name: os.environ.pop(name, None) for name in ("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", "_JAVA_SR_SIGNUM")}
    os.environ["_JAVA_SR_SIGNUM"] = str(signal.SIGRTMAX - 3)  # in place of SIGUSR2, which schedulers send
    try:
        yield
    finally:
        del os.environ["_JAVA_SR_SIGNUM"]
        os.environ.update({name: value for name, value in own.items() if value is not None})
        locale.setlocale(locale.LC_ALL, own_locale)


def _pin_faulthandler() -> None:
    """The JVM needs SIGSEGV, and passes on real crashes to the handler that it found.

    So faulthandler's is installed first, and stays: turning it on or off then only changes where it writes.
    """
    real_enable = faulthandler.enable
    nowhere = os.open(os.devnull, os.O_WRONLY)
    enabled = faulthandler.is_enabled()

    def enable(*args: Any, **kwargs: Any) -> None:
        nonlocal enabled
        real_enable(*args, **kwargs)
        enabled = True

    def disable() -> bool:
        nonlocal enabled
        real_enable(nowhere)
        was_enabled, enabled = enabled, False
        return was_enabled

    if not enabled:
        disable()
    vars(faulthandler).update(enable=enable, disable=disable, is_enabled=lambda: enabled)


def drop_sockets(mark: int) -> None:
    """In a forked child, lets go of the sockets with this TCP_KEEPCNT, which would hide the rank's death."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for entry in list(Path("/proc/self/fd").iterdir()):
        number = int(entry.name)
        with contextlib.suppress(OSError):
            if _keep_count(number) == mark:
                os.dup2(nowhere, number, inheritable=False)
    os.close(nowhere)


def _keep_count(descriptor: int) -> int:
    # Without SOCK_NONBLOCK, a default timeout would change the mode of the socket, for the parent too.
    borrowed = socket.socket(socket.AF_INET, socket.SOCK_STREAM | socket.SOCK_NONBLOCK, 0, descriptor)
    try:
        return borrowed.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT)
    finally:
        borrowed.detach()
