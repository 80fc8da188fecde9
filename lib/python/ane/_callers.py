# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Which task or thread is calling, and on whose behalf."""

from __future__ import annotations

import sys
import threading
from contextvars import ContextVar
from itertools import count
from typing import Any
from weakref import ref

_clock = count(1)


class Life:
    """Only a caller's context holds this, so what is keyed by it goes when the caller does."""


class Caller:
    """A task, a thread, or a function that asyncio.to_thread() runs."""

    def __init__(self, task: Any, thread: threading.Thread, life: Life,
                 ancestors: dict[Caller, int]) -> None:
        self.task = None if task is None else ref(task)
        self.thread = thread
        self.life = ref(life)
        #: Those whose context it inherited, nearest first, with the time of their last call then.
        self.ancestors = ancestors
        #: A function on a borrowed thread. Its end can't be seen, so it is taken to be awaited.
        self.errand = task is None and bool(ancestors)
        #: It has read a result or met a clash, so it does not just prepare work for another.
        self.independent = False

    @property
    def finished(self) -> bool:
        if self.task is None:
            return self.errand or not self.thread.is_alive()
        task = self.task()
        return task is None or bool(task.done())

    def serves(self, other: Caller) -> bool:
        return other is self or other in self.ancestors


# New tasks and asyncio.to_thread() inherit this. Plain threads don't.
_last_call: ContextVar[tuple[Caller, int, Life] | None] = ContextVar("ane", default=None)


def _current_task() -> object:
    # There is no task unless somebody has imported asyncio, which is slow.
    current_task = getattr(sys.modules.get("asyncio"), "current_task", None)
    try:
        return current_task() if current_task else None
    except RuntimeError:
        return None


def calling() -> tuple[Caller, int, Life]:
    """The caller, a time that is later than that of every call so far, and the caller's life."""
    task, thread, last = _current_task(), threading.current_thread(), _last_call.get()
    if last and last[0].thread is thread and (last[0].task and last[0].task()) is task:
        caller, _, life = last
    else:
        line = [last[:2], *last[0].ancestors.items()] if last else []
        life = Life()
        caller = Caller(task, thread, life,
                        {each: time for each, time in line if not each.finished})
    call = caller, next(_clock), life
    _last_call.set(call)
    return call
