# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What a program's network and a loaded model share: calls, runs, and keeping callers apart."""

from __future__ import annotations

import math
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from ctypes import c_void_p
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Described
from ._callers import calling
from ._native import Error, Handle, Resource, call
from ._program import Named
from ._sharing import Fence
from ._turns import CONSTANTS, Turns

if TYPE_CHECKING:
    from concurrent.futures import Executor

_LONGEST_TIMEOUT_MS = 2**63 - 1


class Loaded:
    """What a network shares with its tensors. With no cycle, the last reference frees it."""

    def __init__(self, handle: Handle, name: str, inputs: list[str], outputs: list[str]) -> None:
        self.open: Handle | None = handle
        self.turns = Turns(name, inputs, outputs)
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


_everything: WeakSet[Loaded] = WeakSet()


def _after_fork() -> None:
    """The parent's other threads are gone, and may have held locks."""
    for loaded in _everything:
        loaded.start_afresh()


os.register_at_fork(after_in_child=_after_fork)


class Port(ABC):
    """An input or an output, by its index among the inputs and then the outputs."""

    def __init__(self, network: Loaded, index: int, info: Described) -> None:
        self._network = network
        self._index = index
        self.info = info

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.info.shape

    def write(self, values: ArrayLike) -> None:
        """Copy values in, once the jobs that were started on the same bytes have ended."""
        self._write(self._dense(values))

    @abstractmethod
    def read(self) -> NDArray[Any]:
        ...

    @abstractmethod
    def _dense(self, values: ArrayLike) -> NDArray[Any]:
        """The values, checked and in a form that _put() takes."""

    @abstractmethod
    def _put(self, array: NDArray[Any]) -> None:
        ...

    def _snapshot(self, values: ArrayLike) -> NDArray[Any]:
        """A copy for _dense() to take later. A list is judged now, while its integers show."""
        return np.array(self._dense(values) if isinstance(values, Sequence) else values)

    def _write(self, array: NDArray[Any]) -> None:
        with self._network.lock:
            self._put(array)
            self._network.turns.wrote(self._index)

    def _share(self, name: str, other: Port) -> None:
        turns = self._network.turns
        first, second = sorted((self._network, other._network), key=id)
        with first.lock, second.lock:
            self._call(name, other._network.handle, other._index)
            turns.bound(self._index)
            turns.shares(self._index, other._network.turns, other._index)
            other._network.turns.shares(other._index, turns, self._index)

    def _call(self, name: str, *arguments: object) -> None:
        with self._network.lock:
            call(name, self._network.handle, self._index, *arguments)


def _milliseconds(timeout: float | None) -> int:
    if timeout is None:
        return 0
    if not timeout > 0:
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")
    return math.ceil(min(timeout * 1000, _LONGEST_TIMEOUT_MS))


def _pointers(fences: list[Fence]) -> object:
    return (c_void_p * len(fences))(*(fence._handle._as_parameter_ for fence in fences))


T = TypeVar("T", bound=Port)


class Runner(Resource, Generic[T]):
    def __init__(self, loaded: Loaded, inputs: list[T], outputs: list[T]) -> None:
        super().__init__(loaded.handle)
        self._loaded = loaded
        self._inputs = Named("input", inputs)
        self.outputs = Named("output", outputs)

    @property
    def inputs(self) -> Named[T]:
        # From here on, whatever gets a copy of the caller's context can be traced to it.
        calling()
        return self._inputs

    def __call__(self, /, *values: ArrayLike | Mapping[str, ArrayLike],
                 **named: ArrayLike) -> list[NDArray[Any]]:
        """Write every input; run; return a copy of each output.

        Inputs go by position, by name, or in one dictionary of names.
        """
        with self._loaded.lock:
            with self._attempt():
                arrays = [tensor._dense(each)
                          for tensor, each in zip(self.inputs, self._in_order(values, named))]
                for tensor, array in zip(self.inputs, arrays):
                    tensor._write(array)
            self.run()
            return [tensor.read() for tensor in self.outputs]

    async def call_async(self, /, *values: ArrayLike | Mapping[str, ArrayLike],
                         **named: ArrayLike) -> list[NDArray[Any]]:
        """The same without blocking the event loop. Any number of tasks may call it at once.

        Cancelling a call affects no other. If its job has started, that job still finishes.
        """
        # Imported here because they take longer than the rest of the package.
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        try:
            work = partial(self, *(tensor._snapshot(each) for tensor, each
                                   in zip(self.inputs, self._in_order(values, named))))
        except Exception as error:
            # It takes its turn like any call, since the loop must not wait for the lock.
            work = partial(self._refuse, error)
        worker = self._loaded.worker = self._loaded.worker or ThreadPoolExecutor(1, "ane")
        context = copy_context()
        return await asyncio.wrap_future(worker.submit(lambda: context.run(work)))

    def run(self, *, timeout: float | None = None, after: Iterable[Fence] = ()) -> None:
        """Run on what the inputs hold, and wait. `timeout` is each job's deadline in seconds."""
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

    def _refuse(self, error: Exception) -> list[NDArray[Any]]:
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
        """Unload it. Jobs that were started, their fences and views all stay valid."""
        super().close()
        self._loaded.open = None
        self._loaded.worker = None
