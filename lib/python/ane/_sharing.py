# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Buffers and fences: what passes between networks, devices and processes."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Generator
from ctypes import byref
from typing import Any
from weakref import WeakMethod

import numpy as np
from numpy.typing import NDArray

from ._callers import calling
from ._native import BufferFacts, Handle, Resource, ask, call, whole

# Python handles a signal, such as Ctrl-C, only between two waits.
_SLICE_SECONDS = 0.1


class _Memory:
    """The base of a buffer's arrays, which keeps the buffer for as long as they last."""

    def __init__(self, handle: Handle) -> None:
        facts = BufferFacts()
        call("buffer_facts", handle, True, byref(facts))
        self.handle = handle
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (facts.size,),
                                    "data": (facts.address, not facts.writable)}


class Buffer(Resource):
    """Memory that the engine can reach."""

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        facts = BufferFacts()
        call("buffer_facts", handle, False, byref(facts))
        self.size: int = facts.size
        self.writable = bool(facts.writable)
        self._watchers: list[WeakMethod[Callable[[], None]]] = []

    @property
    def array(self) -> NDArray[np.uint8]:
        """The memory itself, once its jobs have ended. Raise if any of it holds no result."""
        # From here on, what the caller delegates can be traced to it.
        calling()
        for watcher in self._watchers.copy():
            if viewed := watcher():
                viewed()
        call("buffer_settle", self._handle)
        return self.unchecked_array

    @property
    def unchecked_array(self) -> NDArray[np.uint8]:
        """The same, but this waits for nothing and checks nothing."""
        return np.asarray(_Memory(self._handle))

    def mark_written(self, offset: int = 0, size: int | None = None) -> None:
        """Say that bytes which held no result have been replaced through a view."""
        offset = whole(offset, "offset", self.size)
        call("buffer_mark_written", self._handle, offset,
             whole(self.size - offset if size is None else size, "size"))

    def export(self) -> int:
        """A dma-buf's descriptor, for the caller to close."""
        return ask("buffer_export", self._handle)

    def _watch(self, viewed: Callable[[], None]) -> None:
        """Have a method called whenever `array` is asked for, as long as its object lasts."""
        remove: Callable[[Any], None] = self._watchers.remove
        self._watchers.append(WeakMethod(viewed, remove))


class Fence:
    """The end of a job. It can be awaited."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def done(self) -> bool:
        """Whether the job has ended, with any result."""
        return bool(ask("fence_done", self._handle))

    def wait(self, timeout: float | None = None) -> bool:
        """Return whether the job ended within `timeout` seconds. Raise its error if it failed."""
        if timeout is not None and math.isnan(timeout):
            raise ValueError("timeout must be a number of seconds, not NaN")
        end = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            left = max(end - time.monotonic(), 0)
            if ask("fence_wait", self._handle, int(min(left, _SLICE_SECONDS) * 1e9)):
                return True
            if left <= _SLICE_SECONDS:
                return False

    def export(self) -> int:
        """A sync file's descriptor, for the caller to close. It is readable once the job ends."""
        return ask("fence_export", self._handle)

    def __await__(self) -> Generator[Any, None, None]:
        # Imported here because it takes longer than the rest of the package.
        import asyncio

        if self.wait(0):
            # Other tasks get their turn, however quick the job was.
            yield from asyncio.sleep(0).__await__()
            return
        loop = asyncio.get_running_loop()
        ended = asyncio.Event()
        descriptor = self.export()
        try:
            loop.add_reader(descriptor, ended.set)
            yield from ended.wait().__await__()
        finally:
            loop.remove_reader(descriptor)
            os.close(descriptor)
        self.wait()
