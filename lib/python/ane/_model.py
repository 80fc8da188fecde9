# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What the compiler makes, apart from any device."""

from __future__ import annotations

from ctypes import byref
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from . import _native
from ._native import Handle, Path, call, string, text
from ._program import Generation, Named

#: ONNX's numbers for NumPy's types.
DATA_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7,
              "bool": 9, "float16": 10, "float64": 11, "uint32": 12, "uint64": 13}
_TYPE_NAMES = {number: name for name, number in DATA_TYPES.items()}
_EVIDENCE = ("silicon", "apple", "inferred")


@dataclass(frozen=True)
class ModelTensor:
    """An input or an output, as the source has it."""

    name: str
    #: "float32", "float16", "uint8" or "int8".
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Work:
    """What tasks ask of the engine. `least_` is what the source asks for."""

    tasks: int
    waits: int
    multiply_adds: int
    padded_multiply_adds: int
    #: To and from memory.
    bytes: int
    values: int
    least_multiply_adds: int
    least_bytes: int
    #: By "silicon", "apple" and "inferred".
    tasks_by_evidence: dict[str, int]
    #: The fast and the slow end in seconds, by a cost model and not measured.
    estimate: tuple[float, float]


@dataclass(frozen=True)
class Form:
    name: str
    evidence: str
    tasks: int


@dataclass(frozen=True)
class Layer:
    """Consecutive tasks that compute one tensor."""

    index: int
    kind: str
    #: The source's nodes that it came from.
    nodes: tuple[str, ...]
    #: The source's name for the tensor, if it has one.
    result: str | None
    shape: tuple[int, ...]
    forms: tuple[Form, ...]
    work: Work


def _work(facts: _native.WorkFacts) -> Work:
    return Work(facts.tasks, facts.waits, facts.multiply_adds, facts.padded_multiply_adds,
                facts.bytes, facts.values, facts.least_multiply_adds, facts.least_bytes,
                {name: getattr(facts, name) for name in _EVIDENCE}, (facts.fast, facts.slow))


class Model:
    """A compiled network. Get one from ane.compile(), read() or parse().

    The earlier Python module called its own class Model too, so Model(path) still gives that,
    unless the path ends in .anem.
    """

    def __new__(cls, path: Handle | Path, *arguments: Any, **options: Any) -> Any:
        if isinstance(path, Handle) or string(path).endswith(b".anem"):
            return super().__new__(cls)
        # It needs Device, which needs this class.
        from ._legacy import model
        return model(path, *arguments, **options)

    def __init__(self, path: Handle | Path) -> None:
        handle = path if isinstance(path, Handle) else Handle("model_read", string(path))
        self._handle = handle
        facts = _native.ModelFacts()
        call("model_facts", handle, byref(facts))
        tensors = [self._tensor(index) for index in range(facts.inputs + facts.outputs)]

        self.name = text(facts.name)
        self.compiler = text(facts.compiler)
        self.generation = Generation(facts.generation)
        self.inputs = Named("input", tensors[:facts.inputs])
        self.outputs = Named("output", tensors[facts.inputs:])
        #: One run is this many jobs, of this many different programs.
        self.jobs: int = facts.jobs
        self.programs: int = facts.programs
        self.scratch_size: int = facts.scratch_size
        self.work = _work(facts.work)
        self._layer_count = facts.layers

    @classmethod
    def read(cls, path: Path) -> Model:
        """Read an .anem file. Its weights stay on disk until they are loaded."""
        return cls(Handle("model_read", string(path)))

    @classmethod
    def parse(cls, data: bytes) -> Model:
        """The same from a file's contents."""
        data = data if isinstance(data, bytes) else bytes(memoryview(data))
        return cls(Handle("model_parse", data, len(data)))

    def write(self, path: Path) -> None:
        """Write an .anem file, which appears whole or not at all."""
        call("model_write", self._handle, string(path))

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """In the order in which they run."""
        return tuple(map(self._layer, range(self._layer_count)))

    def _tensor(self, index: int) -> ModelTensor:
        facts = _native.PortFacts()
        call("model_tensor", self._handle, index, byref(facts))
        return ModelTensor(text(facts.name), _TYPE_NAMES[facts.type],
                           tuple(facts.dims[:facts.rank]))

    def _layer(self, index: int) -> Layer:
        facts, part = _native.LayerFacts(), _native.PartFacts()
        call("model_layer", self._handle, index, byref(facts))
        nodes, forms = [], []
        for number in range(facts.nodes + facts.forms):
            call("model_layer_part", self._handle, index, number, byref(part))
            if number < facts.nodes:
                nodes.append(text(part.name))
            else:
                forms.append(Form(text(part.name), _EVIDENCE[part.evidence], part.tasks))
        return Layer(index, text(facts.kind), tuple(nodes), text(facts.result) or None,
                     tuple(facts.dims[:facts.rank]), tuple(forms), _work(facts.work))

    def __repr__(self) -> str:
        return f"<ane.Model {self.name!r} for {self.generation.name}>"
