# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""From ONNX to a model."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from ctypes import c_int64
from typing import Protocol, Union

from ._graph import Graph
from ._model import Model
from ._native import Callback, Handle, ask, call, string, whole
from ._program import Generation


class _ModelProto(Protocol):
    def SerializeToString(self) -> bytes:
        ...


Source = Union[str, "os.PathLike[str]", bytes, Graph, _ModelProto]
Target = Union[Generation, str, None]


def path_or_contents(source: Source) -> str | bytes:
    if isinstance(source, (str, os.PathLike)):
        return os.fsdecode(source)
    if isinstance(source, (bytes, bytearray, memoryview, Graph)):
        return bytes(source)
    if hasattr(source, "SerializeToString"):
        return source.SerializeToString()
    raise TypeError("a source is the path or the bytes of an .onnx file, an onnx.ModelProto or an "
                    f"ane.Graph, not {type(source).__name__}")


def _generation(target: Target) -> Generation:
    if target is None:
        return Generation(ask("default_target") or Generation.M1)
    if not isinstance(target, str):
        return Generation(target)
    if target.upper() not in Generation.__members__:
        raise ValueError(f"target must be 'm1' or 'm2', not {target!r}")
    return Generation[target.upper()]


def compile(source: Source, *, target: Target = None,
            shapes: Mapping[str, Iterable[int]] | None = None, plain: Iterable[str] = (),
            progress: Callable[[float], object] | None = None) -> Model:
    """Compile an ONNX model. An error lists every node that can't be compiled.

    `target` is by default the family of Device.open(), or M1 if there is none. `shapes` fixes the
    dynamic axes of inputs. The inputs and outputs in `plain` can be bound to each other.
    `progress` gets the share of the work that is done, and may raise to stop it.
    """
    options = Handle("options_create", _generation(target))
    for name, shape in (shapes or {}).items():
        sizes = [whole(size, f"each size of {name!r}") for size in shape]
        call("options_shape", options, string(name), (c_int64 * len(sizes))(*sizes), len(sizes))
    for name in [plain] if isinstance(plain, str) else plain:
        call("options_plain", options, string(name))

    def report(done: float, *_: object) -> object:
        return progress and progress(done)

    given = path_or_contents(source)
    with Callback(report if progress else None) as callback:
        if isinstance(given, str):
            return Model(Handle("compile_file", string(given), options, callback))
        name = source.name if isinstance(source, Graph) else "graph"
        return Model(Handle("compile_bytes", given, len(given), string(name), options, callback))
