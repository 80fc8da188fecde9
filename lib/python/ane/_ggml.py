# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""whisper.cpp's model files: a header, the mel filters, the tokens, and then tensors."""

from __future__ import annotations

import errno
import math
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._native import Error

_MAGIC = 0x67676d6c
_FLOATS = {0: "<f4", 1: "<f2"}
# Q4_0, Q4_1, Q5_0, Q5_1 and Q8_0, by ggml's numbers. Each block has 32 values.
_BLOCK = 32
_SCALE, _LEAST = ("scale", "<f2", (1,)), ("least", "<f2", (1,))
_FIFTH, _NIBBLES = ("fifth", "u1", (4,)), ("nibbles", "u1", (16,))
_BLOCKS = {2: [_SCALE, _NIBBLES], 3: [_SCALE, _LEAST, _NIBBLES], 6: [_SCALE, _FIFTH, _NIBBLES],
           7: [_SCALE, _LEAST, _FIFTH, _NIBBLES], 8: [_SCALE, ("bytes", "i1", (32,))]}


class Half(NamedTuple):
    """The sizes of the encoder or of the decoder."""

    positions: int
    width: int
    heads: int
    layers: int


def _expand(blocks: NDArray[Any]) -> NDArray[Any]:
    fields = blocks.dtype.names or ()
    scale = blocks["scale"].astype(np.float32)
    if "bytes" in fields:
        values = scale * blocks["bytes"]
    else:
        steps = np.concatenate([blocks["nibbles"] & 15, blocks["nibbles"] >> 4], axis=1)
        if "fifth" in fields:
            steps |= np.unpackbits(blocks["fifth"], axis=1, bitorder="little") << 4
        values = (scale * steps + blocks["least"] if "least" in fields else
                  scale * (steps.astype(np.int8) - (16 if "fifth" in fields else 8)))
    return np.asarray(values, np.float16)


class GgmlFile:
    """Tensors have whisper.cpp's names and PyTorch's shapes."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = repr(os.fspath(path))
        with open(path, "rb") as file:
            self._bytes = file.read(4)
            self._require(self._bytes == _MAGIC.to_bytes(4, "little"), "is no ggml file")
            self._bytes = file.read()
        self._offset = 0

        self.vocabulary, *sizes, self.bins, _ = self._numbers(11)
        self.encoder, self.decoder = Half(*sizes[:4]), Half(*sizes[4:])
        self._require(all(min(half) > 0 and half.width % half.heads == 0
                          for half in (self.encoder, self.decoder)), "has a damaged header")
        self.filters = self._array("<f4", self._numbers(2))
        self.tokens = [self._text(*self._numbers(1)) for _ in range(*self._numbers(1))]
        self._tensors: dict[str, NDArray[Any]] = {}
        while self._offset < len(self._bytes):
            self._read_tensor()

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> NDArray[Any]:
        self._require(name in self, f"has no tensor {name}")
        return self._tensors[name]

    def _require(self, condition: bool, fault: str) -> None:
        if not condition:
            raise Error(errno.ENOEXEC, f"{self.name} {fault}")

    def _array(self, dtype: DTypeLike, shape: list[int]) -> NDArray[Any]:
        start, count = self._offset, math.prod(shape)
        self._offset += count * np.dtype(dtype).itemsize
        self._require(self._offset <= len(self._bytes), "is cut short")
        return np.frombuffer(self._bytes, dtype, count, start).reshape(shape)

    def _numbers(self, count: int) -> list[int]:
        return list(self._array("<u4", [count]).tolist())

    def _text(self, size: int) -> bytes:
        return self._array("u1", [size]).tobytes()

    def _read_tensor(self) -> None:
        rank, name_size, kind = self._numbers(3)
        self._require(1 <= rank <= 4, "has a damaged tensor")
        shape = self._numbers(rank)[::-1]
        name = self._text(name_size).decode(errors="replace")
        if kind in _FLOATS:
            self._tensors[name] = self._array(_FLOATS[kind], shape)
            return
        self._require(kind in _BLOCKS and shape[-1] % _BLOCK == 0,
                      f"has {name!r} in ggml's type {kind}. Use a file of floats, or of q4_0, "
                      "q4_1, q5_0, q5_1 or q8_0")
        blocks = self._array(_BLOCKS[kind], [math.prod(shape) // _BLOCK])
        self._tensors[name] = _expand(blocks).reshape(shape)
