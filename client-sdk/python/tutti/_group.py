"""One rank's end of a Java group."""

import atexit
import contextlib
import os
import struct
import sys
import traceback
from collections.abc import Sequence
from datetime import timedelta

import torch
from torch import Tensor

from . import _engine
from ._engine import FAILED, START, UNFINISHED, Field
from ._tensors import Staging, describe, is_plain, overlap, share_memory, unwrapped
from ._work import Work, nanos, settle_before
from .errors import TuttiError

# In the order of Java's Kind and ReduceOp.
BARRIER, BROADCAST, REDUCE, ALL_REDUCE, GATHER, SCATTER, ALL_GATHER, REDUCE_SCATTER, ALL_TO_ALL, SEND, RECV = range(11)
REDUCTIONS = ("SUM", "PRODUCT", "MIN", "MAX", "AVG", "BAND", "BOR", "BXOR")
NO_REDUCTION = ANY_SOURCE = -1
NO_TICKET = 0

# Gloo lets these write over their input.
APART = (REDUCE_SCATTER, ALL_TO_ALL)

FEW_PENDING = 16

# With no wire to wait for and no core to spare, a call gains nothing from running beside backward(), and the
# threads' turns cost time. So that thread runs it, for up to this long.
HEAD_START_NANOS = 20_000_000

_open: dict[int, "Group"] = {}


class Group:
    """`world` is the group that joined the job. Closing that one ends the rank."""

    def __init__(self, reply: list[bytes], timeout: timedelta, world: "Group | None" = None) -> None:
        self.handle, self.rank, self.size, on_one_host = map(int, reply)
        self._crowded = on_one_host and self.size * torch.get_num_threads() >= len(os.sched_getaffinity(0))
        self.world = world or self
        self.timeout = timeout
        self._collectives: dict[int, Work] = {}
        self._messages: dict[int, Work] = {}
        self._sweep_at = FEW_PENDING
        self._has_staged = False
        _open[self.handle] = self

    @property
    def timeout(self) -> timedelta:
        return self._timeout

    @timeout.setter
    def timeout(self, timeout: timedelta) -> None:
        self._timeout, self.timeout_nanos = timeout, nanos(timeout)

    def command(self, name: str, *fields: Field, timeout: timedelta | None = None) -> list[bytes]:
        return _engine.command(name, self.handle, nanos(timeout or self.timeout), *fields)

    def derive(self, how: str, timeout: timedelta, *ranks: int) -> "Group":
        return Group(self.command(how, *ranks, timeout=timeout), timeout, self.world)

    def call(
        self,
        kind: int,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        blocks: bool,
        timeout_nanos: int,
        reduction: int = NO_REDUCTION,
        peer: int = 0,
        tag: int = 0,
        in_counts: Sequence[int] = (),
        out_counts: Sequence[int] = (),
    ) -> Work | None:
        """Makes one call of Java's `ForeignCall`. Returns its work, unless it blocks."""
        is_collective = kind < SEND
        results, staging = outputs, None
        given = (*inputs, *outputs)
        if not all(map(is_plain, given)) or kind in APART and overlap(inputs, outputs):
            inputs, outputs = [*map(unwrapped, inputs)], [*map(unwrapped, outputs)]
            given = (*inputs, *outputs)
            self._await_sharers(given if is_collective else ())
            staging = Staging(None if reduction == NO_REDUCTION else REDUCTIONS[reduction])
            inputs = [staging.stand_in(tensor) for tensor in inputs]
            if kind == BROADCAST and peer == self.rank:
                outputs = [staging.stand_in(tensor) for tensor in outputs]
            else:
                apart = kind in APART and share_memory(inputs, outputs)
                outputs = [staging.written_stand_in(tensor, apart=apart) for tensor in outputs]
            given += (*inputs, *outputs)
            self._has_staged |= not blocks
        elif self._has_staged:
            self._await_sharers(given if is_collective else ())

        words = [timeout_nanos, kind, reduction, peer, tag]
        describe(words, inputs, in_counts)
        describe(words, outputs, out_counts)
        if blocks:
            if self._start(NO_TICKET, words, 0) == FAILED:
                raise _engine.failure()
            if self._collectives:
                settle_before(self._collectives, sys.maxsize)
            if staging is not None:
                staging.copy_back()
            return None

        if len(self._collectives) + len(self._messages) >= self._sweep_at:
            self._sweep()
        # It holds the tensors before Java has them, since Ctrl-C may come at any time.
        work = Work(self._collectives if is_collective else self._messages, results, given)
        work.staging, work.is_collective = staging, is_collective
        hurries = self._crowded and is_collective and torch._C._current_graph_task_id() >= 0
        code = self._start(work.ticket, words, HEAD_START_NANOS if hurries else 0)
        if code != UNFINISHED:
            work.end(code)
            if code == FAILED:
                work.wait()
        return work

    def _start(self, ticket: int, words: list[int], head_start_nanos: int) -> int:
        return _engine.enter(START, struct.pack(f"{2 + len(words)}q", self.handle, ticket, *words), head_start_nanos)

    def _await_sharers(self, tensors: Sequence[Tensor]) -> None:
        """Keeps the order of collectives on the same memory, which Java cannot see through a stand-in."""
        earlier = list(self._collectives.values())
        self._has_staged = any(work.staging is not None for work in earlier)
        for work in earlier:
            if tensors and share_memory(work.used, tensors):
                work.settle()

    def _pending(self) -> list[Work]:
        return [*self._collectives.values(), *self._messages.values()]

    def _sweep(self) -> None:
        """Lets go of calls that have ended with nobody waiting for them."""
        for work in self._pending():
            work.settle(0)
        self._sweep_at = max(FEW_PENDING, 2 * len(self._pending()))

    def abort(self, why: str) -> None:
        with contextlib.suppress(TuttiError):  # it is closed
            self.command("abort", why)

    def abort_all_but(self, kept: "Group") -> None:
        """Ends the calls of this world's other groups, for whose members nobody will wait any more."""
        for group in list(_open.values()):
            if group.world is self and group is not kept:
                group.abort("the ranks have moved on to a new group")
                group._settle()

    def is_closed(self) -> bool:
        return self.handle not in _open

    def close(self) -> None:
        """Lets its collectives end, and leaves it. A failure is only printed, or PyTorch would stop halfway."""
        if not _engine.is_running() or _open.pop(self.handle, None) is None:
            return
        with contextlib.ExitStack() as steps:
            steps.callback(self._settle)
            steps.callback(self._leave)
            for derived in list(_open.values()):
                if derived.world is self:
                    steps.callback(derived.close)
            settle_before(self._collectives, sys.maxsize)

    def _leave(self) -> None:
        try:
            _engine.command("close", self.handle)
        except TuttiError as error:
            print(f"tutti: {error}", file=sys.stderr)

    def _settle(self) -> None:
        for work in self._pending():
            work.settle()


def _leave_at_exit() -> None:
    """Closes what is still open, as a failure if an exception has ended the program."""
    if not _engine.is_running():
        return
    crash = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    groups = list(_open.values())
    if crash is not None:
        why = traceback.format_exception_only(crash)[0].strip()
        for group in groups:
            if group.world is group and not isinstance(crash, TuttiError):
                group.command("crash", why)
        for group in groups:
            group.abort(why)
    for group in groups:
        group.close()
    _engine.end()


def arrange_exit() -> None:
    """Does so once in each process, as early as it can, so that the program's own handlers run before."""
    global _arranged_in
    if _arranged_in != os.getpid():
        _arranged_in = os.getpid()
        atexit.register(_leave_at_exit)


_arranged_in = 0
arrange_exit()
