# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Exports one network as its users would, with an input and ONNX Runtime's answer in float32."""

import argparse
import importlib
from pathlib import Path

import numpy as np
import onnxruntime
import torch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("family")
    parser.add_argument("source")
    parser.add_argument("exporter", choices=("dynamo", "legacy"))
    parser.add_argument("opset", type=int)
    parser.add_argument("--dynamic", action="store_true")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    network, sample = importlib.import_module(arguments.family).build(arguments.source)
    network.eval()
    file = arguments.folder / "model.onnx"
    torch.onnx.export(
        network, (sample,), file, input_names=["input"], output_names=["output"],
        dynamo=arguments.exporter == "dynamo", opset_version=arguments.opset,
        dynamic_axes={"input": {0: "batch"}, "output": {0: "batch"}} if arguments.dynamic else None)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    expected, = onnxruntime.InferenceSession(file, options).run(None, {"input": sample.numpy()})
    original = network(sample).numpy()
    if not np.linalg.norm(expected - original) < 1e-3 * np.linalg.norm(original):
        raise SystemExit("the export does not compute what PyTorch does")
    np.save(arguments.folder / "input.npy", sample.numpy())
    np.save(arguments.folder / "expected.npy", expected)


if __name__ == "__main__":
    main()
