# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Catches tasks and threads that mix up their writes, runs and reads of one network."""

from __future__ import annotations

import errno
import threading
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from ._callers import Caller, Life, calling, follow_delegation
from ._native import Error

_ADVICE = ("call network(...) or await network.call_async(...), which keep callers apart, or load "
           "the program once for each")

#: The index of the weights, which count as an input if the user has their buffer.
CONSTANTS = -1


@dataclass(eq=False, slots=True)
class _Write:
    caller: Caller
    time: int
    #: The outputs that nobody has read from a run on it.
    unread: set[int]
    #: Whether any run was on it, and whether one of its writer's own was.
    used: bool = False
    kept: bool = False


@dataclass(eq=False, slots=True)
class _Run:
    caller: Caller
    time: int
    unread: set[int]
    #: None if it was refused.
    inputs: dict[int, _Write] | None = None
    #: A task whose result it replaced while that task was still at work.
    rival: Caller | None = None
    #: Whether anybody has tried to read it. Until then, the next run inherits its rival.
    sought: bool = False


@dataclass(slots=True)
class _Claims:
    """What a caller expects the network to hold: its own work, or that done on its behalf."""

    writes: dict[int, _Write] = field(default_factory=dict)
    #: A helper's writes over its own, which become its own if it waits for the helper.
    offered: dict[int, _Write] = field(default_factory=dict)
    run: _Run | None = None
    #: The outputs that it has since written or bound, which no longer stand for a run.
    replaced: set[int] = field(default_factory=set)
    #: The time of its last call, and the threads that there were then.
    time: int = 0
    threads: list[threading.Thread] = field(default_factory=list)


def _handed_over(giver: Caller, taker: Caller, claims: _Claims) -> bool:
    """Whether `giver` began after the last call of `taker`, worked for it, and has finished."""
    # A thread need not wait for what it gives to a pool, so a job that took its own answer is
    # judged as a thread would be.
    apart = (giver.pooled and giver.independent and taker.task is None
             and next(iter(giver.ancestors), None) is taker)
    if taker in giver.ancestors and not apart:
        return giver.ancestors[taker] >= claims.time and giver.finished
    # Nothing tells who started a thread, and a server's threads are each other's rivals.
    is_main = taker.task is None and taker.thread is threading.main_thread()
    workers = [giver, *(each for each in giver.ancestors if not taker.serves(each))]
    return (not any(each.thread in claims.threads or each.thread.is_alive() for each in workers)
            and (is_main or not giver.independent))


def _left_for(reader: Caller, run: _Run, index: int) -> bool:
    """Whether a run's result may be meant for another, who has read a result of its own before."""
    runner = run.caller
    # Tasks are each other's rivals, and so are a server's threads.
    return (index in run.unread and not any(each.task for each in (runner, *runner.ancestors))
            and threading.main_thread() in (reader.thread, runner.thread))


class Turns:
    """A caller may not run on inputs, or read outputs, that another put in place of its own.

    Work may still pass between callers: one may write, a second run and a third read. Tensors go
    by their index among the inputs and then the outputs.
    """

    def __init__(self, name: str, inputs: list[str], outputs: list[str]) -> None:
        follow_delegation()
        self._name = name
        self._tensors = [*(f"input {each!r}" for each in inputs),
                         *(f"output {each!r}" for each in outputs), "the constants"]
        self._outputs = range(len(inputs), len(inputs) + len(outputs))
        self._claims: WeakKeyDictionary[Life, _Claims] = WeakKeyDictionary()
        self._inputs: dict[int, _Write] = {}
        self._last: _Run | None = None
        #: When a caller last ran with no new input of its own, and so perhaps for another.
        self._delegated = 0
        #: The inputs that are another network's outputs.
        self._sources: dict[int, tuple[Turns, int]] = {}
        #: Inputs can change unseen, so any two runs may differ.
        self.exposed = False

    def forget(self) -> None:
        """The other callers are gone."""
        self._claims.clear()
        self._last = None

    def is_input(self, index: int) -> bool:
        return index not in self._outputs

    def wrote(self, index: int) -> None:
        caller, time, line = self._enter()
        if not self.is_input(index):
            for _, claims in line:
                claims.replaced.add(index)
            return
        write = self._inputs[index] = _Write(caller, time, set(self._outputs))
        for owner, claims in line:
            old = claims.writes.get(index)
            if (owner is caller or old is None or old.caller is not owner
                    or _handed_over(caller, owner, claims)):
                claims.writes[index] = write
                claims.offered.pop(index, None)
                claims.replaced.clear()
            else:
                claims.offered[index] = write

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
        caller, time, line = self._enter()
        run = _Run(caller, time, set(self._outputs))
        for owner, claims in line:
            old = claims.run
            if owner is caller or old is None or old.caller is not owner or not old.unread:
                claims.run = run
                claims.replaced.clear()
        self._check_inputs(caller, line)
        for source, index in self._sources.values():
            source.reading(index)

        run.inputs = self._inputs.copy()
        delegated = True
        for write in run.inputs.values():
            delegated &= write.used or write.caller is not caller
            write.used = True
            write.kept |= caller.serves(write.caller)
        if delegated:
            self._delegated = time
        last, self._last = self._last, run
        if last and not last.sought:
            other = last.caller
            overlaps = other.task and not caller.serves(other) and not other.finished
            run.rival = other if overlaps and not self._alike(last, run) else last.rival

    def reading(self, index: int) -> None:
        if self.is_input(index):
            return
        caller, _, line = self._enter()
        caller.independent = True
        last, own = self._last, line[0][1]
        if index in own.replaced:
            return
        if last:
            last.sought = True
        if last is None or own.run is not last:
            if not self._may_read(index, caller, line):
                raise self._clash(caller, "replaced", index, "before this one read it")
        for run in last, own.run:
            if run:
                run.unread.discard(index)
                for write in (run.inputs or {}).values():
                    write.unread.discard(index)

    def _enter(self) -> tuple[Caller, int, list[tuple[Caller, _Claims]]]:
        """The caller, the time, and the claims of the caller and of those whom it works for."""
        caller, time, life = calling()
        own = self._claims_of(life)
        line = [(caller, own)]
        for ancestor in caller.ancestors:
            if not ancestor.finished and (alive := ancestor.life()):
                line.append((ancestor, self._claims_of(alive)))
        for owner, claims in line:
            self._take_over(owner, claims)
        threads = threading.enumerate()
        own.time = time
        for _, claims in line:
            # One that never calls by itself goes by the calls that are made for it.
            if claims is own or not claims.time:
                claims.threads = threads
        return caller, time, line

    def _claims_of(self, life: Life) -> _Claims:
        return self._claims.get(life) or self._claims.setdefault(life, _Claims())

    def _take_over(self, owner: Caller, claims: _Claims) -> None:
        for index, write in list(claims.offered.items()):
            if _handed_over(write.caller, owner, claims):
                claims.writes[index] = claims.offered.pop(index)
        for index, write in list(claims.writes.items()):
            held = self._inputs[index]
            if held is not write and _handed_over(held.caller, owner, claims):
                claims.writes[index] = held
        run, last = claims.run, self._last
        if run and last and last.time > run.time and _handed_over(last.caller, owner, claims):
            claims.run = last

    def _check_inputs(self, caller: Caller, line: list[tuple[Caller, _Claims]]) -> None:
        expected = {index: (owner, claims, write) for owner, claims in reversed(line)
                    for index, write in claims.writes.items()}
        for index, (owner, claims, write) in expected.items():
            held = self._inputs[index]
            if held is write or owner is not caller and held.caller.serves(owner):
                continue
            # With nothing new of its own, a caller may run on what another has left for a runner.
            if held.kept or any(not each.kept and len(each.unread) == len(self._outputs)
                                for _, _, each in expected.values()):
                raise self._clash(caller, "wrote", index, "after this one did")
            del claims.writes[index]

    def _may_read(self, index: int, caller: Caller, line: list[tuple[Caller, _Claims]]) -> bool:
        last = self._last
        for owner, claims in line:
            run = claims.run if claims.run and index in claims.run.unread else None
            if last is None or last.inputs is None:
                return run is None
            ran = max(self._delegated, claims.run.time if claims.run else 0)
            writes = claims.writes.copy()
            waiting = [each for each in writes.values() if index in each.unread and each.time < ran]

            def foreign(work: _Write | _Run) -> bool:
                return owner is caller or not work.caller.serves(owner)

            if waiting and any(write.time < last.time and last.inputs[at] is not write
                               and foreign(last.inputs[at]) for at, write in writes.items()):
                return False
            # A later run on what it wrote next supersedes its own.
            if (run and run is not last and not self._alike(run, last) and foreign(last)
                    and not any(run.time < each.time < last.time for each in waiting)):
                return False
            if run or waiting:
                break
            # It has read its own run before, and with nothing written since it wants that again.
            if ((read := claims.run) and read is not last and not self._alike(read, last)
                    and foreign(last) and all(each.time < read.time for each in writes.values())):
                if not _left_for(owner, last, index):
                    return False
                claims.run = None
        return last is None or self._is_party(caller, last)

    @staticmethod
    def _is_party(caller: Caller, run: _Run) -> bool:
        """Of two runs that overlapped, a stranger to both could want either."""
        if run.rival is None or run.caller.serves(caller):
            return True
        parties = [run.caller, *run.caller.ancestors,
                   *(write.caller for write in (run.inputs or {}).values())]
        return any(caller.serves(each) and not run.rival.serves(each) for each in parties)

    def _alike(self, one: _Run, other: _Run) -> bool:
        return not self.exposed and one.inputs == other.inputs

    def _clash(self, caller: Caller, did: str, index: int, when: str) -> Error:
        caller.independent = True
        return Error(errno.EBUSY, f"{self._name}: another task or thread {did} "
                                  f"{self._tensors[index]} {when}: {_ADVICE}")
