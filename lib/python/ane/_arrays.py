# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""From whatever array a user has to one that the runtime takes."""

from __future__ import annotations

import warnings
from itertools import dropwhile
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._program import TensorInfo

# The least magnitude that rounds to infinity in float16.
_OVERFLOW = 65520.0


def _significant(shape: tuple[int, ...]) -> list[int]:
    return list(dropwhile(lambda size: size == 1, shape))


def _fits(shape: tuple[int, ...], tensor: TensorInfo) -> bool:
    given, wanted = _significant(shape), _significant(tensor.shape)
    # A vector of 64 can only mean one thing to a 1x64x1x1 tensor. Four dimensions mean what they
    # say.
    if len(shape) < 4:
        given += [1] * (len(wanted) - len(given))
    return given == wanted


def _overflows(array: NDArray[Any]) -> int:
    if array.dtype.type is np.float16 or max(-float(array.min()), float(array.max())) < _OVERFLOW:
        return 0
    return int(np.count_nonzero(((array >= _OVERFLOW) | (array <= -_OVERFLOW))
                                & np.isfinite(array)))


def dense(values: ArrayLike, tensor: TensorInfo) -> NDArray[Any]:
    """The values as native float16 or float32, in C order."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"tensor {tensor.name!r} takes real numbers, not {array.dtype}")
    if not _fits(array.shape, tensor):
        raise ValueError(f"tensor {tensor.name!r} has shape {tensor.shape}, but the array has "
                         f"{array.shape}: reshape or transpose it")
    if count := _overflows(array):
        warnings.warn(f"tensor {tensor.name!r}: {count} of {array.size} values are beyond "
                      "float16's range of 65504, and become infinite", RuntimeWarning, stacklevel=4)

    # The runtime rounds float32 faster than NumPy. Wider types must not be rounded twice.
    kind = np.float32 if array.dtype.type is np.float32 else np.float16
    with np.errstate(over="ignore", under="ignore"):
        return np.require(array, kind, ["C_CONTIGUOUS", "ALIGNED"])
