#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Compiles an ImageNet classifier, such as a ResNet, and names what is in a picture.

    python3 classify.py MODEL.onnx PICTURE [LABELS.txt]

LABELS.txt has a line for each class. If the model has a dynamic axis, fix it with
'anectl compile --shape' and give the .anem file. This needs Pillow. Set ANE_SIM=1 on a machine with
no engine.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps  # type: ignore[import]

import ane

SIDE = 224
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def main(model: str, picture: str, labels: str | None = None) -> None:
    names = Path(labels).read_text("utf-8-sig").splitlines() if labels else []
    upright = ImageOps.exif_transpose(Image.open(picture)).convert("RGB")
    pixels = (np.asarray(ImageOps.fit(upright, (SIDE, SIDE))) / 255 - MEAN) / DEVIATION

    compiled = ane.Model.read(model) if model.endswith(".anem") else ane.compile(model)
    with ane.Device.open().load(compiled) as network:
        logits = network(pixels.transpose(2, 0, 1)[None])[0].ravel()

    odds = np.exp(logits - logits.max())
    for best in np.argsort(-odds)[:5]:
        name = names[best] if best < len(names) else f"class {best}"
        print(f"{odds[best] / odds.sum():6.1%}  {name}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (OSError, ValueError) as error:
        sys.exit(str(error))
