# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Holds each layer of a compiled model against ONNX Runtime."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from ctypes import string_at
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import dense_or_bytes
from ._compiler import Source, Target, compile, path_or_contents
from ._graph import field
from ._model import DATA_TYPES, Layer, Model, ModelTensor
from ._native import Callback, Handle, call


@dataclass(frozen=True)
class LayerError:
    layer: Layer
    #: The RMS of its differences from ONNX Runtime, over the RMS of ONNX Runtime's values. It
    #: includes what earlier layers passed on. None if the source has no such tensor.
    error: float | None


@dataclass(frozen=True)
class Comparison:
    layers: tuple[LayerError, ...]
    #: The first whose error is above the tolerance.
    first: LayerError | None

    def __str__(self) -> str:
        def row(each: LayerError) -> str:
            error = "-" if each.error is None else f"{each.error:.3%}"
            return (f"{each.layer.index:5}  {error:>10}  {each.layer.kind!r} from "
                    + ", ".join(map(repr, each.layer.nodes)))

        verdict = ("No layer strays from ONNX Runtime" if self.first is None
                   else f"The first to stray from ONNX Runtime:\n{row(self.first)}")
        return "\n".join([f"Layer  {'Error':>10}", *map(row, self.layers), verdict])


def _seeded(tensor: ModelTensor, random: np.random.Generator) -> NDArray[Any]:
    if tensor.dtype in ("uint8", "int8"):
        return random.integers(0, 256, tensor.shape).astype(tensor.dtype)
    return np.asarray(random.uniform(-1, 1, tensor.shape), np.float16)


def _reference(source: str | bytes, model: Model,
               inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
    """Every tensor that is a layer's result, from one run of ONNX Runtime."""
    try:
        import onnxruntime  # type: ignore[import]
    except ImportError as error:
        raise ImportError("ane.compare() needs ONNX Runtime: pip install onnxruntime") from error

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if isinstance(source, str):
        options.add_session_config_entry("session.model_external_initializers_file_folder_path",
                                         os.path.dirname(os.path.abspath(source)))
        with open(source, "rb") as file:
            source = file.read()

    # Protocol buffers that are joined end to end merge, so this adds outputs to the graph.
    names = list(dict.fromkeys(layer.result for layer in model.layers if layer.result))
    added = (field(1, name) for name in names if name not in model.outputs.names)
    session = onnxruntime.InferenceSession(source + field(7, field(12, *added)), options,
                                           providers=["CPUExecutionProvider"])
    feed = {tensor.name: np.asarray(inputs[tensor.name], tensor.dtype).reshape(tensor.shape)
            for tensor in model.inputs}
    return dict(zip(names, session.run(names, feed)))


def _error(got: NDArray[np.float16], expected: NDArray[Any]) -> float:
    wanted = expected.astype(np.float64).ravel()
    with np.errstate(invalid="ignore"):
        difference = float(np.linalg.norm(np.where(got == wanted, 0, got - wanted)))
    scale = float(np.linalg.norm(wanted[np.isfinite(wanted)]))
    if difference == 0:
        return 0.0
    return difference / scale if scale and math.isfinite(difference) else math.inf


def compare(source: Source, inputs: Mapping[str, ArrayLike] | None = None, *,
            model: Model | None = None, target: Target = None,
            shapes: Mapping[str, Iterable[int]] | None = None, seed: int = 0,
            tolerance: float = 0.02) -> Comparison:
    """Simulate a model once, run its source once in ONNX Runtime, and compare each layer.

    Without `model`, the source is compiled with `target` and `shapes`. `inputs` go by name, and
    are by default seeded values from -1 to 1, or any of a byte's.
    """
    given = path_or_contents(source)
    model = model or compile(given, target=target, shapes=shapes)
    if inputs is None:
        random = np.random.default_rng(seed)
        inputs = {tensor.name: _seeded(tensor, random) for tensor in model.inputs}
    if not isinstance(inputs, Mapping) or set(inputs) != set(model.inputs.names):
        raise TypeError(f"inputs must be a dictionary with the names {model.inputs.names}")

    arrays = Handle("arrays_create")
    for tensor in model.inputs:
        array = dense_or_bytes(inputs[tensor.name], tensor)
        call("arrays_add", arrays, DATA_TYPES[array.dtype.name], array.ctypes, array.nbytes)

    expected, layers = _reference(given, model, inputs), model.layers
    found: list[LayerError] = []

    def visit(_: float, address: int | None, size: int) -> None:
        layer, error = layers[len(found)], None
        if layer.result and address:
            got = np.frombuffer(string_at(address, 2 * size), np.float16)
            error = _error(got, expected[layer.result])
        found.append(LayerError(layer, error))

    with Callback(visit) as callback:
        call("model_trace", model._handle, arrays, callback)
    return Comparison(tuple(found),
                      next((each for each in found if (each.error or 0) > tolerance), None))
