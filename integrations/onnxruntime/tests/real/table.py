# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs real models and ONNX's node tests through the provider, as a user would install it."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from anerig import checkout, steps, venvs
from anerig.paths import BUILD, CACHE, LOGS, RIG, TOP

HERE = Path(__file__).parent
NETWORKS = TOP / "tests/networks"
WHOLE = ("resnet50", "vit-base", "dinov2-small", "whisper-tiny")
OTHERS = ("minilm", "minilm-quantised", "detr", "gpt2", "wav2vec2")
ROWS = (*WHOLE, *OTHERS, "nodes")


def folder_of(name):
    if name in WHOLE:
        return steps.capture(RIG / "python", NETWORKS / "zoo.py", name).decode().strip()
    if name == "minilm-quantised":
        folder_of("minilm")
    python, folder = venvs.python("torch"), CACHE / "models" / name
    key = steps.digest(str(python), HERE / "export.py", NETWORKS / "exports/samples.py")
    return steps.cached(folder, key, f"exporting {name}", lambda step: step.run(
        python, HERE / "export.py", name, steps.fresh(folder),
        env={"PYTHONPATH": f"{RIG}:{NETWORKS / 'exports'}", "OMP_NUM_THREADS": steps.JOBS}))


def install(source, scratch):
    """A new environment's Python. The wheel is made of build/, and pip builds the git URL."""
    python = scratch / "env/bin/python"
    pip = (python, "-m", "pip")
    with steps.Step(f"installing from a {source}", LOGS / "provider-install.log") as step:
        step.run(sys.executable, "-m", "venv", scratch / "env")
        if source == "wheel":
            checkout.host("ane_wheel")
            step.run(*pip, "wheel", "--no-deps", "-w", scratch, TOP,
                     env={"ANE_BUILD_DIR": str(BUILD)})
        step.run(*pip, "install", "--no-compile", "-r", venvs.REQUIREMENTS / "onnx.txt",
                 next(scratch.glob("*.whl"), f"git+{TOP.as_uri()}"))
    return python


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    parser.add_argument("--source", choices=("wheel", "git", "build"), default="wheel",
                        help="'git' takes the last commit, and 'build' installs nothing")
    parser.add_argument("--chip", choices=("m1", "m2"), default="m1")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}")

    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, "ANE_SIM": arguments.chip, "PYTHONPATH": "",
                       "ANE_MODEL_CACHE": f"{scratch}/cache"}
        if arguments.source == "build":
            checkout.host("onnxruntime_ep_ane")
            python, environment["PYTHONPATH"] = venvs.python("onnx"), str(BUILD / "python")
        else:
            python = install(arguments.source, Path(scratch))
        failed = []
        for row in arguments.rows or ROWS:
            command = ([HERE / "nodes.py"] if row == "nodes" else
                       [HERE / "row.py", row, folder_of(row), *["--whole"] * (row in WHOLE)])
            if subprocess.call([python, *command], env=environment):
                failed.append(row)
    print(f"Failed: {', '.join(failed)}" if failed else "Every row holds")
    return bool(failed)


if __name__ == "__main__":
    steps.main(main)
