# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Whisper's two halves as graphs.

Tensors have a row for each position. Only the keys of what was heard have a column for each, as a
product wants them, so that they are transposed once and not for every token.
"""

from __future__ import annotations

import numpy as np

from ._ggml import GgmlFile, Half
from ._graph import Graph, Operand


def ports(kind: str, layers: int) -> list[str]:
    """The names of each layer's keys and values: "heard", "past" or "next"."""
    return [f"{kind}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


class _Builder:
    def __init__(self, file: GgmlFile, half: Half, name: str) -> None:
        self.file = file
        self.half = half
        self.graph = Graph(name)
        self.node = self.graph.node

    def reshape(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, np.array(shape, np.int64))

    def weights(self, name: str) -> list[Operand]:
        """Keys have no bias."""
        bias = [] if name.endswith(".key") else [self.file[f"{name}.bias"].ravel()]
        return [self.file[f"{name}.weight"], *bias]

    def linear(self, name: str, x: str) -> str:
        return self.node("Gemm", x, *self.weights(name), name=name, transB=1)

    def turn(self, x: str) -> str:
        return self.node("Transpose", x, perm=[1, 0])

    def normalise(self, name: str, x: str) -> str:
        return self.node("LayerNormalization", x, *self.weights(name), name=name)

    def attend(self, name: str, x: str, keys: str, values: str, mask: str | None = None) -> str:
        depth = self.half.width // self.half.heads

        def heads(rows: str, *order: int) -> str:
            return self.node("Transpose", self.reshape(rows, -1, self.half.heads, depth),
                             perm=list(order))

        queries = heads(self.linear(f"{name}.query", x), 1, 0, 2)
        scores = self.node("MatMul", queries, heads(keys, 1, 2, 0))
        scores = self.node("Mul", scores, np.array(depth ** -0.5, np.float32))
        if mask is not None:
            scores = self.node("Add", scores, mask)
        mixed = self.node("MatMul", self.node("Softmax", scores), heads(values, 1, 0, 2))
        mixed = self.reshape(self.node("Transpose", mixed, perm=[1, 0, 2]), -1, self.half.width)
        return self.linear(f"{name}.out", mixed)

    def add_mlp(self, block: str, x: str) -> str:
        wide = self.linear(f"{block}.mlp.0", self.normalise(f"{block}.mlp_ln", x))
        return self.node("Add", x, self.linear(f"{block}.mlp.2", self.node("Gelu", wide)))


def encoder(file: GgmlFile) -> Graph:
    """From "mel" to the keys and values that the decoder attends to."""
    build = _Builder(file, file.encoder, "Whisper's encoder")
    node = build.node
    x = build.graph.input("mel", (1, file.bins, 2 * file.encoder.positions))
    for stride in (1, 2):
        x = node("Gelu", node("Conv", x, *build.weights(f"encoder.conv{stride}"), pads=[1, 1],
                              strides=[stride]))
    x = build.turn(build.reshape(x, file.encoder.width, -1))
    x = node("Add", x, file["encoder.positional_embedding"])

    for block in (f"encoder.blocks.{layer}" for layer in range(file.encoder.layers)):
        y = build.normalise(f"{block}.attn_ln", x)
        keys, values = (build.linear(f"{block}.attn.{part}", y) for part in ("key", "value"))
        x = build.add_mlp(block, node("Add", x, build.attend(f"{block}.attn", y, keys, values)))

    x = build.normalise("encoder.ln_post", x)
    for layer in range(file.decoder.layers):
        name = f"decoder.blocks.{layer}.cross_attn"
        build.graph.output(build.turn(build.linear(f"{name}.key", x)), f"heard.{layer}.key")
        build.graph.output(build.linear(f"{name}.value", x), f"heard.{layer}.value")
    return build.graph


def decoder(file: GgmlFile) -> Graph:
    """One step, from a token's "embedding" to the next token's "logits".

    Attention does not care for the order of its keys, so the cache needs no index: each step
    drops its first row and appends one. "mask" hides the rows that no token has reached yet.
    """
    build = _Builder(file, file.decoder, "Whisper's decoder")
    graph, node = build.graph, build.node
    positions, width = file.decoder.positions, file.decoder.width
    x = graph.input("embedding", (1, width))
    mask = graph.input("mask", (1, positions))

    def remember(layer: int, part: str, token: str) -> str:
        past = graph.input(f"past.{layer}.{part}", (positions, width))
        kept = node("Slice", past, np.array([1], np.int64), np.array([positions], np.int64))
        rows = node("Concat", kept, build.linear(f"decoder.blocks.{layer}.attn.{part}", token),
                    axis=0)
        graph.output(rows, f"next.{layer}.{part}")
        return rows

    for layer in range(file.decoder.layers):
        block = f"decoder.blocks.{layer}"
        y = build.normalise(f"{block}.attn_ln", x)
        x = node("Add", x, build.attend(f"{block}.attn", y, remember(layer, "key", y),
                                        remember(layer, "value", y), mask))
        heard = (build.turn(graph.input(f"heard.{layer}.key", (width, file.encoder.positions))),
                 graph.input(f"heard.{layer}.value", (file.encoder.positions, width)))
        y = build.normalise(f"{block}.cross_attn_ln", x)
        x = build.add_mlp(block, node("Add", x, build.attend(f"{block}.cross_attn", y, *heard)))

    graph.output(node("Gemm", build.normalise("decoder.ln", x),
                      file["decoder.token_embedding.weight"], transB=1), "logits")
    return graph
