# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""export.py NAME FOLDER: writes model.onnx, and the inputs of each call as call-N.npz."""

import itertools
import re
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import samples
import torch
import transformers
from anerig.paths import TOP

MINILM = "Xenova/all-MiniLM-L6-v2"


def sentences():
    """A hundred, from the text of the GNU GPL."""
    text = " ".join(next(TOP.glob("LICENSES/GPL*")).read_text().split())
    found = [part for part in re.split(r"(?<=[.;:]) |, (?=and |but |or )", text)
             if 3 <= len(part.split()) <= 40]
    assert len(found) >= 100
    return found[:100]


def minilm(folder, file):
    (folder / "model.onnx").write_bytes(
        Path(huggingface_hub.hf_hub_download(MINILM, f"onnx/{file}")).read_bytes())
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    rest = iter(sentences())
    for size in itertools.cycle((1, 2, 3, 5, 8, 13)):
        if not (batch := list(itertools.islice(rest, size))):
            return
        yield tokenizer(batch, padding=True, return_token_type_ids=True, return_tensors="np")


class Outputs(torch.nn.Module):
    def __init__(self, network, inputs, outputs, **constants):
        super().__init__()
        self.network, self.inputs, self.outputs = network, inputs, outputs
        self.constants = constants

    def forward(self, *values):
        result = self.network(**dict(zip(self.inputs, values)), **self.constants)
        return tuple(result[name] for name in self.outputs)


def export(folder, network, inputs, outputs, axes=None, **constants):
    torch.onnx.export(Outputs(network, list(inputs), outputs, **constants).eval(),
                      tuple(inputs.values()), folder / "model.onnx", input_names=list(inputs),
                      output_names=outputs, dynamo=True, opset_version=18,
                      dynamic_shapes=axes and ((axes,) * len(inputs),))
    return [{name: value.numpy() for name, value in inputs.items()}]


def detr(folder, source="facebook/detr-resnet-50"):
    picture = transformers.AutoImageProcessor.from_pretrained(source)(
        samples.photograph(), size={"shortest_edge": 224, "longest_edge": 352}, return_tensors="pt")
    return export(folder, transformers.DetrForObjectDetection.from_pretrained(source),
                  {"pixel_values": picture.pixel_values}, ["logits", "pred_boxes"])


def gpt2(folder, source="openai-community/gpt2"):
    tokens = transformers.AutoTokenizer.from_pretrained(source)(
        "The licenses for most software are designed to take away your freedom to share and",
        return_tensors="pt")
    return export(folder, transformers.GPT2LMHeadModel.from_pretrained(source), dict(tokens),
                  ["logits"], {1: "length"}, use_cache=False)


def wav2vec2(folder, source="facebook/wav2vec2-base-960h"):
    sound = transformers.AutoFeatureExtractor.from_pretrained(source)(
        samples.speech()[:2 * samples.SAMPLE_RATE], sampling_rate=samples.SAMPLE_RATE,
        return_tensors="pt")
    network = transformers.Wav2Vec2ForCTC.from_pretrained(source)
    return export(folder, network, {"input_values": sound.input_values}, ["logits"])


def main():
    name, folder = sys.argv[1], Path(sys.argv[2])
    torch.set_grad_enabled(False)
    make = {"minilm": lambda folder: minilm(folder, "model.onnx"),
            "minilm-quantised": lambda folder: minilm(folder, "model_quantized.onnx"),
            "detr": detr, "gpt2": gpt2, "wav2vec2": wav2vec2}[name]
    for number, call in enumerate(make(folder)):
        np.savez(folder / f"call-{number:02}.npz", **call)


if __name__ == "__main__":
    main()
