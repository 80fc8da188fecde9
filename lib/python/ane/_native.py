# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The functions of bridge*.cpp, and the ownership of what they return."""

from __future__ import annotations

import ctypes
import operator
import os
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any, TypeVar, Union

Path = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]


class Error(OSError, RuntimeError):
    """A failure of the library or the driver. `errno` is the driver's code."""

    __module__ = "ane"


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class DeviceFacts(ctypes.Structure):
    _fields_ = (_fields(c_char_p, "name path")
                + _fields(c_uint64, "chip generation simulated isolation recovery firmware"))


class LimitFacts(ctypes.Structure):
    _fields_ = (_fields(c_uint64, "buffer_size pinned_size device_pinned_size buffers programs "
                                  "tasks chain_size syncs queued_jobs")
                + _fields(c_double, "min_timeout max_timeout default_timeout"))


class StateFacts(ctypes.Structure):
    _fields_ = (_fields(c_uint64, "powered wedged firmware_running jobs timeouts faults "
                                  "recoveries pinned_size")
                + _fields(c_double, "busy"))


class ProgramFacts(ctypes.Structure):
    _fields_ = (_fields(c_char_p, "name compiler")
                + _fields(c_uint64, "generation tasks constants_size inputs outputs"))


class TensorFacts(ctypes.Structure):
    _fields_ = (_fields(c_char_p, "name")
                + _fields(c_uint64, "size n c h w batch_stride plane_stride row_stride "
                                    "element interleave"))


class BufferFacts(ctypes.Structure):
    _fields_ = _fields(c_void_p, "address") + _fields(c_uint64, "size writable")


class WorkFacts(ctypes.Structure):
    _fields_ = (_fields(c_uint64, "tasks waits multiply_adds padded_multiply_adds bytes values "
                                  "least_multiply_adds least_bytes silicon apple inferred")
                + _fields(c_double, "fast slow"))


class ModelFacts(ctypes.Structure):
    _fields_ = (_fields(c_char_p, "name compiler")
                + _fields(c_uint64, "generation inputs outputs layers jobs programs scratch_size")
                + _fields(WorkFacts, "work"))


class PortFacts(ctypes.Structure):
    _fields_ = (_fields(c_char_p, "name") + _fields(POINTER(c_int64), "dims")
                + _fields(c_uint64, "rank type"))


class LayerFacts(ctypes.Structure):
    _fields_ = (_fields(c_char_p, "kind result") + _fields(POINTER(c_int64), "dims")
                + _fields(c_uint64, "rank nodes forms") + _fields(WorkFacts, "work"))


class PartFacts(ctypes.Structure):
    _fields_ = _fields(c_char_p, "name") + _fields(c_uint64, "evidence tasks")


def _load() -> ctypes.CDLL:
    path = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libane_python.so")
    try:
        library = ctypes.CDLL(path)
    except OSError as error:
        raise ImportError(f"{error}: install ane with pip or 'make install', on a system that has "
                          "libdrm, libzip, Highway and fmt") from error

    # p is a pointer, n a size, i an int and s a string.
    kinds = {"p": c_void_p, "n": c_size_t, "i": c_int, "s": c_char_p}
    for name, signature in {
        "release": "p",
        "device_open": "nsp",
        "device_simulate": "np",
        "device_facts": "ppp",
        "device_state": "pp",
        "device_load": "pppnp",
        "device_allocate": "pnp",
        "device_import_buffer": "pip",
        "device_import_fence": "pip",
        "program_read": "snp",
        "program_parse": "snnp",
        "program_builtin": "snp",
        "program_facts": "pp",
        "program_tensor": "pnp",
        "program_constants": "pp",
        "network_refuse": "ps",
        "network_run": "pnpnp",
        "tensor_write": "pnpn",
        "tensor_read": "pnpn",
        "tensor_settle": "pn",
        "tensor_mark_written": "pn",
        "tensor_buffer": "pnpp",
        "tensor_bind": "pnpn",
        "tensor_share": "pnpn",
        "buffer_facts": "pip",
        "buffer_settle": "p",
        "buffer_mark_written": "pnn",
        "buffer_export": "pp",
        "fence_wait": "pnp",
        "fence_done": "pp",
        "fence_export": "pp",
        "default_target": "p",
        "options_create": "np",
        "options_shape": "pspn",
        "options_plain": "ps",
        "compile_file": "sppp",
        "compile_bytes": "snsppp",
        "compiled_read": "spp",
        "model_read": "sp",
        "model_parse": "snp",
        "model_write": "ps",
        "model_facts": "pp",
        "model_tensor": "pnp",
        "model_layer": "pnp",
        "model_layer_part": "pnnp",
        "model_trace": "ppp",
        "model_load": "ppp",
        "arrays_create": "p",
        "arrays_add": "pnpn",
        "port_write": "pnnpn",
        "port_read": "pnnpn",
        "port_share": "pnpn",
    }.items():
        getattr(library, f"anepy_{name}").argtypes = [kinds[kind] for kind in signature]
    library.anepy_release.restype = None
    library.anepy_version.restype = library.anepy_message.restype = c_char_p
    return library


_library = _load()


def text(raw: bytes) -> str:
    return raw.decode("utf-8", "replace")


def version() -> str:
    return text(_library.anepy_version())


def call(name: str, *arguments: object) -> None:
    if code := getattr(_library, f"anepy_{name}")(*arguments):
        raise Error(code, text(_library.anepy_message()))


def ask(name: str, *arguments: object) -> int:
    """Call a function whose last argument receives an int."""
    answer = c_int()
    call(name, *arguments, ctypes.byref(answer))
    return answer.value


def whole(value: int, what: str, most: int = 2**63 - 1) -> int:
    """ctypes would wrap a number that is out of range, without a word."""
    if not 0 <= operator.index(value) <= most:
        raise ValueError(f"{what} must be from 0 to {most}, not {value}")
    return operator.index(value)


def string(value: Path) -> bytes:
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise ValueError(f"{value!r} holds a null character")
    return encoded


class Handle:
    """An object that one of the bridge's functions creates.

    It lasts while anything refers to it, a call in another thread included.
    """

    def __init__(self, name: str, *arguments: object) -> None:
        self._as_parameter_ = c_void_p()
        call(name, *arguments, ctypes.byref(self._as_parameter_))
        # At exit, daemon threads and other atexit functions may still be using it.
        weakref.finalize(self, _library.anepy_release, self._as_parameter_).atexit = False

    def __reduce__(self) -> str:
        raise TypeError("ane's objects can't be pickled or deeply copied: share a buffer or a "
                        "fence by its descriptor, and load a network in each process or before "
                        "fork()")


class Callback:
    """A function for the bridge to call back. What it raises stops the call, and comes out of it.

    It gets the share of the work that is done, and the address and the number of some halves.
    """

    _TYPE = ctypes.CFUNCTYPE(None, c_double, c_void_p, c_size_t, POINTER(c_int))

    def __init__(self, function: Callable[[float, int | None, int], object] | None) -> None:
        self._function = function
        self._raised: list[BaseException] = []

    def __enter__(self) -> object:
        if self._function is None:
            return None
        function, raised = self._function, self._raised

        def guarded(done: float, address: int | None, size: int, returned: Any) -> None:
            try:
                function(done, address, size)
                returned[0] = 1
            except BaseException as error:
                raised.append(error)

        return self._TYPE(guarded)

    def __exit__(self, *exception: object) -> None:
        if self._raised:
            raise self._raised.pop() from None


Self = TypeVar("Self", bound="Resource")


class Resource:
    """Something that close(), a with block or the last reference lets go of."""

    def __init__(self, handle: Handle) -> None:
        self._open: Handle | None = handle

    @property
    def _handle(self) -> Handle:
        if (handle := self._open) is None:
            raise ValueError(f"the {type(self).__name__.lower()} is closed")
        return handle

    def close(self) -> None:
        """Whatever still uses it, such as a job or a view, stays valid."""
        self._open = None

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
