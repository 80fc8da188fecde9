# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The time and memory that compiling takes. As a program, prints the figures of make bench."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx

import engine
import small
import zoo
from anerig import steps
from anerig.paths import ANECTL

TRIES = 3
SESSION = """
import sys, time, onnxruntime
start = time.perf_counter()
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
print(time.perf_counter() - start)
"""


def file_size(source):
    """With its external data."""
    return sum(file.stat().st_size for file in source.parent.glob(source.name + "*"))


def compiling(source, target, family, shapes=None):
    """The seconds and the peak bytes of `anectl compile`, from its start until the file is written.

    A child's peak starts at its parent's size, so a small process stands between.
    """
    target.unlink(missing_ok=True)
    start = time.perf_counter()
    run = subprocess.run(["time", "--quiet", "-f", "%M", ANECTL, "compile", source, "-o", target,
                          "--target", family, *engine.shape_options(shapes or {})],
                         capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    message, _, kibibytes = run.stderr.strip().rpartition("\n")
    if run.returncode:
        raise engine.Failure("refused", message or f"anectl ended with status {run.returncode}")
    return seconds, int(kibibytes) * 1024


def session(source):
    """The seconds that a new process of ONNX Runtime takes to create a session, after importing."""
    return float(steps.capture(sys.executable, "-c", SESSION, source))


def side_by_side(source, target, family, shapes=None):
    """The least of several tries, taken in turns."""
    ours, peaks, theirs = zip(*((*compiling(source, target, family, shapes), session(source))
                                for _ in range(TRIES)))
    return {"compile_seconds": min(ours), "session_seconds": min(theirs), "peak_bytes": max(peaks),
            "file_bytes": file_size(source)}


def growth(network, blocks, folder):
    """For each family, the time for ten times the blocks against that for `blocks`."""
    files = [folder / "short.onnx", folder / "long.onnx"]
    for file, count in zip(files, (blocks, 10 * blocks)):
        onnx.save(network(count)[0], file)
    for family in engine.FAMILIES:
        short, long = map(min, zip(*([compiling(file, folder / "model.anem", family)[0]
                                      for file in files] for _ in range(TRIES))))
        yield family, long / short


def figures(folder):
    for name in ("resnet50", "whisper-base"):
        source = zoo.NETWORKS[name].folder() / "model.onnx"
        steps.say(f"compiling {name}")
        for family in engine.FAMILIES:
            cost = side_by_side(source, folder / "model.anem", family)
            yield f"time.{name}.{family}", cost["compile_seconds"] / cost["session_seconds"]
            yield f"memory.{name}.{family}", cost["peak_bytes"] / cost["file_bytes"]
            yield from ((f"{key}.{name}.{family}", value) for key, value in cost.items())
    for name, blocks in (("classifier", 100), ("encoder", 20)):
        steps.say(f"compiling {blocks} and {10 * blocks} blocks of the {name}")
        for family, ratio in growth(small.NETWORKS[name], blocks, folder):
            yield f"growth.{name}.{family}", ratio


def main():
    with tempfile.TemporaryDirectory() as folder:
        try:
            for key, value in figures(Path(folder)):
                print(f"compiling.{key} {value}")
        except engine.Failure as failure:
            raise steps.RigError(failure.message) from None
    return 0


if __name__ == "__main__":
    steps.main(main)
