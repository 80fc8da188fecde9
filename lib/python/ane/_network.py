# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A program on a device, and its tensors."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from ctypes import byref, c_size_t, c_void_p
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._arrays import cast, dense, snapshot, view
from ._callers import calling
from ._native import Error, Handle, Resource, call, whole
from ._program import Named, Program, TensorInfo
from ._sharing import Buffer, Fence
from ._turns import CONSTANTS, Turns

if TYPE_CHECKING:
    from concurrent.futures import Executor

_LONGEST_TIMEOUT_MS = 2**63 - 1


class _Loaded:
    """What a network shares with its tensors. With no cycle, the last reference frees it."""

    def __init__(self, handle: Handle, program: Program) -> None:
        self.open: Handle | None = handle
        self.turns = Turns(program.name, program.inputs.names, program.outputs.names)
        self.start_afresh()
        _everything.add(self)

    def start_afresh(self) -> None:
        # The runtime wants one thread at a time on a network, and ctypes drops the GIL.
        self.lock = threading.RLock()
        #: The thread of call_async(), once there is one.
        self.worker: Executor | None = None
        self.turns.forget()

    def constants_viewed(self) -> None:
        with self.lock:
            self.turns.viewed(CONSTANTS)

    @property
    def handle(self) -> Handle:
        if (handle := self.open) is None:
            raise ValueError("the network is closed")
        return handle


_everything: WeakSet[_Loaded] = WeakSet()


def _after_fork() -> None:
    """The parent's other threads are gone, and may have held locks."""
    for loaded in _everything:
        loaded.start_afresh()


os.register_at_fork(after_in_child=_after_fork)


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
        self._network.turns.exposed = True
        return self._binding()[0]

    @property
    def offset(self) -> int:
        return self._binding()[1]

    @property
    def array(self) -> NDArray[Any]:
        """A view of the engine's own memory, with no copy. Ask for it again after each run.

        This waits and raises as read() does, and for an input also waits as write() does.
        """
        with self._network.lock:
            turns = self._network.turns
            turns.reading(self._index)
            self._call("tensor_settle")
            if turns.is_input(self._index):
                turns.viewed(self._index)
            buffer, offset = self._binding()
        return view(buffer.unchecked_array, offset, self.info)

    def write(self, values: ArrayLike) -> None:
        """Copy values in, once the jobs that were started on the same bytes have ended."""
        self._write(dense(values, self.info))

    def mark_written(self) -> None:
        """Say that a tensor which held no result has been replaced through a view."""
        self._call("tensor_mark_written")

    def read(self, dtype: DTypeLike = np.float16) -> NDArray[Any]:
        """A copy, once the jobs started to write it have ended. Raise if it holds no result."""
        values = np.empty(self.shape, np.float16 if np.dtype(dtype) == np.float16 else np.float32)
        with self._network.lock:
            self._network.turns.reading(self._index)
            self._call("tensor_read", values.ctypes, values.itemsize)
        return cast(values, dtype, self.info)

    def bind(self, memory: Tensor | Buffer, offset: int = 0) -> None:
        """From now on, share another tensor's memory or use a buffer from `offset`."""
        turns = self._network.turns
        if isinstance(memory, Buffer):
            with self._network.lock:
                self._call("tensor_bind", memory._handle, whole(offset, "offset"))
                turns.bound(self._index)
        elif not isinstance(memory, Tensor) or offset:
            raise TypeError("bind() takes a Tensor, or a Buffer and offset; write() takes arrays")
        else:
            first, second = sorted((self._network, memory._network), key=id)
            with first.lock, second.lock:
                self._call("tensor_share", memory._network.handle, memory._index)
                turns.bound(self._index)
                turns.shares(self._index, memory._network.turns, memory._index)
                memory._network.turns.shares(memory._index, turns, self._index)

    def _write(self, array: NDArray[Any]) -> None:
        with self._network.lock:
            self._call("tensor_write", array.ctypes, array.itemsize)
            self._network.turns.wrote(self._index)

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
    return (c_void_p * len(fences))(*(fence._handle._as_parameter_ for fence in fences))


class Network(Resource):
    """A program that is loaded on a device. Get one from Device.load()."""

    def __init__(self, handle: Handle, program: Program, constants: Buffer | None = None) -> None:
        super().__init__(handle)
        self._loaded = _Loaded(handle, program)
        if constants is not None:
            self._loaded.turns.exposed = True
            constants._watch(self._loaded.constants_viewed)
        tensors = [Tensor(self._loaded, index, info)
                   for index, info in enumerate([*program.inputs, *program.outputs])]
        self.program = program
        self._inputs = Named("input", tensors[:len(program.inputs)])
        self.outputs = Named("output", tensors[len(program.inputs):])

    @property
    def inputs(self) -> Named[Tensor]:
        # From here on, whatever gets a copy of the caller's context can be traced to it.
        calling()
        return self._inputs

    def __call__(self, /, *values: ArrayLike | Mapping[str, ArrayLike],
                 **named: ArrayLike) -> list[NDArray[np.float16]]:
        """Write every input; run; return a copy of each output.

        Inputs go by position, by name, or in one dictionary of names.
        """
        with self._loaded.lock:
            with self._attempt():
                arrays = [dense(each, tensor.info)
                          for tensor, each in zip(self.inputs, self._in_order(values, named))]
                for tensor, array in zip(self.inputs, arrays):
                    tensor._write(array)
            self.run()
            return [tensor.read() for tensor in self.outputs]

    async def call_async(self, /, *values: ArrayLike | Mapping[str, ArrayLike],
                         **named: ArrayLike) -> list[NDArray[np.float16]]:
        """The same without blocking the event loop. Any number of tasks may call it at once.

        Cancelling a call affects no other. If its job has started, that job still finishes.
        """
        # Imported here because they take longer than the rest of the package.
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        try:
            work = partial(self, *(snapshot(each, tensor.info) for tensor, each
                                   in zip(self.inputs, self._in_order(values, named))))
        except Exception as error:
            # It takes its turn like any call, since the loop must not wait for the lock.
            work = partial(self._refuse, error)
        worker = self._loaded.worker = self._loaded.worker or ThreadPoolExecutor(1, "ane")
        context = copy_context()
        return await asyncio.wrap_future(worker.submit(lambda: context.run(work)))

    def run(self, *, timeout: float | None = None, after: Iterable[Fence] = ()) -> None:
        """Run on what the inputs hold, and wait. `timeout` is the job's deadline in seconds."""
        with self._loaded.lock:
            fences, milliseconds = self._prepare(after, timeout)
            call("network_run", self._handle, milliseconds, _pointers(fences), len(fences), None)

    def start(self, *, timeout: float | None = None, after: Iterable[Fence] = ()) -> Fence:
        """Queue a run. It starts after the fences in `after`, and fails if one of them did."""
        with self._loaded.lock:
            fences, milliseconds = self._prepare(after, timeout)
            return Fence(Handle("network_run", self._handle, milliseconds, _pointers(fences),
                                len(fences)))

    def _in_order(self, values: Sequence[Any], named: Mapping[str, ArrayLike]) -> list[ArrayLike]:
        if len(values) == 1 and isinstance(values[0], Mapping) and not named:
            return self._in_order([], values[0])
        order = self.inputs.names
        rest = order[len(values):]
        if len(values) > len(order) or len(named) != len(rest) or set(named) != set(rest):
            raise TypeError(f"the network takes the inputs {order}, but was given {len(values)} by "
                            f"position and {list(named)} by name")
        return [*values, *(named[name] for name in rest)]

    def _prepare(self, after: Iterable[Fence], timeout: float | None) -> tuple[list[Fence], int]:
        self._loaded.turns.running()
        with self._attempt():
            fences = list(after)
            if not all(isinstance(fence, Fence) for fence in fences):
                raise TypeError("after= takes the fences that start() returns")
            return fences, _milliseconds(timeout)

    def _refuse(self, error: Exception) -> list[NDArray[np.float16]]:
        with self._loaded.lock, self._attempt():
            raise error

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        """A run that fails before it reaches the runtime leaves no earlier result either."""
        handle = self._handle
        try:
            yield
        except BaseException as error:
            reason = error.strerror if isinstance(error, Error) else repr(error)
            call("network_refuse", handle,
                 f"the last run was refused: {reason}".encode(errors="backslashreplace"))
            raise

    def close(self) -> None:
        """Unload the program. Jobs that were started, their fences and views all stay valid."""
        super().close()
        self._loaded.open = None
        self._loaded.worker = None

    def __repr__(self) -> str:
        return f"<ane.Network {self.program.name!r}: {self.inputs.names} -> {self.outputs.names}>"
