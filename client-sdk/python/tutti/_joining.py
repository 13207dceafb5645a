"""Brings this process into a job. Java decides where ranks meet, by the variables that a Java rank would read."""

import ctypes
import itertools
import os
import secrets
from ctypes import CFUNCTYPE, c_int, c_void_p
from datetime import timedelta

from torch._C._distributed_c10d import Store

from . import _engine
from ._group import Group, arrange_exit
from ._work import nanos

# A short timeout is meant for calls, and the ranks' JVMs do not start together.
LEAST_TIME_TO_JOIN = timedelta(seconds=30)
UNKNOWN = -1
NOTE_KEY, NAME_KEY = "tutti/rank-0", "tutti/job"


def join(store: Store | None, rank: int, size: int, timeout: timedelta, *, whole_launch: bool = True) -> Group:
    """Ranks meet in the store, unless a variable names another place.

    Only a job of the launcher's own ranks takes its name from them.
    """
    variables = dict(os.environ)
    if whole_launch and (variables.get("RANK"), variables.get("WORLD_SIZE")) == (str(rank), str(size)):
        rank = size = UNKNOWN  # then the launcher's other variables tell this launch from others
    if not whole_launch:
        assert store is not None
        if rank == 0:
            store.set(NAME_KEY, f"{variables.get('TUTTI_JOB', 'torch').strip()}-{secrets.token_hex(4)}")
        variables["TUTTI_JOB"] = store.get(NAME_KEY).decode()
        for name in ("TUTTI_REPLACEMENT", "TUTTI_PORT", "LOCAL_WORLD_SIZE"):
            variables.pop(name, None)
    variables["TUTTI_WORKER"] = "embedded"
    warms_meanwhile = not _engine.is_running() and not variables.get("TUTTI_WARM_UP", "").strip()
    variables["TUTTI_WARM_UP"] = variables.get("TUTTI_WARM_UP", "").strip() or "0"

    notes = None
    if store is not None and not any(
        variables.get(name, "").strip() for name in ("TUTTI_COORDINATOR", "TUTTI_RENDEZVOUS")
    ):
        notes = Notes(store)
        variables.pop("MASTER_ADDR", None)  # it is the store's address
    arrange_exit()
    _engine.start()
    limit = nanos(max(timeout, LEAST_TIME_TO_JOIN))
    try:
        fields = itertools.chain(*variables.items())
        world = Group(_engine.command("join", rank, size, limit, notes.address if notes else 0, *fields), timeout)
    finally:
        if notes is not None and notes.error is not None:
            raise notes.error
    if warms_meanwhile:
        _engine.command("warm-up")
    return world


class Notes:
    """The function of Java's `CallbackRendezvous`, over a store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._function = CFUNCTYPE(c_int, c_void_p, c_int)(self._exchange)
        self.address = ctypes.cast(self._function, c_void_p).value or 0
        self.error: BaseException | None = None

    def _exchange(self, text: int, room: int) -> int:
        try:
            if note := ctypes.string_at(text):
                self._store.set(NOTE_KEY, note.decode())
            elif self._store.check([NOTE_KEY]):
                note = self._store.get(NOTE_KEY)[: room - 1]
                ctypes.memmove(text, note, len(note))
        except BaseException as error:  # nothing can be raised through Java
            self.error = error
            return 1
        return 0
