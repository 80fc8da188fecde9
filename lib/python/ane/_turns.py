# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Catches tasks and threads that mix up their writes, runs and reads of one network."""

from __future__ import annotations

import errno
import sys
import threading
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from ._native import Error

_ADVICE = ("call network(...) or await network.call_async(...), which keep callers apart, or load "
           "the program once for each")


def _current() -> object:
    # There is no task unless somebody has imported asyncio, which is slow.
    current_task = getattr(sys.modules.get("asyncio"), "current_task", None)
    try:
        task = current_task() if current_task else None
    except RuntimeError:
        task = None
    return task or threading.current_thread()


@dataclass
class _Caller:
    #: The inputs that it wrote, and that another replaced before any run.
    lost: set[int] = field(default_factory=set)
    #: The outputs of its last run that nobody has read.
    unread: set[int] = field(default_factory=set)
    #: The count of writes when that run started, or None if it was refused.
    writes: int | None = 0


class Turns:
    """A caller may not run on inputs, or read outputs, that another put in place of its own.

    Work may still pass between callers: one may write, a second run and a third read. Tensors go
    by their index among the inputs and then the outputs.
    """

    def __init__(self, name: str, inputs: list[str], outputs: list[str]) -> None:
        self._name = name
        self._tensors = inputs + outputs
        self._outputs = range(len(inputs), len(self._tensors))
        self._callers: WeakKeyDictionary[object, _Caller] = WeakKeyDictionary()
        #: Who wrote each input since the last run.
        self._writers: dict[int, _Caller] = {}
        self._writes = 0
        self._runner = _Caller()
        #: The inputs that are another network's outputs.
        self._sources: dict[int, tuple[Turns, int]] = {}
        #: Inputs can change unseen, so any two runs may differ.
        self.exposed = False

    def forget(self) -> None:
        """The other callers are gone."""
        self._callers.clear()
        self._writers.clear()

    def is_input(self, index: int) -> bool:
        return index not in self._outputs

    def wrote(self, index: int) -> None:
        caller = self._caller()
        caller.unread.discard(index)
        if self.is_input(index):
            self._writers.get(index, caller).lost.add(index)
            caller.lost.discard(index)
            self._writers[index] = caller
            self._writes += 1

    def viewed(self, index: int) -> None:
        """A view of an input is taken to be for writing."""
        self.exposed = True
        self.wrote(index)

    def bound(self, index: int) -> None:
        self.exposed = True
        self._sources.pop(index, None)
        self.wrote(index)

    def shares(self, index: int, other: Turns, other_index: int) -> None:
        self.exposed = True
        if other is not self and self.is_input(index) and not other.is_input(other_index):
            self._sources[index] = (other, other_index)

    def running(self) -> None:
        caller = self._caller()
        caller.unread = set(self._outputs)
        caller.writes = None
        if caller.lost:
            raise self._clash("wrote input", min(caller.lost), "after this one did")
        for source, index in self._sources.values():
            source.reading(index)
        caller.writes = self._writes
        self._writers.clear()
        self._runner = caller

    def reading(self, index: int) -> None:
        caller, runner = self._caller(), self._runner
        if index in caller.unread and (caller.writes is None or runner is not caller
                                       and (self.exposed or runner.writes != caller.writes)):
            raise self._clash("replaced output", index, "before this one read it")
        caller.unread.discard(index)
        runner.unread.discard(index)

    def _caller(self) -> _Caller:
        current = _current()
        return self._callers.get(current) or self._callers.setdefault(current, _Caller())

    def _clash(self, did: str, index: int, when: str) -> Error:
        return Error(errno.EBUSY, f"{self._name}: another task or thread {did} "
                                  f"{self._tensors[index]!r} {when}: {_ADVICE}")
