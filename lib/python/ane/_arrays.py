# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""From whatever array a user has to one that the runtime takes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import dropwhile
from typing import Any, Union

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._model import ModelTensor
from ._program import TensorInfo

Described = Union[TensorInfo, ModelTensor]

# The least magnitude that rounds to infinity in float16.
_OVERFLOW = 65520.0
# The least positive integer that float16 lacks.
_INEXACT = 2049


def _significant(shape: tuple[int, ...]) -> list[int]:
    return list(dropwhile(lambda size: size == 1, shape))


def _fits(shape: tuple[int, ...], tensor: Described) -> bool:
    given, wanted = _significant(shape), _significant(tensor.shape)
    # A vector of 64 can only mean one thing to a 1x64x1x1 tensor. The full rank means what it says.
    if len(shape) < len(tensor.shape):
        given += [1] * (len(wanted) - len(given))
    return given == wanted


def _refused(array: NDArray[Any]) -> NDArray[np.bool_] | None:
    """Marks the values that must not become float16; or None, if a quick look rules them out."""
    if array.dtype.type is np.float16:
        # NumPy compares halves in software.
        bits = array.view(array.dtype.str.replace("f", "u"))
        return np.isnan(array) if (bits & 0x7fff).max() > 0x7c00 else None
    least, most = float(array.min()), float(array.max())
    limit = _OVERFLOW if array.dtype.kind == "f" else _INEXACT
    if -limit < least and most < limit:
        return None
    marks: NDArray[np.bool_]
    with np.errstate(over="ignore", invalid="ignore"):
        if array.dtype.kind == "f":
            marks = ~((abs(array) < _OVERFLOW) | np.isinf(array))
        else:
            marks = array.astype(np.float16).astype(np.float64) != array
    return marks


def _first(marks: NDArray[np.bool_]) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(marks.argmax(), marks.shape)))


def _check_whole(array: NDArray[Any], dtype: DTypeLike, tensor: Described) -> None:
    limits = np.iinfo(np.dtype(dtype).name)
    wide = array.astype(np.promote_types(array.dtype, np.float64))
    marks = ~((wide >= limits.min) & (wide <= limits.max) & (wide == np.floor(wide)))
    if marks.any():
        index = _first(marks)
        raise ValueError(f"tensor {tensor.name!r}: the value at {index} is {array[index]!s}, but "
                         f"{limits.dtype} holds whole numbers from {limits.min} to {limits.max}")


def _integers(values: ArrayLike, array: NDArray[Any]) -> NDArray[np.int64]:
    """The large integers of a list that NumPy made `array` of floats from, and zeros elsewhere."""
    integers = np.zeros(array.shape, np.int64)
    large = (abs(array) >= _INEXACT) & np.isfinite(array)
    if large.any():
        integers[large] = [each if np.asarray(each).dtype.kind in "iu" else 0
                           for each in np.array(values, object)[large]]
    return integers


def _check(array: NDArray[Any], tensor: Described) -> None:
    marks = _refused(array) if array.size else None
    if marks is None or not marks.any():
        return
    index = _first(marks)
    value = array[index]
    if np.isnan(value):
        problem = "NaN, which the engine would read as infinity"
    elif abs(float(value)) >= _OVERFLOW:
        problem = (f"{value}, beyond float16's range of 65504; scale or clip it, or in a mask make "
                   "it infinite")
    else:
        problem = (f"the integer {value}, which float16 would change to {int(np.float16(value))}; "
                   "give floats if rounding is meant")
    raise ValueError(f"tensor {tensor.name!r}: the value at {index} is {problem}")


def dense(values: ArrayLike, tensor: Described) -> NDArray[Any]:
    """The values as native float16 or float32, in C order. Only floats are ever rounded."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"tensor {tensor.name!r} takes real numbers, not {array.dtype}")
    if not _fits(array.shape, tensor):
        raise ValueError(f"tensor {tensor.name!r} has shape {tensor.shape}, but the array has "
                         f"{array.shape}: reshape or transpose it")
    if tensor.dtype in ("int8", "uint8"):
        _check_whole(array, tensor.dtype, tensor)
    else:
        _check(array, tensor)
        if array.dtype.kind == "f" and array is not values and isinstance(values, Sequence):
            _check(_integers(values, array), tensor)

    # The runtime rounds float32 faster than NumPy. Wider types must not be rounded twice.
    kind = np.float32 if array.dtype.type is np.float32 else np.float16
    with np.errstate(under="ignore"):
        return np.require(array, kind, ["C_CONTIGUOUS", "ALIGNED"])


def dense_or_bytes(values: ArrayLike, tensor: ModelTensor) -> NDArray[Any]:
    """The same, but a model's runtime also takes the bytes of a tensor that holds bytes."""
    if (isinstance(values, np.ndarray) and values.dtype.name == tensor.dtype
            and values.itemsize == 1 and _fits(values.shape, tensor)):
        return np.ascontiguousarray(values)
    return dense(values, tensor)


def cast(array: NDArray[Any], dtype: DTypeLike, tensor: Described) -> NDArray[Any]:
    """What was read from a tensor, as `dtype`. An integer type must hold every value."""
    if np.dtype(dtype).kind in "iu":
        _check_whole(array, dtype, tensor)
    return array.astype(dtype, copy=False)


def view(memory: NDArray[np.uint8], offset: int, tensor: TensorInfo) -> NDArray[Any]:
    """The tensor where it lies in `memory`, with no copy."""
    if tensor.interleave > 1:
        raise ValueError(f"tensor {tensor.name!r} has its channels interleaved by "
                         f"{tensor.interleave}, which no array can show: use read() and write(), "
                         "or its buffer")
    return np.ndarray(tensor.shape, tensor.dtype, memory, offset, tensor.strides)
