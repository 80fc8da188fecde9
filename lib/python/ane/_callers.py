# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Which task or thread is calling, and on whose behalf."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial, wraps
from itertools import count
from typing import Any
from weakref import ref

_clock = count(1)


class Life:
    """Only a caller's context holds this, so what is keyed by it goes when the caller does."""


class Caller:
    """A task, a thread, or a function on a borrowed thread."""

    def __init__(self, task: Any, life: Life, origin: Call | None, pooled: bool = False) -> None:
        line = [origin[:2], *origin[0].ancestors.items()] if origin else []
        self.task = None if task is None else ref(task)
        self.thread = threading.current_thread()
        self.life = ref(life)
        #: Those who started it, nearest first, with the time of their last call then.
        self.ancestors: dict[Caller, int] = {each: time for each, time in line if not each.finished}
        #: It is one job of a ThreadPoolExecutor.
        self.pooled = pooled
        #: The end of a function on any other borrowed thread can't be seen: it is taken as awaited.
        self.returned = task is None and bool(self.ancestors) and not pooled
        #: It has read a result or met a clash, so it does not just prepare work for another.
        self.independent = False

    @property
    def finished(self) -> bool:
        if self.task is None:
            return self.returned or not self.thread.is_alive()
        task = self.task()
        return task is None or bool(task.done())

    def serves(self, other: Caller) -> bool:
        return other is self or other in self.ancestors


#: A caller, a time that is later than that of every earlier call, and the caller's life.
Call = tuple[Caller, int, Life]

# New tasks inherit this. Plain threads don't.
_last_call: ContextVar[Call | None] = ContextVar("ane", default=None)
# A job may enter any context, so its thread keeps its first call.
_pool = threading.local()


def _current_task() -> object:
    # There is no task unless somebody has imported asyncio, which is slow.
    current_task = getattr(sys.modules.get("asyncio"), "current_task", None)
    try:
        return current_task() if current_task else None
    except RuntimeError:
        return None


def calling() -> Call:
    task, last = _current_task(), _last_call.get()
    if task is None:
        last = getattr(_pool, "job", None) or last
    if (last and last[0].thread is threading.current_thread()
            and (last[0].task and last[0].task()) is task):
        caller, _, life = last
    else:
        life = Life()
        caller = Caller(task, life, last)
    call = caller, next(_clock), life
    _last_call.set(call)
    return call


class _Job:
    """A function for a pool, which acts for whoever submitted it."""

    def __init__(self, work: Callable[..., Any]) -> None:
        self._work = work
        self._origin = calling()

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        life = Life()
        caller = Caller(None, life, self._origin, pooled=True)
        _pool.job = caller, next(_clock), life
        token = _last_call.set(_pool.job)
        try:
            return self._work(*arguments, **named)
        finally:
            caller.returned = True
            _pool.job = None
            _last_call.reset(token)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pool of interpreters pickles its jobs, and shares no network with them."""
        return partial, (self._work,)


@cache
def follow_delegation() -> None:
    """From now on, learn who starts each job of a thread pool and each task.

    Python does not record that, and the calls themselves can't tell. Write, run, write, run, read
    is right after a warm-up, and wrong if two tasks are behind it and the first is reading.
    """
    # Pools can't be imported while the interpreter exits, and would take no work either.
    with suppress(RuntimeError):
        from asyncio import BaseEventLoop
        from concurrent.futures import ThreadPoolExecutor

        plain_submit, plain_create_task = ThreadPoolExecutor.submit, BaseEventLoop.create_task

        @wraps(plain_submit)
        def submit(self: Any, fn: Any, /, *arguments: Any, **named: Any) -> Any:
            return plain_submit(self, _Job(fn), *arguments, **named)

        @wraps(plain_create_task)
        def create_task(self: Any, /, *arguments: Any, **named: Any) -> Any:
            calling()
            return plain_create_task(self, *arguments, **named)

        setattr(ThreadPoolExecutor, "submit", submit)
        setattr(BaseEventLoop, "create_task", create_task)
