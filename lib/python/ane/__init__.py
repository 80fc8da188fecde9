# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Run compiled networks on the Apple Neural Engine.

    import ane

    with ane.Device.open().load("add.hwx") as network:
        total, = network(a, b)

Device.simulate() computes on the CPU instead, on any machine.
"""

from ._device import Device, DeviceInfo, DeviceState, Limits
from ._legacy import Model, model
from ._native import Error, version
from ._network import Network, Tensor
from ._program import Generation, Named, Program, TensorInfo
from ._sharing import Buffer, Fence

__version__ = version()

__all__ = [
    "Buffer",
    "Device",
    "DeviceInfo",
    "DeviceState",
    "Error",
    "Fence",
    "Generation",
    "Limits",
    "Model",
    "Named",
    "Network",
    "Program",
    "Tensor",
    "TensorInfo",
    "model",
]
