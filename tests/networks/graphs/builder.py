# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""An ONNX graph that is computed as it is built, so that each choice can look at real values."""

import math
import random
from dataclasses import dataclass

import numpy as np
from onnx import helper

from reference import Step, describe, make_model


class Unsuitable(Exception):
    """A recipe does not apply to the tensor that it was offered."""


def require(condition):
    if not condition:
        raise Unsuitable


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    values: np.ndarray

    @property
    def shape(self):
        return self.values.shape

    @property
    def rank(self):
        return self.values.ndim


class Builder:
    def __init__(self, seed, opset, limit=50_000):
        self.random = random.Random(seed)
        self._numbers = np.random.default_rng(seed)
        self.opset = opset
        # The most elements that a tensor may have.
        self.limit = limit
        self.nodes, self.inputs, self.values = [], [], {}
        # Float32 tensors that later nodes may read.
        self.pool = []

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def one_of(self, *choices):
        return self.random.choice(choices)

    def size(self, most=math.inf):
        """Mostly small, and often next to a multiple of 16, where the engine's rounds end."""
        size = self.random.choices(
            [1, self.random.randint(2, 9), self.random.randint(10, 40),
             16 * self.one_of(1, 2, 3, 4, 8, 12, 16) + self.one_of(-1, 0, 0, 1),
             self.random.randint(41, 700), self.random.randint(700, 5000)], [2, 9, 5, 3, 1, 0.3])[0]
        return size if size <= most else self.random.randint(1, max(1, int(most)))

    def axis(self, axis, rank, since=11):
        """Perhaps counted from the end, which some operators allow only from an opset on."""
        return axis - rank if self.opset >= since and self.chance() else axis

    def fits(self, *shape):
        require(math.prod(shape) <= self.limit)

    def normal(self, *shape, scale=1.0):
        return np.asarray(self._numbers.standard_normal(shape) * scale, np.float32)

    def uniform(self, low, high, *shape, dtype=np.float32):
        return np.asarray(self._numbers.uniform(low, high, shape), dtype)

    def _add(self, prefix, values):
        name = f"{prefix}{len(self.values)}"
        self.values[name] = values
        return Tensor(name, values)

    def input(self, values):
        self.inputs.append(tensor := self._add("x", values))
        return tensor

    def fresh(self, *shape):
        """A float32 input that float16 holds exactly."""
        self.fits(*shape)
        return self.input(self.normal(*shape).astype(np.float16).astype(np.float32))

    def _operand(self, operand):
        if operand is None or isinstance(operand, Tensor):
            return operand.name if operand else ""
        values = np.asarray(operand)
        return self._add("c", values.astype(np.float32) if values.dtype == float else values).name

    def several(self, op, count, *operands, **attributes):
        """An operand is a Tensor, None, or the values of a constant."""
        inputs = [self._operand(operand) for operand in operands]
        while not inputs[-1]:
            inputs.pop()
        outputs = [f"t{len(self.values) + index}" for index in range(count)]
        node = helper.make_node(op, inputs, outputs, f"{op}_{len(self.nodes)}", **attributes)
        self.values |= Step(node, self.values, self.opset).run(self.values)
        self.nodes.append(node)
        return [Tensor(name, self.values[name]) for name in outputs]

    def node(self, op, *operands, **attributes):
        return self.several(op, 1, *operands, **attributes)[0]

    def listed(self, op, since, x, key, values, **attributes):
        """A node whose attribute `key` became its second input at opset `since`."""
        if self.opset >= since:
            return self.node(op, x, values, **attributes)
        return self.node(op, x, **attributes, **{key: values})

    def model(self, outputs):
        """The model that computes these tensors and nothing else, and its inputs."""
        return extract(self.nodes, self.values, [tensor.name for tensor in self.inputs],
                       [tensor.name for tensor in outputs], self.opset)


def extract(nodes, values, inputs, outputs, opset):
    """The part of a graph between some of its tensors, as a model and the values of its inputs."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if any(name in needed and name not in inputs for name in node.output):
            kept.append(node)
            needed.update(node.input)
    kept.reverse()
    needed -= {name for node in kept for name in node.output}
    given = {name: values[name] for name in inputs if name in needed}
    constants = {name: values[name] for name in values if name in needed and name not in given}
    return make_model(kept, [describe(*item) for item in given.items()],
                      [describe(name, values[name]) for name in outputs], constants, opset), given
