# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Small networks with seeded weights, in the shapes of real ones. Each gives a model and inputs."""

import numpy as np
from onnx import TensorProto

from graphs.builder import Builder


def conv(g, x, outputs, side, stride=1, groups=1):
    shape = (outputs, x.shape[1] // groups, side, side)
    return g.node("Conv", x, g.normal(*shape, scale=np.prod(shape[1:])**-0.5),
                  g.normal(outputs, scale=0.2), strides=[stride] * 2, pads=[side // 2] * 4,
                  group=groups)


def linear(g, x, outputs):
    y = g.node("MatMul", x, g.normal(x.shape[-1], outputs, scale=x.shape[-1]**-0.5))
    return g.node("Add", y, g.normal(outputs, scale=0.2))


def residual_block(g, x):
    y = conv(g, g.node("Relu", conv(g, x, x.shape[1], 3)), x.shape[1], 1)
    return g.node("Relu", g.node("Add", x, y))


def transformer_block(g, x, heads=2):
    batch, tokens, width = x.shape

    def norm(y):
        return g.node("LayerNormalization", y, g.uniform(0.5, 1.5, width),
                      g.normal(width, scale=0.2))

    def split(y, order):
        y = g.node("Reshape", linear(g, y, width), [batch, tokens, heads, -1])
        return g.node("Transpose", y, perm=order)

    y = norm(x)
    scores = g.node("MatMul", split(y, [0, 2, 1, 3]), split(y, [0, 2, 3, 1]))
    shares = g.node("Softmax", g.node("Mul", scores, (width // heads)**-0.5))
    y = g.node("Transpose", g.node("MatMul", shares, split(y, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = g.node("Add", x, linear(g, g.node("Reshape", y, list(x.shape)), width))
    return g.node("Add", x, linear(g, g.node("Gelu", linear(g, norm(x), 2 * width)), width))


def classifier(blocks=1):
    g = Builder(1, 17)
    x = g.node("Relu", conv(g, g.fresh(1, 3, 64, 64), 16, 7, 2))
    x = g.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for _ in range(blocks):
        x = residual_block(g, x)
    x = g.node("Clip", conv(g, x, 16, 3, 2, groups=16), 0.0, 6.0)
    x = g.node("GlobalAveragePool", g.node("Relu", conv(g, x, 40, 1)))
    return g.model([g.node("Gemm", g.node("Flatten", x), g.normal(10, 40, scale=0.3), transB=1)])


def segmenter():
    g = Builder(2, 19)
    pixels = g.input(g.uniform(0, 256, 2, 30, 46, 3, dtype=np.uint8))
    x = g.node("Div", g.node("Cast", pixels, to=TensorProto.FLOAT), 255.0)
    fine = g.node("HardSwish", conv(g, g.node("Transpose", x, perm=[0, 3, 1, 2]), 12, 3))
    coarse = g.node("Relu", conv(g, fine, 24, 3, 2))
    coarse = g.node("Resize", coarse, None, [1.0, 1.0, 2.0, 2.0], mode="linear")
    return g.model([g.node("Sigmoid", conv(g, g.node("Concat", fine, coarse, axis=1), 5, 1))])


def encoder(blocks=2):
    g = Builder(3, 20)
    x = g.fresh(1, 50, 64)
    for _ in range(blocks):
        x = transformer_block(g, x)
    return g.model([x])


NETWORKS = {"classifier": classifier, "segmenter": segmenter, "encoder": encoder}
