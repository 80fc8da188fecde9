# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The Apple Neural Engine as a plug-in execution provider, for ONNX Runtime 1.24 and later.

    session = onnxruntime.InferenceSession("model.onnx", onnxruntime_ep_ane.session_options())
"""

from __future__ import annotations

import ctypes
import importlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

__all__ = ["Placement", "Statistics", "explain", "get_ep_name", "get_ep_names", "get_library_path",
           "session_options", "statistics"]


def get_library_path() -> str:
    """The file to give to `register_execution_provider_library`."""
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "libonnxruntime_ep_ane.so")


def get_ep_name() -> str:
    return "AneExecutionProvider"


def get_ep_names() -> list[str]:
    return [get_ep_name()]


def session_options(**options: object) -> Any:
    """New `onnxruntime.SessionOptions` with the engine in them. Registers the library if need be.

    The keywords are the provider's options. Raises RuntimeError if there is no engine.
    """
    ort = importlib.import_module("onnxruntime")

    def devices() -> list[Any]:
        return [device for device in ort.get_ep_devices() if device.ep_name == get_ep_name()]

    if tuple(map(int, ort.__version__.split(".")[:2])) < (1, 24):
        raise RuntimeError(f"{get_ep_name()} needs ONNX Runtime 1.24 or later, and this is "
                           f"{ort.__version__}")
    if not devices():
        name = f"{__name__}.session_options"
        ort.register_execution_provider_library(name, get_library_path())
        if not devices():
            ort.unregister_execution_provider_library(name)
            raise RuntimeError("there is no Neural Engine that this user can open: see 'anectl "
                               "doctor', or set ANE_SIM=1 for a simulated one")
    result = ort.SessionOptions()
    result.add_provider_for_devices(devices()[:1],
                                    {key: str(value) for key, value in options.items()})
    return result


class Statistics(NamedTuple):
    """Totals of all the sessions of this process."""

    engine_runs: int
    """Calls of a group of nodes that the engine answered."""
    cpu_runs: int
    """Those that went to the CPU instead, for their values or their sizes."""
    multiply_adds: int
    """In the engine's runs, as the source graph counts them."""
    compiled: int
    from_cache: int


def statistics() -> Statistics:
    function = ctypes.CDLL(get_library_path()).ane_ep_statistic
    function.restype = ctypes.c_uint64
    return Statistics(*map(function, range(len(Statistics._fields))))


class Placement(NamedTuple):
    """Where a node runs, once ONNX Runtime has simplified the graph."""

    node: str
    operator: str
    group: int | None
    """None for the CPU."""
    multiply_adds: int
    """At trial sizes for dynamic axes, and 0 if the compiler can't tell."""
    reason: str
    """Why it is on the CPU."""


def explain(model: str | os.PathLike[str] | bytes,
            options: Mapping[str, object] | None = None) -> list[Placement]:
    """Makes a session for an ONNX file or its bytes, and says where each node went."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report")
        settings = session_options(**dict(options or {}, report=report))
        importlib.import_module("onnxruntime").InferenceSession(model, settings,
                                                                enable_fallback=False)
        rows = [line.split("\t") for line in report.read_text("utf-8").split("\n")[:-1]]
    return [Placement(node, operator, None if group == "cpu" else int(group), int(work), reason)
            for node, operator, group, work, reason in rows]
