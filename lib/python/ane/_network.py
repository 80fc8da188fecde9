# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A program on a device, and its tensors."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._arrays import dense, view
from ._native import Handle, Resource, call, whole
from ._program import Named, Program, TensorInfo
from ._sharing import Buffer, Fence

_LONGEST_TIMEOUT_MS = 2**32 - 1


class _Loaded:
    """What a network shares with its tensors. With no cycle, the last reference frees it."""

    def __init__(self, handle: Handle) -> None:
        self.open: Handle | None = handle
        # The runtime wants one thread at a time on a network, and ctypes drops the GIL.
        self.lock = threading.RLock()

    @property
    def handle(self) -> Handle:
        if (handle := self.open) is None:
            raise ValueError("the network is closed")
        return handle


class Tensor:
    """An input or an output. It starts zeroed, and keeps its contents between runs."""

    def __init__(self, network: _Loaded, index: int, info: TensorInfo) -> None:
        self._network = network
        self._index = index
        self.info = info

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.info.shape

    @property
    def buffer(self) -> Buffer:
        return self._binding()[0]

    @property
    def offset(self) -> int:
        return self._binding()[1]

    @property
    def array(self) -> NDArray[Any]:
        """A view of the engine's own memory, with no copy. This waits for no job."""
        buffer, offset = self._binding()
        return view(buffer.array, offset, self.info)

    def write(self, values: ArrayLike) -> None:
        """Copy values in, once the jobs that were started on the buffer have ended."""
        self._write(values)

    def read(self, dtype: DTypeLike = np.float16) -> NDArray[Any]:
        """A copy, once the last job started that writes it has ended. Raise that job's error."""
        values = np.empty(self.shape, np.float16 if np.dtype(dtype) == np.float16 else np.float32)
        self._call("tensor_read", values.ctypes, values.itemsize)
        return values.astype(dtype, copy=False)

    def bind(self, memory: Tensor | Buffer, offset: int = 0) -> None:
        """From now on, share another tensor's memory or use a buffer from `offset`."""
        if isinstance(memory, Buffer):
            self._call("tensor_bind", memory._handle, whole(offset, "offset"))
        elif not isinstance(memory, Tensor) or offset:
            raise TypeError("bind() takes a Tensor, or a Buffer and offset; write() takes arrays")
        else:
            first, second = sorted((self._network, memory._network), key=id)
            with first.lock, second.lock:
                self._call("tensor_share", memory._network.handle, memory._index)

    def _write(self, values: ArrayLike) -> None:
        """One frame below both of its public callers, so that a warning names the user's line."""
        array = dense(values, self.info)
        self._call("tensor_write", array.ctypes, array.itemsize)

    def _call(self, name: str, *arguments: object) -> None:
        with self._network.lock:
            call(name, self._network.handle, self._index, *arguments)

    def _binding(self) -> tuple[Buffer, int]:
        offset = c_size_t()
        with self._network.lock:
            handle = Handle("tensor_buffer", self._network.handle, self._index, byref(offset))
        return Buffer(handle), offset.value

    def __repr__(self) -> str:
        return f"<ane.Tensor {self.name!r} {self.shape}>"


def _milliseconds(timeout: float | None) -> int:
    if timeout is None:
        return 0
    if not timeout > 0:
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")
    return math.ceil(min(timeout * 1000, _LONGEST_TIMEOUT_MS))


def _pointers(fences: list[Fence]) -> object:
    if not all(isinstance(fence, Fence) for fence in fences):
        raise TypeError("after= takes the fences that start() returns")
    return (c_void_p * len(fences))(*(fence._handle._as_parameter_ for fence in fences))


class Network(Resource):
    """A program that is loaded on a device. Get one from Device.load()."""

    def __init__(self, handle: Handle, program: Program) -> None:
        super().__init__(handle)
        self._loaded = _Loaded(handle)
        tensors = [Tensor(self._loaded, index, info)
                   for index, info in enumerate([*program.inputs, *program.outputs])]
        self.program = program
        self.inputs = Named("input", tensors[:len(program.inputs)])
        self.outputs = Named("output", tensors[len(program.inputs):])

    def __call__(self, /, *values: ArrayLike, **named: ArrayLike) -> list[NDArray[np.float16]]:
        """Write every input, by position or by name; run; return a copy of each output."""
        order = self.inputs.names
        if len(values) > len(order) or sorted(named) != sorted(order[len(values):]):
            raise TypeError(f"the network takes the inputs {order}, but was given {len(values)} by "
                            f"position and {list(named)} by name")
        with self._loaded.lock:
            for index, tensor in enumerate(self.inputs):
                tensor._write(values[index] if index < len(values) else named[tensor.name])
            self.run()
            return [tensor.read() for tensor in self.outputs]

    def run(self, *, timeout: float | None = None, after: Iterable[Fence] = ()) -> None:
        """Run on what the inputs hold, and wait. `timeout` is the job's deadline in seconds."""
        fences = list(after)
        with self._loaded.lock:
            call("network_run", self._handle, _milliseconds(timeout), _pointers(fences),
                 len(fences), None)

    def start(self, *, timeout: float | None = None, after: Iterable[Fence] = ()) -> Fence:
        """Queue a run. It starts after the fences in `after`, and fails if one of them did."""
        fences = list(after)
        with self._loaded.lock:
            return Fence(Handle("network_run", self._handle, _milliseconds(timeout),
                                _pointers(fences), len(fences)))

    def close(self) -> None:
        """Unload the program. Jobs that were started, their fences and views all stay valid."""
        super().close()
        self._loaded.open = None

    def __repr__(self) -> str:
        return f"<ane.Network {self.program.name!r}: {self.inputs.names} -> {self.outputs.names}>"
