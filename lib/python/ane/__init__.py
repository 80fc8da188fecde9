# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Compile networks for the Apple Neural Engine, and run them.

    import ane

    with ane.Device.open().load(ane.compile("resnet.onnx")) as network:
        logits, = network(image)

Device.simulate() computes on the CPU instead, on any machine.
"""

from ._compare import Comparison, LayerError, compare
from ._compiler import compile
from ._device import Device, DeviceInfo, DeviceState, Limits
from ._graph import Graph
from ._legacy import model
from ._loaded_model import LoadedModel, LoadedTensor
from ._model import Form, Layer, Model, ModelTensor, Work
from ._native import Error, version
from ._network import Network, Tensor
from ._program import Generation, Named, Program, TensorInfo
from ._sharing import Buffer, Fence

__version__ = version()

__all__ = [
    "Buffer",
    "Comparison",
    "Device",
    "DeviceInfo",
    "DeviceState",
    "Error",
    "Fence",
    "Form",
    "Generation",
    "Graph",
    "Layer",
    "LayerError",
    "Limits",
    "LoadedModel",
    "LoadedTensor",
    "Model",
    "ModelTensor",
    "Named",
    "Network",
    "Program",
    "Tensor",
    "TensorInfo",
    "Work",
    "compare",
    "compile",
    "model",
]
