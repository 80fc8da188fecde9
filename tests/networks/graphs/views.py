# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Recipes that move values and compute nothing. Each takes a builder and a tensor."""

import math

from onnx import TensorProto

from .builder import require

LAST = 2**63 - 1


def some_axes(g, rank):
    return g.random.sample(range(rank), g.random.randint(1, rank))


def factors(g, number, count):
    """A random shape of `count` axes and `number` elements."""
    shape, prime = [1] * count, 2
    while number > 1:
        if number % prime:
            prime += 1
        else:
            shape[g.random.randrange(count)] *= prime
            number //= prime
    return shape


def reshape(g, x):
    first = g.random.randrange(x.rank)
    end = g.random.randint(first + 1, x.rank)
    count = g.random.randint(1, min(3, 5 - x.rank + end - first))
    shape = [*x.shape[:first], *factors(g, math.prod(x.shape[first:end]), count), *x.shape[end:]]
    if first and g.chance(0.3):
        shape[0] = 0
    if g.chance():
        shape[g.random.randrange(len(shape))] = -1
    return g.node("Reshape", x, shape)


def computed_reshape(g, x):
    """As an exporter writes x.view(x.size(0), -1, x.size(-1))."""
    require(x.rank >= 2)
    shape = g.node("Shape", x)
    first, last = (g.listed("Unsqueeze", 13, g.node("Gather", shape, axis, axis=0), "axes", [0])
                   for axis in (0, x.rank - 1))
    return g.node("Reshape", x, g.node("Concat", first, [-1], last, axis=0))


def flatten(g, x):
    return g.node("Flatten", x, axis=g.axis(g.random.randrange(x.rank), x.rank))


def squeeze(g, x):
    ones = [axis for axis, size in enumerate(x.shape) if size == 1][:x.rank - 1]
    require(ones)
    if len(ones) == x.shape.count(1) and g.chance(0.3):
        return g.node("Squeeze", x)
    return g.listed("Squeeze", 13, x, "axes", [g.axis(g.one_of(*ones), x.rank)])


def unsqueeze(g, x):
    require(x.rank < 5)
    return g.listed("Unsqueeze", 13, x, "axes", [g.axis(g.random.randint(0, x.rank), x.rank + 1)])


def transpose(g, x):
    require(x.rank >= 2)
    return g.node("Transpose", x,
                  perm=g.random.sample(range(x.rank), x.rank) if g.chance(0.9) else None)


def shuffle_channels(g, x):
    require(2 <= x.rank <= 4)
    grouped = g.node("Reshape", x, [x.shape[0], *factors(g, x.shape[1], 2), *x.shape[2:]])
    turned = g.node("Transpose", grouped, perm=[0, 2, 1, *range(3, x.rank + 1)])
    return g.node("Reshape", turned, list(x.shape))


def cut(g, x):
    axes, starts, ends, steps = some_axes(g, x.rank)[:2], [], [], []
    for size in (x.shape[axis] for axis in axes):
        start = g.random.randrange((size + 1) // 2)
        end = g.random.randint(max(start + 1, size // 2), size)
        step = g.one_of(1, 1, 1, 1, 2, 2, 3, -1, -2) if g.opset >= 10 else 1
        if step < 0:
            start, end = end - 1, start - 1 - size
        elif end == size and g.chance():
            end = LAST
        starts.append(start - size if g.chance(0.3) else start)
        ends.append(end)
        steps.append(step)
    if g.opset < 10:
        return g.node("Slice", x, starts=starts, ends=ends, axes=axes)
    return g.node("Slice", x, starts, ends, [g.axis(axis, x.rank) for axis in axes],
                  None if set(steps) == {1} and g.chance() else steps)


def split(g, x):
    axis = g.random.randrange(x.rank)
    size, count = x.shape[axis], g.one_of(2, 2, 3)
    require(size >= count)
    edges = [0, *sorted(g.random.sample(range(1, size), count - 1)), size]
    sizes = [after - before for before, after in zip(edges, edges[1:])]
    axis = g.axis(axis, x.rank)
    if size % count == 0 and g.chance():
        *others, last = g.several("Split", count, x, axis=axis,
                                  num_outputs=count if g.opset >= 18 else None)
    elif g.opset >= 13:
        *others, last = g.several("Split", count, x, sizes, axis=axis)
    else:
        *others, last = g.several("Split", count, x, axis=axis, split=sizes)
    g.pool += [part for part in others if g.chance(0.8)]
    return last


def concat(g, x):
    axis = g.random.randrange(x.rank)

    def around(shape):
        return shape[:axis], shape[axis + 1:], len(shape)

    parts = [x]
    for _ in range(g.one_of(1, 1, 2, 3)):
        shape = (*x.shape[:axis], g.size(2 * x.shape[axis]), *x.shape[axis + 1:])
        if g.chance(0.6):
            parts.append(g.one_of(*(t for t in g.pool if around(t.shape) == around(x.shape))))
        else:
            parts.append(g.fresh(*shape) if g.chance() else g.normal(*shape))
    g.random.shuffle(parts)
    return g.node("Concat", *parts, axis=g.axis(axis, x.rank))


def pad(g, x):
    mode = g.one_of("constant", "constant", "constant", "edge", "reflect")
    pads = [0] * (2 * x.rank)
    for axis in some_axes(g, x.rank)[:2]:
        for side in (axis, axis + x.rank):
            pads[side] = g.random.randint(0, min(3, x.shape[axis] - 1) if mode == "reflect" else 3)
        if mode == "constant" and x.shape[axis] > 2 and g.chance(0.1):
            pads[axis] = -1
    value = g.one_of(None, 0.0, -1.5) if mode == "constant" else None
    if g.opset >= 11:
        return g.node("Pad", x, pads, value, mode=mode)
    return g.node("Pad", x, pads=pads, value=value, mode=mode)


def gather(g, x):
    axis = g.random.randrange(x.rank)
    size = x.shape[axis]

    def index():
        return g.random.randrange(-size if g.opset >= 11 else 0, size)

    choices = [[index() for _ in range(g.size(12))]]
    choices += [index()] if x.rank > 1 else []
    choices += [[[index() for _ in range(3)] for _ in range(2)]] if x.rank < 5 else []
    return g.node("Gather", x, g.one_of(*choices), axis=g.axis(axis, x.rank))


def nothing(g, x):
    if g.chance(0.3):
        return g.node("Cast", g.node("Cast", x, to=TensorProto.FLOAT16), to=TensorProto.FLOAT)
    return g.node(g.one_of("Identity", "Dropout"), x)


# How often each is tried.
RECIPES = {reshape: 4, computed_reshape: 1, flatten: 1, squeeze: 2, unsqueeze: 1, transpose: 5,
           shuffle_channels: 1, cut: 4, split: 2, concat: 4, pad: 2, gather: 2, nothing: 1}
