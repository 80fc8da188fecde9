# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A program on a device, and its tensors."""

from __future__ import annotations

from ctypes import byref, c_size_t
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._arrays import cast, dense, view
from ._native import Handle, whole
from ._program import Program, TensorInfo
from ._running import Loaded, Port, Runner
from ._sharing import Buffer


class Tensor(Port):
    """An input or an output. It starts zeroed, and keeps its contents between runs."""

    info: TensorInfo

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
        if isinstance(memory, Buffer):
            with self._network.lock:
                self._call("tensor_bind", memory._handle, whole(offset, "offset"))
                self._network.turns.bound(self._index)
        elif not isinstance(memory, Tensor) or offset:
            raise TypeError("bind() takes a Tensor, or a Buffer and offset; write() takes arrays")
        else:
            self._share("tensor_share", memory)

    def _dense(self, values: ArrayLike) -> NDArray[Any]:
        return dense(values, self.info)

    def _put(self, array: NDArray[Any]) -> None:
        self._call("tensor_write", array.ctypes, array.itemsize)

    def _binding(self) -> tuple[Buffer, int]:
        offset = c_size_t()
        with self._network.lock:
            handle = Handle("tensor_buffer", self._network.handle, self._index, byref(offset))
        return Buffer(handle), offset.value

    def __repr__(self) -> str:
        return f"<ane.Tensor {self.name!r} {self.shape}>"


class Network(Runner[Tensor]):
    """A program that is loaded on a device. Get one from Device.load()."""

    def __init__(self, handle: Handle, program: Program, constants: Buffer | None = None) -> None:
        loaded = Loaded(handle, program.name, program.inputs.names, program.outputs.names)
        if constants is not None:
            loaded.turns.exposed = True
            constants._watch(loaded.constants_viewed)
        tensors = [Tensor(loaded, index, info)
                   for index, info in enumerate([*program.inputs, *program.outputs])]
        super().__init__(loaded, tensors[:len(program.inputs)], tensors[len(program.inputs):])
        self.program = program

    def __repr__(self) -> str:
        return f"<ane.Network {self.program.name!r}: {self.inputs.names} -> {self.outputs.names}>"
