# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The time and memory that compiling takes, beside ONNX Runtime."""

import subprocess

from anerig import apt, checkout, steps, venvs
from anerig.paths import TOP


def main() -> int:
    apt.install_host("models")
    checkout.host("anectl")
    return subprocess.call([venvs.python("onnx"), TOP / "tests/networks/costs.py"])


if __name__ == "__main__":
    steps.main(main)
