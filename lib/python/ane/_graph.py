# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Builds an ONNX model in code, without the onnx package."""

from __future__ import annotations

import operator
import struct
from collections.abc import Iterable
from itertools import count
from numbers import Integral
from typing import Any, Union

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._model import DATA_TYPES
from ._native import Path

#: The name of a value, None for an optional input that is left out, or a constant.
Operand = Union[str, None, ArrayLike]

_IR_VERSION = 10


def _varint(value: int) -> bytes:
    if not -2**63 <= value < 2**63:
        raise OverflowError(f"{value} does not fit in 64 bits")
    value &= 2**64 - 1
    return bytes([*(value >> shift & 0x7f | 0x80 for shift in range(0, value.bit_length() - 7, 7)),
                  value >> max(value.bit_length() - 1, 0) // 7 * 7])


def _head(number: int, size: int) -> bytes:
    return _varint(number << 3 | 2) + _varint(size)


def field(number: int, *values: int | float | str | bytes) -> bytes:
    """A field of a protocol buffer, once for each value. The numbers are those of onnx.proto."""
    def one(value: int | float | str | bytes) -> bytes:
        if isinstance(value, int):
            return _varint(number << 3) + _varint(value)
        if isinstance(value, float):
            return _varint(number << 3 | 5) + struct.pack("<f", value)
        data = value.encode() if isinstance(value, str) else value
        return _head(number, len(data)) + data

    return b"".join(map(one, values))


def _data_type(dtype: DTypeLike) -> int:
    if np.dtype(dtype).name not in DATA_TYPES:
        raise TypeError(f"a graph holds real numbers, not {np.dtype(dtype)}")
    return DATA_TYPES[np.dtype(dtype).name]


def _tensor(values: ArrayLike, name: str) -> bytes:
    array = np.asarray(values)
    dtype = np.dtype(np.float32) if array.dtype.name == "float64" else array.dtype
    return (field(1, *array.shape) + field(2, _data_type(dtype)) + field(8, name)
            + field(9, array.astype(dtype.newbyteorder("<"), copy=False).tobytes()))


def _attribute(name: str, value: Any) -> bytes:
    if isinstance(value, np.ndarray):
        kind, encoded = 4, field(5, _tensor(value, ""))
    elif isinstance(value, str):
        kind, encoded = 3, field(4, value)
    elif isinstance(value, Integral):
        kind, encoded = 2, field(3, int(value))
    elif not isinstance(value, (list, tuple, range)):
        kind, encoded = 1, field(2, float(value))
    elif all(isinstance(each, Integral) for each in value):
        kind, encoded = 7, field(8, *map(int, value))
    else:
        kind, encoded = 6, field(7, *map(float, value))
    return field(1, name) + encoded + field(20, kind)


class Graph:
    """A network in ONNX's operators, for ane.compile(). Its values go by their names.

        graph = ane.Graph()
        x = graph.input("x", (1, 64))
        graph.output(graph.node("Softmax", graph.node("MatMul", x, weights), axis=-1), "y")
    """

    def __init__(self, name: str = "graph", opset: int = 20) -> None:
        self.name = name
        self.opset = opset
        self._fields = [field(2, name)]
        self._numbers = count()

    def input(self, name: str, shape: Iterable[int | str], dtype: DTypeLike = np.float32) -> str:
        """A string in `shape` names a dynamic axis."""
        axes = (field(2, size) if isinstance(size, str) else field(1, operator.index(size))
                for size in shape)
        tensor = field(1, _data_type(dtype)) + field(2, field(1, *axes))
        self._fields.append(field(11, field(1, name) + field(2, field(1, tensor))))
        return name

    def constant(self, values: ArrayLike, name: str | None = None) -> str:
        """A copy of the values. float64, which Python's floats are, becomes float32."""
        name = name or f"constant#{next(self._numbers)}"
        self._fields.append(field(5, _tensor(values, name)))
        return name

    def node(self, op: str, /, *inputs: Operand, name: str | None = None, **attributes: Any) -> str:
        """Add a node with one output. An attribute that ONNX has as a float must be given one."""
        return self.nodes(op, 1, *inputs, name=name, **attributes)[0]

    def nodes(self, op: str, outputs: int, /, *inputs: Operand, name: str | None = None,
              **attributes: Any) -> list[str]:
        """The same for a node with several outputs."""
        name = name or f"{op}#{next(self._numbers)}"
        results = [f"{name}:{index}" for index in range(outputs)]
        self._add(op, name, inputs, results, attributes)
        return results

    def output(self, value: str, name: str) -> None:
        self._add("Identity", f"Identity#{next(self._numbers)}", [value], [name], {})
        self._fields.append(field(12, field(1, name)))

    def write(self, path: Path) -> None:
        """Write an .onnx file."""
        with open(path, "wb") as file:
            file.write(bytes(self))

    def __bytes__(self) -> bytes:
        return b"".join([field(1, _IR_VERSION), field(2, "ane"),
                         _head(7, sum(map(len, self._fields))), *self._fields,
                         field(8, field(2, self.opset))])

    def _add(self, op: str, name: str, inputs: Iterable[Operand], outputs: list[str],
             attributes: dict[str, Any]) -> None:
        names = ["" if each is None else each if isinstance(each, str) else self.constant(each)
                 for each in inputs]
        self._fields.append(field(1, field(1, *names) + field(2, *outputs) + field(3, name)
                                  + field(4, op)
                                  + field(5, *(_attribute(*each) for each in attributes.items()))))

    def __repr__(self) -> str:
        return f"<ane.Graph {self.name!r}>"
