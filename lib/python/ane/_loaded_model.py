# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A compiled model on a device, and its tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._arrays import cast, dense_or_bytes
from ._model import DATA_TYPES, Model, ModelTensor
from ._native import Handle
from ._running import Loaded, Port, Runner


class LoadedTensor(Port):
    """An input or an output. It starts zeroed, and keeps its contents between runs."""

    info: ModelTensor

    @property
    def dtype(self) -> str:
        return self.info.dtype

    def read(self, dtype: DTypeLike = None) -> NDArray[Any]:
        """A copy, in the source's type or in `dtype`, once the run that writes it has ended."""
        exact = dtype is not None and np.dtype(dtype) == np.float16
        values = np.empty(self.shape, np.float16 if exact else self.dtype)
        with self._network.lock:
            self._network.turns.reading(self._index)
            self._call("port_read", DATA_TYPES[values.dtype.name], values.ctypes, values.nbytes)
        return values if dtype is None else cast(values, dtype, self.info)

    def bind(self, other: LoadedTensor) -> None:
        """Make this input and `other` one tensor, with no copy. Compile both as plain.

        If `other` is an output of the same model, each run reads what the one before it wrote.
        """
        if not isinstance(other, LoadedTensor):
            raise TypeError("bind() takes a tensor of a loaded model; write() takes arrays")
        self._share("port_share", other)

    def _dense(self, values: ArrayLike) -> NDArray[Any]:
        return dense_or_bytes(values, self.info)

    def _put(self, array: NDArray[Any]) -> None:
        self._call("port_write", DATA_TYPES[array.dtype.name], array.ctypes, array.nbytes)

    def __repr__(self) -> str:
        return f"<ane.LoadedTensor {self.name!r} {self.dtype} {self.shape}>"


class LoadedModel(Runner[LoadedTensor]):
    """A model that is loaded on a device. Get one from Device.load()."""

    def __init__(self, handle: Handle, model: Model) -> None:
        loaded = Loaded(handle, model.name, model.inputs.names, model.outputs.names)
        tensors = [LoadedTensor(loaded, index, info)
                   for index, info in enumerate([*model.inputs, *model.outputs])]
        super().__init__(loaded, tensors[:len(model.inputs)], tensors[len(model.inputs):])
        self.model = model

    def __repr__(self) -> str:
        return f"<ane.LoadedModel {self.model.name!r}: {self.inputs.names} -> {self.outputs.names}>"
