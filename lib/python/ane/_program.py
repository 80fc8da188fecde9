# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Compiled networks, apart from any device."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator, Sequence
from ctypes import byref
from dataclasses import dataclass
from typing import Protocol, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._native import Handle, Path, call, string, text, whole


class Generation(enum.IntEnum):
    """A family of chips. A program runs on one of them."""

    M1 = 13
    M2 = 14


@dataclass(frozen=True)
class TensorInfo:
    name: str
    #: N, C, H and W.
    shape: tuple[int, int, int, int]
    #: In bytes, as the engine lays the tensor out.
    strides: tuple[int, int, int, int]
    #: The bytes that a buffer for it needs.
    size: int
    #: The type of an element in the engine's memory: "float16", "int8" or "uint8".
    dtype: str = "float16"
    #: The channels that lie side by side. The second stride steps over that many.
    interleave: int = 1


class _HasName(Protocol):
    @property
    def name(self) -> str:
        ...


T = TypeVar("T", bound=_HasName)


class Named(Sequence[T]):
    """A sequence that can also be indexed by name."""

    def __init__(self, kind: str, items: Iterable[T]) -> None:
        self._kind = kind
        self._items = tuple(items)

    @property
    def names(self) -> list[str]:
        return [item.name for item in self._items]

    @overload
    def __getitem__(self, key: int | str) -> T:
        ...

    @overload
    def __getitem__(self, key: slice) -> Sequence[T]:
        ...

    def __getitem__(self, key: int | str | slice) -> T | Sequence[T]:
        try:
            return self._items[self.names.index(key) if isinstance(key, str) else key]
        except (ValueError, IndexError):
            problem = KeyError if isinstance(key, str) else IndexError
            raise problem(f"there is no {self._kind} {key!r}; there are {self.names}") from None

    def __contains__(self, key: object) -> bool:
        return key in self.names or key in self._items

    def __iter__(self) -> Iterator[T]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(list(self._items))


class Program:
    """A compiled network. Get one from read(), parse() or builtin()."""

    def __init__(self, handle: Handle) -> None:
        if not isinstance(handle, Handle):
            raise TypeError("to read a program, call Program.read(path)")
        self._handle = handle
        facts = _native.ProgramFacts()
        call("program_facts", handle, byref(facts))
        tensors = [self._tensor(index) for index in range(facts.inputs + facts.outputs)]

        self.name = text(facts.name)
        self.compiler = text(facts.compiler)
        self.generation = Generation(facts.generation)
        self.tasks: int = facts.tasks
        self.constants_size: int = facts.constants_size
        self.inputs = Named("input", tensors[:facts.inputs])
        self.outputs = Named("output", tensors[facts.inputs:])

    @classmethod
    def read(cls, path: Path, *, tile_shift: int = 0) -> Program:
        """Read a .hwx or .anec file. An .anec file's sizes are in units of 2**tile_shift bytes."""
        return cls(Handle("program_read", string(path), whole(tile_shift, "tile_shift", 20)))

    @classmethod
    def parse(cls, data: bytes, *, tile_shift: int = 0) -> Program:
        """The same from a file's contents."""
        data = data if isinstance(data, bytes) else bytes(memoryview(data))
        return cls(Handle("program_parse", data, len(data), whole(tile_shift, "tile_shift", 20)))

    @classmethod
    def builtin(cls, name: str, generation: Generation | None = None) -> Program:
        """One of the programs of 'anectl smoke', such as "add"; by default for the M1 family."""
        return cls(Handle("program_builtin", string(name), Generation(generation or Generation.M1)))

    def read_constants(self) -> NDArray[np.uint8]:
        """A copy of the weights, as the engine takes them."""
        constants = np.empty(self.constants_size, np.uint8)
        call("program_constants", self._handle, constants.ctypes)
        return constants

    def _tensor(self, index: int) -> TensorInfo:
        facts = _native.TensorFacts()
        call("program_tensor", self._handle, index, byref(facts))
        dtype = ("float16", "int8", "uint8")[facts.element]
        column_stride = facts.interleave * (2 if dtype == "float16" else 1)
        return TensorInfo(text(facts.name), (facts.n, facts.c, facts.h, facts.w),
                          (facts.batch_stride, facts.plane_stride, facts.row_stride, column_stride),
                          facts.size, dtype, facts.interleave)

    def __repr__(self) -> str:
        return f"<ane.Program {self.name!r} for {self.generation.name}>"
