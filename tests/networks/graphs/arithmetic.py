# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Recipes for elementwise operators, reductions and norms, in each spelling that exporters use."""

import math

import numpy as np

from .builder import require
from .views import some_axes


def repeated(g, shape):
    """A shape that broadcasts to `shape`."""
    if g.chance(0.3):
        return shape
    return [size if g.chance() else 1 for size in shape][g.random.randint(0, len(shape)):]


def partner(g, x):
    """An earlier tensor, an input or a constant, that broadcasts with x in either direction."""
    def suits(other):
        pairs = list(zip(x.shape[::-1], other.shape[::-1]))
        return (other is not x and all(a == b or 1 in (a, b) for a, b in pairs)
                and math.prod(np.broadcast_shapes(x.shape, other.shape)) <= g.limit)

    if (earlier := list(filter(suits, g.pool))) and g.chance(0.6):
        return g.one_of(*earlier)
    wider = [g.size(7) if size == 1 and g.chance(0.3) else size for size in x.shape]
    g.fits(*wider)
    shape = repeated(g, wider)
    return g.fresh(*shape) if shape and g.chance(0.4) else g.normal(*shape)


def positive(g, x):
    return g.node("Add", g.node("Abs", x), g.one_of(0.05, 0.5, 2.0))


def binary(g, x):
    operands = [x, x if g.chance(0.05) else partner(g, x)]
    g.random.shuffle(operands)
    return g.node(g.one_of("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "Sum"), *operands)


def variadic(g, x):
    return g.node(g.one_of("Sum", "Max", "Min"), g.normal(*repeated(g, x.shape)), x, partner(g, x))


def divide(g, x):
    if g.chance(0.4):
        shape = repeated(g, x.shape)
        return g.node("Div", x, g.uniform(0.3, 4, *shape) * np.sign(g.normal(*shape)))
    other, divisor = partner(g, x), positive(g, x)
    return g.node("Div", other, g.node("Neg", divisor) if g.chance(0.3) else divisor)


def power(g, x):
    if g.chance(0.4):
        require(np.abs(x.values).max() < 12)
        return g.node("Pow", x, g.one_of(1.0, 2.0, 2.0, 3.0))
    if g.chance(0.3):
        return g.node("Pow", positive(g, x), g.one_of(0.5, -0.5, -1.0))
    if g.chance(0.3):
        return g.node("Sqrt", g.node("Abs", x))
    return g.node(g.one_of("Sqrt", "Reciprocal"), positive(g, x))


def exponential(g, x):
    require(x.values.max() < 6)
    return g.node("Exp", x)


def curve(g, x):
    return g.node(g.one_of("Relu", "Relu", "Relu", "Sigmoid", "Tanh", "Erf", "Neg", "Abs"), x)


def sloped(g, x):
    if g.chance(0.3):
        return g.node("PRelu", x, g.uniform(-0.5, 1.5, *repeated(g, x.shape)))
    if g.chance():
        return g.node("LeakyRelu", x, alpha=g.one_of(None, 0.1, 0.3, 1.5))
    return g.node("HardSigmoid", x, alpha=g.one_of(None, 1 / 6, 0.7), beta=g.one_of(None, 0.3))


def clip(g, x):
    low, high = g.one_of((0.0, 6.0), (-1.0, 1.0), (-0.3, 1.7), (None, 0.6), (-0.7, None))
    return g.node("Clip", x, low, high) if g.opset >= 11 else g.node("Clip", x, min=low, max=high)


def gated(g, x):
    if g.chance():
        return g.node("Mul", x, g.node("Sigmoid", x))
    if g.opset >= 14 and g.chance():
        return g.node("HardSwish", x)
    return g.node("Mul", g.node("HardSigmoid", x, alpha=1 / 6), x)


def gelu(g, x):
    if g.opset >= 20 and g.chance(0.7):
        return g.node("Gelu", x, approximate=g.one_of(None, "none", "tanh"))
    gate = g.node("Add", g.node("Erf", g.node("Div", x, math.sqrt(2))), 1.0)
    if g.chance():
        return g.node("Mul", g.node("Mul", x, gate), 0.5)
    return g.node("Mul", x, g.node("Mul", 0.5, gate))


def reduced(g, op, x, axes, keep=1):
    return g.listed(op, 13 if op == "ReduceSum" else 18, x, "axes", axes, keepdims=keep)


def reduce(g, x):
    op, axes = g.one_of("ReduceMean", "ReduceSum", "ReduceMax"), some_axes(g, x.rank)[:3]
    require(op != "ReduceSum" or np.abs(x.values).sum(tuple(axes)).max() < 4000)
    y = reduced(g, op, x, [g.axis(axis, x.rank) for axis in axes],
                int(len(axes) == x.rank or g.chance(0.6)))
    return g.node("Sub", x, y) if y.rank == x.rank and g.chance(0.4) else y


def softmax(g, x):
    axis = g.one_of(x.rank - 1, g.random.randrange(x.rank))
    return g.node("Softmax", x, axis=g.axis(axis, x.rank))


def batch_norm(g, x):
    require(x.rank >= 2)
    channels = x.shape[1]
    return g.node("BatchNormalization", x, g.normal(channels), g.normal(channels),
                  g.normal(channels), g.uniform(0.3, 3, channels), epsilon=g.one_of(None, 0.1))


def layer_norm(g, x):
    axis = g.one_of(x.rank - 1, x.rank - 1, g.random.randrange(x.rank))
    shape, epsilon = x.shape[axis:], g.one_of(1e-5, 1e-6, 1e-12, 0.1)
    axes = [g.axis(each, x.rank) for each in range(axis, x.rank)]
    # Where a row is all but constant, the result is that of rounding.
    require(x.values.std(tuple(axes)).min() > 0.03)
    gain, offset, centred = g.uniform(0.5, 1.5, *shape), g.normal(*shape), g.chance(0.65)
    if centred and g.opset >= 17 and g.chance(0.7):
        return g.node("LayerNormalization", x, gain, g.one_of(offset, None), axis=axes[0],
                      epsilon=epsilon)
    if not centred and g.opset >= 23:
        return g.node("RMSNormalization", x, gain, axis=axes[0], epsilon=epsilon)
    if centred:
        x = g.node("Sub", x, reduced(g, "ReduceMean", x, axes))
    variance = reduced(g, "ReduceMean", g.node("Pow", x, 2.0), axes)
    y = g.node("Mul", g.node("Div", x, g.node("Sqrt", g.node("Add", variance, epsilon))), gain)
    return g.node("Add", y, offset) if centred else y


def quantise(g, x):
    """The range may leave out the negative values, which is how a quantiser writes Relu."""
    require(g.opset >= 10 and x.values.max() > 0.1)
    low, high = g.one_of(0, min(0, x.values.min())), x.values.max() * g.one_of(1, 0.8)
    scale = float(high - low) / 255
    zero = round(-low / scale)
    zero = np.uint8(zero) if g.chance() else np.int8(zero - 128)
    return g.node("DequantizeLinear", g.node("QuantizeLinear", x, scale, zero), scale, zero)


RECIPES = {binary: 10, variadic: 1, divide: 2, power: 2, exponential: 1, curve: 6, sloped: 2,
           clip: 2, gated: 2, gelu: 2, reduce: 4, softmax: 2, batch_norm: 2, layer_norm: 4,
           quantise: 2}
