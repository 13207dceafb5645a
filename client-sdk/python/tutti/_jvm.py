"""Starts a JVM in this process, by JNI's invocation interface."""

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_ubyte, c_void_p
from typing import Any

from . import _guest, _installation
from .errors import TuttiError

JNI_VERSION = 0x00150000
ALREADY_EXISTS = -5

# Places in JNI's two tables of functions.
DESTROY_JAVA_VM, DETACH_CURRENT_THREAD = 3, 5
FIND_CLASS, EXCEPTION_DESCRIBE, GET_STATIC_METHOD_ID, CALL_STATIC_LONG_METHOD_A = 6, 16, 113, 134


class Option(ctypes.Structure):
    _fields_ = (("text", c_char_p), ("extra", c_void_p))


class Arguments(ctypes.Structure):
    _fields_ = (("version", c_int), ("count", c_int), ("options", POINTER(Option)), ("lenient", c_ubyte))


def _call(table: c_void_p, index: int, result: Any, *arguments: Any) -> Any:
    address = ctypes.cast(table, POINTER(POINTER(c_void_p)))[0][index]
    return CFUNCTYPE(result, c_void_p, *map(type, arguments))(address)(table, *arguments)


class Jvm:
    """A process can have one, once. `entry` is the address of the function of Java's `ForeignEntry`."""

    def __init__(self) -> None:
        installation = _installation.find()
        texts = [*installation.options(), *_guest.options()]
        options = (Option * len(texts))(*(Option(os.fsencode(text)) for text in texts))
        try:
            library = ctypes.CDLL(str(installation.runtime / "lib/server/libjvm.so"))
        except OSError as error:
            raise TuttiError(f"Tutti's Java runtime does not suit this Python or this system: {error}") from None
        self._machine, env = c_void_p(), c_void_p()
        with _guest.starting():
            code = library.JNI_CreateJavaVM(
                byref(self._machine), byref(env), byref(Arguments(JNI_VERSION, len(texts), options))
            )
        if code != 0:
            why = "this process has a JVM already" if code == ALREADY_EXISTS else f"JNI's error is {code}"
            raise TuttiError(f"Tutti's Java runtime in {installation.runtime} did not start: {why}")
        try:
            self.entry = _open(env)
        finally:
            # A thread that is attached in this way would keep the JVM from ending.
            _call(self._machine, DETACH_CURRENT_THREAD, c_int)

    def end(self) -> None:
        _call(self._machine, DESTROY_JAVA_VM, c_int)


def _open(env: c_void_p) -> int:
    entry = c_void_p(_call(env, FIND_CLASS, c_void_p, c_char_p(b"io/tutti/internal/foreign/ForeignEntry")))
    method = entry and _call(env, GET_STATIC_METHOD_ID, c_void_p, entry, c_char_p(b"open"), c_char_p(b"()J"))
    address = method and _call(env, CALL_STATIC_LONG_METHOD_A, c_int64, entry, c_void_p(method), c_void_p())
    if not address:
        _call(env, EXCEPTION_DESCRIBE, None)
        raise TuttiError("Tutti's jars did not load: standard error has the cause")
    return int(address)
