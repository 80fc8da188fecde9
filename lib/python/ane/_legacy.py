# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The interface of the earlier Python module."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ._device import Device
from ._native import Path
from ._program import Program, TensorInfo


def _nchw(tensors: Iterable[TensorInfo]) -> tuple[tuple[int, ...], ...]:
    return tuple(tensor.shape + tensor.strides[1:3] for tensor in tensors)


class model:
    """A .hwx or .anec file on an engine. `lib_path` is ignored: the package has its own library."""

    def __init__(self, path: Path, dev_id: int = 0, lib_path: Path | None = None) -> None:
        self._network = Device.open(dev_id).load(Program.read(path))
        self.path = path
        #: For each tensor: N, C, H and W, then the plane and row strides in bytes.
        self.src_nchw = _nchw(self._network.program.inputs)
        self.dst_nchw = _nchw(self._network.program.outputs)
        self.src_count = len(self.src_nchw)
        self.dst_count = len(self.dst_nchw)

    def predict(self, inarrs: Sequence[NDArray[np.float16]]) -> list[NDArray[np.float16]]:
        """Run on float16 arrays of exactly the inputs' shapes. The results are the caller's."""
        # Scripts catch AssertionError here. An assert statement would vanish under python -O.
        if len(inarrs) != self.src_count:
            raise AssertionError(f"the model takes {self.src_count} inputs, not {len(inarrs)}")
        for index, (array, nchw) in enumerate(zip(inarrs, self.src_nchw)):
            given = np.asarray(array)
            if given.dtype.type is not np.float16 or given.shape != nchw[:4]:
                raise AssertionError(f"input {index} must be float16 of shape {nchw[:4]}, not "
                                     f"{given.dtype} of shape {given.shape}")
        return self._network(*inarrs)

    def close(self) -> None:
        self._network.close()

    def __enter__(self) -> model:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
