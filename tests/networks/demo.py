# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""demo.py FOLDER: writes a small network, an input and ONNX Runtime's answer, for make demo."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import small


def main():
    folder = Path(sys.argv[1])
    model, inputs = small.classifier()
    onnx.save(model, folder / "classifier.onnx")
    np.save(folder / "image.npy", *inputs.values())
    session = onnxruntime.InferenceSession(folder / "classifier.onnx")
    np.save(folder / "expected.npy", *session.run(None, inputs))


if __name__ == "__main__":
    main()
