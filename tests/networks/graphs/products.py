# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Recipes for convolutions, pools, resizing, matrix products and attention."""

import math

import numpy as np

from .arithmetic import repeated
from .builder import require
from .views import factors

MULTIPLY_ADDS = 100_000_000


def weights(g, shape, terms, axis=0):
    """Now and then as a quantiser stores them, with one scale or one for each of `axis`."""
    require(math.prod(shape) <= 500_000)
    values = g.normal(*shape, scale=terms**-0.5)
    if g.opset < 10 or g.chance(0.85):
        return values
    others = tuple(set(range(len(shape))) - {axis}) if g.opset >= 13 and g.chance() else None
    scale = np.abs(values).max(others, keepdims=True) / np.float32(127)
    stored = np.round(values / scale).astype(np.int8)
    scale = scale.reshape(-1 if others else ()) if others != () else scale
    return g.node("DequantizeLinear", stored, scale, np.zeros(scale.shape, np.int8),
                  axis=None if others is None else axis)


def window(g, x, pooling, dilates):
    """The attributes of a sliding window over the axes after the second."""
    require(x.rank in (3, 4))
    sizes = x.shape[2:]

    def each(*choices):
        if g.chance(0.7):
            return [g.one_of(*choices)] * len(sizes)
        return [g.one_of(*choices) for _ in sizes]

    if g.chance(0.08):
        patch = [min(size, side) for size, side in zip(sizes, each(2, 4, 8, 14, 16))]
        return {"kernel_shape": patch, "strides": patch}
    kernel = each(2, 2, 3, 3, 3, 4, 5, 7, 1) if pooling else each(1, 1, 1, 3, 3, 3, 2, 4, 5, 7, 11)
    strides = each(1, 1, 1, 1, 2, 2, 2, 3, 4)
    attributes = {"kernel_shape": kernel, "strides": strides}
    if g.chance(0.15) and all(stride <= side for stride, side in zip(strides, kernel)):
        return attributes | {"auto_pad": g.one_of("SAME_UPPER", "SAME_LOWER")}
    dilations = each(2, 2, 3, 6) if dilates and g.chance(0.2) else [1] * len(sizes)
    spans = [(side - 1) * dilation + 1 for side, dilation in zip(kernel, dilations)]
    most = [side - 1 for side in kernel] if pooling else [span + 1 for span in spans]
    pads = g.one_of([0] * 2 * len(sizes), [g.random.randint(0, limit) for limit in most * 2],
                    *[[min(span // 2, limit) for span, limit in zip(spans, most)] * 2] * 2)
    require(all(size + pads[axis] + pads[axis + len(sizes)] >= spans[axis]
                # A pool's window must not lie wholly in the padding.
                and (not pooling or size >= dilations[axis]) for axis, size in enumerate(sizes)))
    return attributes | {"pads": pads, "dilations": dilations if max(dilations) > 1 else None}


def convolve(g, x):
    attributes = window(g, x, pooling=False, dilates=True)
    channels, places = x.shape[1], x.values.size // x.shape[1]
    groups = g.one_of(1, 1, 1, channels, factors(g, channels, 2)[0])
    outputs = groups * (g.one_of(1, 1, 1, 2) if 1 < groups == channels
                        else g.size(g.limit // (places * groups)))
    shape = (outputs, channels // groups, *attributes["kernel_shape"])
    require(math.prod(shape) * places <= MULTIPLY_ADDS)
    return g.node("Conv", x, weights(g, shape, math.prod(shape[1:])),
                  g.normal(outputs) if g.chance(0.7) else None, group=groups, **attributes)


def pool(g, x):
    average = g.chance()
    attributes = window(g, x, pooling=True, dilates=g.opset >= (19 if average else 10))
    if g.opset >= 10 and "pads" in attributes and g.chance(0.25):
        attributes["ceil_mode"] = 1
    # Before opset 19, ONNX Runtime also counts what ceil_mode adds beyond the padding.
    if average and (g.opset >= 19 or "ceil_mode" not in attributes):
        attributes["count_include_pad"] = g.one_of(None, 0, 1)
    y = g.node("AveragePool" if average else "MaxPool", x, **attributes)
    # Only opset 22 says that a last window which starts in the padding is dropped.
    if "ceil_mode" in attributes and g.opset < 22:
        span = 1 + (np.array(attributes["kernel_shape"]) - 1) * (attributes["dilations"] or 1)
        padded = x.shape[2:] + np.reshape(attributes["pads"], (2, -1)).sum(0)
        require((np.ceil((padded - span) / attributes["strides"]) + 1 == y.shape[2:]).all())
    return y


def global_pool(g, x):
    require(x.rank in (3, 4))
    y = g.node(g.one_of("GlobalAveragePool", "GlobalMaxPool"), x)
    return g.node("Mul", x, y) if g.chance() else y


def resize(g, x):
    require(x.rank == 4)
    g.fits(4, *x.shape)
    mode, scales = g.one_of("nearest", "linear"), [1.0, 1.0, 2.0, 2.0]
    if g.opset < 11:
        return g.node("Upsample" if g.opset == 9 else "Resize", x, scales, mode=mode)
    centres = g.one_of(None, "half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
    attributes = {"mode": mode, "coordinate_transformation_mode": centres,
                  "nearest_mode": "floor" if centres == "asymmetric" else None}
    nothing = None if g.opset >= 13 else np.zeros(0, np.float32)
    if g.chance():
        return g.node("Resize", x, nothing, scales, **attributes)
    sizes = [*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]]
    return g.node("Resize", x, nothing, nothing, sizes, **attributes)


def gemm(g, x):
    require(x.rank == 2)
    turn_a, turn_b = int(g.chance(0.2)), int(g.chance())
    rows, terms = x.shape[::-1] if turn_a else x.shape
    columns = g.size(g.limit // rows)
    shape = (columns, terms) if turn_b else (terms, columns)
    other = weights(g, shape, terms, 1 - turn_b) if g.chance(0.85) else g.fresh(*shape)
    bias = g.normal(*g.one_of([columns], repeated(g, (rows, columns))))
    return g.node("Gemm", x, other, bias if g.opset < 11 or g.chance(0.8) else None,
                  transA=turn_a, transB=turn_b, alpha=g.one_of(None, None, 0.35),
                  beta=g.one_of(None, None, -2.0))


def linear(g, x):
    terms = x.shape[-1]
    columns = g.size(g.limit * terms // x.values.size)
    y = g.node("MatMul", x, weights(g, (terms, columns), terms, 1))
    return g.node("Add", y, g.normal(columns)) if g.chance() else y


def product(g, x):
    require(x.rank >= 2)
    *batch, rows, terms = x.shape
    if g.chance(0.25):
        g.fits(*batch, rows, rows)
        return g.node("MatMul", x, swap_last(g, x))
    size = g.size(g.limit // math.prod(batch) // max(rows, terms))
    before = g.chance(0.3)
    shape = [*repeated(g, batch), *((size, rows) if before else (terms, size))]
    if x.rank > 2 and g.chance(0.1):
        shape = [rows if before else terms]
    other = g.fresh(*shape) if g.chance(0.7) else g.normal(*shape)
    return g.node("MatMul", other, x) if before else g.node("MatMul", x, other)


def swap_last(g, x):
    return g.node("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


def attention(g, x):
    require(x.rank in (3, 4))
    q = x
    if x.rank == 3:
        q = g.node("Reshape", x, [*x.shape[:2], *sorted(factors(g, x.shape[2], 2))])
        q = g.node("Transpose", q, perm=[0, 2, 1, 3])
    batch, heads, queries, depth = q.shape
    keys = queries if g.chance(0.6) else g.size()
    require(batch * heads <= 24 and batch * heads * queries * keys <= 8 * g.limit)
    k = q if keys == queries and g.chance(0.2) else g.fresh(batch, heads, keys, depth)
    v = g.fresh(batch, heads, keys, g.one_of(depth, g.size(64)))
    hidden = g.one_of(-1e4, -np.inf, np.finfo(np.float32).min)
    causal = np.triu(np.full((queries, keys), hidden, np.float32), 1)
    padding = np.zeros((batch, 1, 1, keys), np.float32)
    for row in padding:
        row[..., g.random.randint(1, keys):] = -1e4
    mask = g.one_of(None, None, causal, padding)

    if g.opset >= 23 and g.chance(0.7):
        given = np.repeat(padding, queries, 2) if mask is padding else None
        y = g.node("Attention", q, k, v, given == 0 if mask is padding and g.chance() else given,
                   is_causal=int(mask is causal), scale=g.one_of(None, 0.5 / math.sqrt(depth)))
    else:
        if g.chance():
            scores = g.node("Div", g.node("MatMul", q, swap_last(g, k)), math.sqrt(depth))
        else:
            scores = g.node("MatMul", g.node("Mul", q, depth**-0.25),
                            g.node("Mul", swap_last(g, k), depth**-0.25))
        if mask is not None:
            scores = g.node("Add", scores,
                            g.input(mask) if mask is padding and g.chance() else mask)
        y = g.node("MatMul", g.node("Softmax", scores, axis=3), v)
    if x.rank == 3:
        y = g.node("Reshape", g.node("Transpose", y, perm=[0, 2, 1, 3]), [batch, queries, -1])
    return y


RECIPES = {convolve: 22, pool: 9, global_pool: 2, resize: 5, gemm: 8, linear: 5, product: 4,
           attention: 6}
