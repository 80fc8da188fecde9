# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Small Whisper models with seeded weights, and what they compute."""

import math
import wave

import numpy as np

from anerig import ggml


class Seeded:
    def __init__(self, seed, width=128, layers=2, positions=150, bins=80, vocabulary=100, text=16):
        self.heads, self.layers = width // 64, layers
        self.config = dict(zip(ggml.SIZES, (vocabulary, positions, width, self.heads, layers, text,
                                            width, self.heads, layers, bins)))
        self.tokens = [b" w%d" % token for token in range(min(vocabulary, 50257))]
        # whisper.cpp looks this one up.
        self.tokens[0] = b" "
        self.tensors = {}
        random = np.random.default_rng(seed)

        def add(name, *shape, spread=1.0, mean=0):
            values = mean + spread * random.standard_normal(shape, np.float32)
            self.tensors[name] = values.astype(np.float16).astype(np.float32)

        def layer(name, *shape, gain=1):
            add(f"{name}.weight", *shape, spread=gain / math.sqrt(math.prod(shape[1:])))
            if not name.endswith(".key"):
                add(f"{name}.bias", shape[0], spread=0.2)

        def norm(name):
            add(f"{name}.weight", width, spread=0.2, mean=1)
            add(f"{name}.bias", width, spread=0.2)

        layer("encoder.conv1", width, bins, 3, gain=2)
        layer("encoder.conv2", width, width, 3, gain=2)
        add("encoder.positional_embedding", positions, width, spread=0.5)
        add("decoder.positional_embedding", text, width, spread=0.5)
        add("decoder.token_embedding.weight", vocabulary, width, spread=0.2)
        norm("encoder.ln_post")
        norm("decoder.ln")
        for half, kinds in (("encoder", ["attn"]), ("decoder", ["attn", "cross_attn"])):
            for block in (f"{half}.blocks.{index}" for index in range(layers)):
                for kind in kinds:
                    norm(f"{block}.{kind}_ln")
                    # Flat attention would average a wrong position away.
                    layer(f"{block}.{kind}.query", width, width, gain=2)
                    for part in ("key", "value", "out"):
                        layer(f"{block}.{kind}.{part}", width, width)
                norm(f"{block}.mlp_ln")
                layer(f"{block}.mlp.0", 4 * width, width)
                layer(f"{block}.mlp.2", width, 4 * width)

    def write(self, path, half=True):
        ggml.write(path, self.config, self.tokens, self.tensors, half)
        return path

    def _linear(self, name, x):
        weights = self.tensors[f"{name}.weight"]
        return x @ weights.reshape(len(weights), -1).T + self.tensors.get(f"{name}.bias", 0)

    def _norm(self, name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * self.tensors[f"{name}.weight"] + self.tensors[f"{name}.bias"]

    def _attend(self, name, x, other=None, mask=0):
        x = self._norm(f"{name}_ln", x)
        other = x if other is None else other
        q, k, v = (self._linear(f"{name}.{part}", rows).reshape(-1, self.heads, 64)
                   for part, rows in (("query", x), ("key", other), ("value", other)))
        odds = np.exp(np.einsum("qhd,khd->hqk", q, k) / 8 + mask)
        mixed = np.einsum("hqk,khd->qhd", odds / odds.sum(-1, keepdims=True), v)
        return self._linear(f"{name}.out", mixed.reshape(x.shape))

    def _mlp(self, block, x):
        wide = self._linear(f"{block}.mlp.0", self._norm(f"{block}.mlp_ln", x))
        return self._linear(f"{block}.mlp.2", gelu(wide))

    def features(self, mel):
        x = mel.T.astype(np.float64)
        for stride in (1, 2):
            taps = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((1, 1), (0, 0))), 3, 0)
            x = gelu(self._linear(f"encoder.conv{stride}", taps.reshape(len(x), -1)[::stride]))
        x += self.tensors["encoder.positional_embedding"]
        for block in (f"encoder.blocks.{index}" for index in range(self.layers)):
            x += self._attend(f"{block}.attn", x)
            x += self._mlp(block, x)
        return self._norm("encoder.ln_post", x)

    def logits(self, features, tokens):
        """After each token, with no cache."""
        embeddings = self.tensors["decoder.token_embedding.weight"]
        x = embeddings[tokens] + self.tensors["decoder.positional_embedding"][:len(tokens)]
        causal = np.triu(np.full((len(tokens),) * 2, -np.inf), 1)
        for block in (f"decoder.blocks.{index}" for index in range(self.layers)):
            x = x + self._attend(f"{block}.attn", x, mask=causal)
            x += self._attend(f"{block}.cross_attn", x, features)
            x += self._mlp(block, x)
        return self._norm("decoder.ln", x) @ embeddings.T


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def error(values, expected):
    """The relative RMS error of the worst row."""
    values, expected = np.asarray(values), np.asarray(expected)
    assert values.shape == expected.shape and values.size
    return (np.linalg.norm(values - expected, axis=-1) / np.linalg.norm(expected, axis=-1)).max()


def noise(seed, seconds):
    return np.random.default_rng(seed).uniform(-0.5, 0.5, int(16000 * seconds)).astype(np.float32)


def write_wav(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((samples * 32768).astype("<i2").tobytes())
    return path
