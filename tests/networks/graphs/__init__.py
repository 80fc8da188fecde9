# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Seeded random graphs of all the operators that the compiler promises."""

import math
import random

import numpy as np
from onnx import TensorProto

from reference import rms

from . import arithmetic, products, views
from .builder import Builder, Unsuitable, require

RECIPES = views.RECIPES | arithmetic.RECIPES | products.RECIPES


def _first_tensor(g):
    rank = g.one_of(1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 4, 5)
    shape = [g.one_of(1, 1, 1, 2, 3)] if rank > 2 else []
    rest = []
    while len(shape) + len(rest) < rank:
        rest.append(g.size(g.limit // 2 // math.prod(shape + rest)))
    shape += g.random.sample(rest, len(rest))
    if g.chance(0.75):
        return g.fresh(*shape)
    if g.chance(0.3):
        return g.node("Cast", g.input(g.normal(*shape).astype(np.float16)), to=TensorProto.FLOAT)
    kind, low = g.one_of((np.uint8, 0), (np.int8, -128))
    x = g.input(g.uniform(low, low + 256, *shape, dtype=kind))
    if g.opset >= 10 and g.chance():
        return g.node("DequantizeLinear", x, 0.02, kind(low + 120))
    return g.node("Div", g.node("Cast", x, to=TensorProto.FLOAT), 255.0)


def _grow(g):
    """Add one recipe's nodes, or leave the graph as it was."""
    recipe, = g.random.choices(list(RECIPES), list(RECIPES.values()))
    before = len(g.nodes), len(g.inputs), len(g.pool)
    try:
        y = recipe(g, g.pool[-1] if g.chance(0.7) else g.one_of(*g.pool))
        g.fits(*y.shape)
        require(y.values.size and np.abs(y.values).max() < 4000 and rms(y.values) > 1e-3)
        require(y.values.size == 1 or y.values.std() > 0.05 * rms(y.values))
    except Unsuitable:
        del g.nodes[before[0]:], g.inputs[before[1]:], g.pool[before[2]:]
        return False
    # As in a trained network, values stay of the order of 1.
    if not 0.2 < rms(y.values) < 5 or np.abs(y.values).max() > 50:
        y = g.node("Mul", y, 1 / max(rms(y.values), float(np.abs(y.values).max()) / 20))
    g.pool.append(y)
    return True


def generate(seed):
    """A model, the values of its inputs, and whether to save its weights in a second file."""
    choices = random.Random(f"graph {seed}")
    g = Builder(seed, choices.choice([*range(9, 24), 13, 17, 20, 23, 23]),
                choices.choice([5_000, 20_000, 20_000, 100_000, 400_000]))
    g.pool.append(_first_tensor(g))
    for _ in range(g.random.randint(2, 10)):
        while not _grow(g):
            pass

    read = {name for node in g.nodes for name in node.input}
    outputs = [tensor for tensor in g.pool[1:] if tensor.name not in read or g.chance(0.1)]
    if g.chance(0.1):
        outputs[-1] = g.node("Cast", outputs[-1], to=TensorProto.FLOAT16)
    elif g.opset >= 10 and g.chance(0.05):
        outputs[-1] = g.node("QuantizeLinear", outputs[-1], 0.03, np.uint8(100))
    model, inputs = g.model(outputs)
    if g.chance(0.2):
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    return model, inputs, g.chance(0.2)
