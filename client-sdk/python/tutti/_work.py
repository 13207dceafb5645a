"""Calls that go on while the program does."""

import contextlib
import itertools
import queue
import sys
import threading
from collections.abc import Callable, Sequence
from datetime import timedelta
from types import FrameType

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import GradBucket
from torch.futures import Future

from . import _engine
from ._dynamo import never_compiled
from ._engine import AWAIT, FAILED, RELEASE, UNFINISHED
from ._tensors import Staging
from .errors import OperationTimeoutError, TuttiError

UNLIMITED, LONGEST_NANOS = -1, 1 << 61
MICROSECOND = timedelta(microseconds=1)
IDLE_SECONDS = 5

_BACKWARD = torch.autograd.graph._engine_run_backward.__code__
_tickets = itertools.count(1)
_ending = threading.RLock()


def nanos(timeout: timedelta) -> int:
    return min(timeout // MICROSECOND * 1000, LONGEST_NANOS)


def _is_autograd(caller: FrameType | None) -> bool:
    return caller is not None and caller.f_code is _BACKWARD


def _is_in_ddp_hook(frame: FrameType | None) -> bool:
    """Autograd calls the hook itself, and DDP demands that name of its parameter."""
    while frame is not None and not _is_autograd(frame.f_back):
        frame = frame.f_back
    return frame is not None and isinstance(frame.f_locals.get("bucket"), GradBucket)


@never_compiled
class Work(dist.Work):
    """Stays in its group's `pending` until it has ended, since Java uses its tensors even if the program lets go."""

    ended = False
    staging: Staging | None = None
    is_collective = True
    # How long `wait` takes at most, if Java sets no limit, and what ends the call then.
    patience: tuple[int, Callable[[], TuttiError]] | None = None
    _error: TuttiError | None = None
    _sender = 0
    _future: Future[list[Tensor]] | None = None

    def __init__(self, pending: dict[int, "Work"], outputs: Sequence[Tensor], used: Sequence[Tensor]) -> None:
        super().__init__()
        self.ticket = next(_tickets)
        self.outputs = outputs
        self.used = used
        self._pending = pending
        pending[self.ticket] = self

    def wait(self, timeout: timedelta | None = None) -> bool:
        if not timeout and self.patience is not None and not self.settle(self.patience[0]):
            error = self.patience[1]()
            self.settle()
            self._error = error
        elif not self.settle(nanos(timeout) if timeout else UNLIMITED):
            raise OperationTimeoutError(f"Operation timed out: it has not ended after {timeout}, and goes on")
        if self._error is not None:
            raise self._error
        return True

    def is_completed(self) -> bool:
        return self.settle(0)

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> TuttiError | None:
        self.settle(0)
        return self._error

    def result(self) -> list[Tensor]:
        self.wait()
        return list(self.outputs)

    def source_rank(self) -> int:
        self.wait()
        return self._sender

    _source_rank = source_rank

    def get_future(self) -> Future[list[Tensor]]:
        with _ending:
            if self._future is not None:
                return self._future
            future = self._future = Future()
            ended = self.ended
        if ended:
            self._complete(future)
            if self._error is None:
                return future
        caller = sys._getframe().f_back
        is_reducer = _is_autograd(caller)
        if is_reducer or _is_in_ddp_hook(caller):
            # DDP's reducer would sleep on the future after this, in C++, which knows no DistError.
            torch.autograd.Variable._execution_engine.queue_callback(self.wait)  # type: ignore[arg-type]
        if not ended and not is_reducer:
            _watchers.watch(self)
        return future

    def settle(self, wait_nanos: int = UNLIMITED) -> bool:
        """Waits for the call's end, and returns whether that has come."""
        if not self.ended:
            code = _engine.enter(AWAIT, self.ticket, wait_nanos)
            if code == UNFINISHED:
                return False
            self.end(code)
            _engine.enter(RELEASE, self.ticket, 0)
        return True

    def end(self, code: int) -> None:
        """Takes what Java has just returned to this thread."""
        if self.is_collective and code != FAILED:
            settle_before(self._pending, self.ticket)
        with _ending:
            if self.ended:
                return
            if code == FAILED:
                self._error = _engine.failure()
            elif self.staging is not None:
                self.staging.copy_back()
            self._sender = code
            self.ended = True
            future = self._future
            del self._pending[self.ticket]
        if future is not None:
            self._complete(future)

    def _complete(self, future: Future[list[Tensor]]) -> None:
        if self._error is None:
            future.set_result(list(self.outputs))
        else:
            future.set_exception(self._error)  # type: ignore[arg-type]


def settle_before(collectives: dict[int, Work], ticket: int) -> None:
    """Collectives end in order, so once one has, the program may take the earlier ones' results as written."""
    for work in list(collectives.values()):
        if work.ticket >= ticket:
            return
        work.settle()


class Watchers:
    """Threads that complete futures. A callback may wait for a later future, so no call waits for a thread.

    They are daemons, since the exit would wait for those of a ThreadPoolExecutor.
    """

    def __init__(self) -> None:
        self._works: queue.SimpleQueue[Work] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def watch(self, work: Work) -> None:
        self._works.put(work)
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="tutti-future", daemon=True).start()

    def _serve(self) -> None:
        while True:
            try:
                with contextlib.suppress(TuttiError):  # the future has it
                    self._works.get(timeout=IDLE_SECONDS).wait()
                self._idle.release()
            except queue.Empty:
                if self._idle.acquire(blocking=False):
                    return


_watchers = Watchers()


@never_compiled
class Several(dist.Work):
    """The calls of one group that stand for one of PyTorch's. They end in order."""

    def __init__(self, parts: Sequence[Work], outputs: Sequence[Tensor]) -> None:
        super().__init__()
        self._parts = parts
        self._outputs = list(outputs)

    def wait(self, timeout: timedelta | None = None) -> bool:
        return all(part.wait(timeout) for part in self._parts)

    def is_completed(self) -> bool:
        return all(part.is_completed() for part in self._parts)

    def result(self) -> list[Tensor]:
        self.wait()
        return self._outputs

    def get_future(self) -> Future[list[Tensor]]:
        return torch.futures.collect_all([part.get_future() for part in self._parts]).then(lambda _: self.result())
