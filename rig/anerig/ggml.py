# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Writes Whisper models in whisper.cpp's format.

    rig/python -m anerig.venvs hub -m anerig.ggml REPOSITORY FILE

converts one from Hugging Face, such as openai/whisper-tiny.
"""

import importlib
import json
import struct
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAGIC = 0x67676d6c
# The header's numbers, by their names in Hugging Face's config.json.
SIZES = ("vocab_size", "max_source_positions", "d_model", "encoder_attention_heads",
         "encoder_layers", "max_target_positions", "d_model", "decoder_attention_heads",
         "decoder_layers", "num_mel_bins")
# Applied in this order to the names of Hugging Face's tensors.
RENAMED = {
    "model.": "", ".layers.": ".blocks.", "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding", "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln", "final_layer_norm": "mlp_ln",
    "encoder.layer_norm": "encoder.ln_post", "decoder.layer_norm": "decoder.ln",
    "self_attn": "attn", "encoder_attn": "cross_attn", "q_proj": "query", "k_proj": "key",
    "v_proj": "value", "out_proj": "out", "fc1": "mlp.0", "fc2": "mlp.2",
}


def mel_filters(bins: int) -> NDArray[Any]:
    """Slaney's triangles of unit area, over the 201 frequencies of a 25 ms window at 16 kHz."""
    per_mel = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / per_mel, bins + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * per_mel))
    return np.array([np.interp(np.arange(201) * 40, edges[i:i + 3],
                               [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(bins)])


def write(path: Path, config: Mapping[str, int], tokens: Sequence[bytes],
          tensors: Mapping[str, NDArray[Any]], half: bool = True) -> None:
    """The tensors have whisper.cpp's names and PyTorch's shapes."""
    filters = mel_filters(config["num_mel_bins"])
    with open(path, "wb") as file:
        file.write(struct.pack("<14i", MAGIC, *(config[size] for size in SIZES), half,
                               *filters.shape))
        file.write(filters.astype("<f4").tobytes() + struct.pack("<i", len(tokens)))
        file.writelines(struct.pack("<i", len(token)) + token for token in tokens)
        for name, values in tensors.items():
            narrow = half and values.ndim > 1 and "positional" not in name
            shape = (*values.shape, 1) if ".conv" in name and values.ndim == 1 else values.shape
            file.write(struct.pack(f"<{3 + len(shape)}i", len(shape), len(name), narrow,
                                   *reversed(shape)) + name.encode())
            file.write(values.astype("<f2" if narrow else "<f4").tobytes())


def _tokens(vocabulary: Mapping[str, int]) -> list[bytes]:
    """GPT-2 spells each byte that is not a visible Latin-1 letter as a letter from U+0100 on."""
    visible = [*range(0x21, 0x7f), *range(0xa1, 0xad), *range(0xae, 0x100)]
    byte = {chr(value): value for value in visible}
    byte |= {chr(0x100 + i): value for i, value in enumerate(sorted({*range(256)} - {*visible}))}
    return [bytes(map(byte.__getitem__, word))
            for word in sorted(vocabulary, key=vocabulary.__getitem__)]


def _renamed(name: str) -> str:
    for old, new in RENAMED.items():
        name = name.replace(old, new)
    return name


def convert(repository: str, path: Path) -> None:
    download = importlib.import_module("huggingface_hub").hf_hub_download
    load = importlib.import_module("safetensors.numpy").load_file
    config, vocabulary = (json.loads(Path(download(repository, name)).read_bytes())
                          for name in ("config.json", "vocab.json"))
    tensors = load(download(repository, "model.safetensors"))
    # It is the token embedding again.
    tensors.pop("proj_out.weight", None)
    write(path, config, _tokens(vocabulary),
          {_renamed(name): values for name, values in tensors.items()})


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
