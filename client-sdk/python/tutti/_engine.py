"""The calls into Java's `ForeignEntry`, which describes them. Each releases the GIL."""

import ctypes
import os
import struct
import threading
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, c_int64, c_void_p

from . import _guest
from ._jvm import Jvm
from .errors import MismatchError, OperationTimeoutError, RankFailedError, TuttiError

START, AWAIT, RELEASE, COMMAND, REPLY = range(5)
FAILED, UNFINISHED = -1, -2
WORD = struct.Struct("<q")
END = -1
TRUE = [b"true"]

Field = bytes | str | int
Entry = Callable[[int, object, int], int]


def _refusing(why: str) -> Entry:
    def refuse(verb: int, first: object, second: int) -> int:
        raise TuttiError(why)

    return refuse


enter = _refusing("Tutti has not started")
_jvm: Jvm | None = None
_fork_mark = 0
_starting = threading.Lock()


def start() -> None:
    """Starts the JVM, unless this process or its parent has."""
    global enter, _jvm, _fork_mark
    with _starting:
        if not _fork_mark:
            _jvm = Jvm()
            enter = CFUNCTYPE(c_int64, c_int64, c_void_p, c_int64)(_jvm.entry)
            _fork_mark = int(command("fork-mark")[0])
            os.register_at_fork(after_in_child=_disown)


def is_running() -> bool:
    return _jvm is not None


def end() -> None:
    """Ends the JVM, unless it has a coordinator that others use: then Java's `ForeignExit` decides."""
    global enter, _jvm
    handler = command("exit")
    ending, _jvm = _jvm, None
    enter = _refusing("Tutti has ended, since the program is exiting")
    if handler:
        ctypes.CDLL(None).on_exit(c_void_p(int(handler[0])), None)
    elif ending is not None:
        ending.end()


def _disown() -> None:
    global enter, _jvm
    _jvm = None
    enter = _refusing("a process that was forked from a rank cannot use Tutti: start it by spawn, or before Tutti")
    _guest.drop_sockets(_fork_mark)


def command(*fields: Field) -> list[bytes]:
    parts = [field if isinstance(field, bytes) else os.fsencode(str(field)) for field in fields]
    if enter(COMMAND, b"".join(WORD.pack(len(part)) + part for part in parts) + WORD.pack(END), 0) == FAILED:
        raise failure()
    return list(_reply())


def failure() -> TuttiError:
    """Returns why this thread's last call has failed."""
    kind, message, *numbers = (field.decode() for field in _reply())
    ranks = map(int, numbers)
    match kind:
        case "KIND_MISMATCH":
            return MismatchError(message)
        case "KIND_RANK_FAILED":
            return RankFailedError(message, ranks)
        case "KIND_TIMEOUT":
            return OperationTimeoutError(message, ranks)
    return TuttiError(message)


def _reply() -> Iterator[bytes]:
    room = ctypes.create_string_buffer(enter(REPLY, None, 0))
    enter(REPLY, room, len(room))
    reply, offset = room.raw, 0
    while (length := WORD.unpack_from(reply, offset)[0]) != END:
        offset += WORD.size + length
        yield reply[offset - length : offset]
