# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The real networks. As a program, exports those that are named, and prints their folders."""

import sys
from dataclasses import dataclass
from pathlib import Path

from anerig import steps, venvs
from anerig.paths import CACHE

EXPORTS = Path(__file__).with_name("exports")


@dataclass(frozen=True)
class Network:
    name: str
    # The file of exports/ that builds it, and what that file is to build.
    family: str
    source: str
    # "dynamo" or "legacy".
    exporter: str
    opset: int
    # The batch is left open, as in most published files.
    dynamic: bool = False

    def folder(self):
        """Holds model.onnx, input.npy and ONNX Runtime's answer, expected.npy."""
        folder = CACHE / "models" / self.name
        arguments = [self.family, self.source, self.exporter, str(self.opset),
                     *(["--dynamic"] if self.dynamic else [])]
        python = venvs.python("torch")
        key = steps.digest(str(python), *arguments,
                           *(EXPORTS / f"{name}.py" for name in ("export", "samples", self.family)))
        return steps.cached(folder, key, f"exporting {self.name}", lambda step: step.run(
            python, EXPORTS / "export.py", steps.fresh(folder), *arguments,
            env={"OMP_NUM_THREADS": steps.JOBS}))


NETWORKS = {network.name: network for network in [
    Network("resnet18", "pretrained", "timm/resnet18.a1_in1k", "dynamo", 20),
    Network("resnet18-legacy", "pretrained", "timm/resnet18.a1_in1k", "legacy", 11, dynamic=True),
    Network("resnet50", "pretrained", "timm/resnet50.a1_in1k", "legacy", 17),
    Network("mobilenet-v1", "seeded", "mobilenetv1_100", "legacy", 9),
    Network("mobilenet-v2", "seeded", "mobilenetv2_100", "legacy", 13),
    Network("mobilenet-v3", "seeded", "mobilenetv3_large_100", "dynamo", 18),
    Network("yolov8n", "seeded", "yolov8n", "legacy", 12),
    Network("dinov2-small", "pretrained", "facebook/dinov2-small", "dynamo", 18),
    Network("vit-base", "pretrained", "google/vit-base-patch16-224", "legacy", 14, dynamic=True),
    Network("whisper-tiny", "pretrained", "openai/whisper-tiny", "dynamo", 20),
    Network("whisper-tiny-legacy", "pretrained", "openai/whisper-tiny", "legacy", 17),
    Network("whisper-base", "pretrained", "openai/whisper-base", "dynamo", 23),
]}


def main():
    if unknown := [name for name in sys.argv[1:] if name not in NETWORKS]:
        raise steps.RigError(f"there is no network {unknown[0]!r}; there are {', '.join(NETWORKS)}")
    for name in sys.argv[1:] or NETWORKS:
        print(NETWORKS[name].folder(), flush=True)
    return 0


if __name__ == "__main__":
    steps.main(main)
