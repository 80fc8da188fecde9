# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Programs with inputs and expected outputs, run by `anectl run` and checked on the host.

A workload is a folder with a vector.json; Documentation/testing.rst describes it.
"""

import json
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Tensor:
    file: Path
    shape: tuple[int, ...]

    def load(self) -> NDArray[np.float16]:
        """A file smaller than its tensor repeats along each axis."""
        stored: NDArray[np.float16] = np.load(self.file)
        for axis, size in enumerate(self.shape):
            stored = np.take(stored, np.arange(size), axis=axis, mode="wrap")
        return stored


def difference(got: NDArray[np.float16], expected: NDArray[np.float16], absolute: float,
               relative: float, same_bits: bool = False) -> str | None:
    """How an output is wrong, if it is. An infinity must be equal, and NaN always fails."""
    if got.dtype != np.float16 or got.shape != expected.shape:
        return f"{got.dtype} {got.shape} in place of float16 {expected.shape}"
    right = got.view(np.uint16) == expected.view(np.uint16)
    if not same_bits:
        wide = expected.astype(np.float64)
        with np.errstate(invalid="ignore"):
            near = np.abs(got.astype(np.float64) - wide) <= absolute + relative * np.abs(wide)
        right = (got == expected) | (near & np.isfinite(wide))
    wrong = np.argwhere(~right | np.isnan(got))
    if not len(wrong):
        return None
    first = tuple(map(int, wrong[0]))
    return (f"{len(wrong)} of {got.size} values are wrong; "
            f"at {first} is {float(got[first])!r}, not {float(expected[first])!r}")


class Workload:
    def __init__(self, folder: Path, top: Path) -> None:
        vector = json.loads((folder / "vector.json").read_text())
        self.name = str(folder.relative_to(top))
        self.operation = str(vector["operation"])
        self.generation = str(vector.get("target", "h13"))
        self.program: Path = folder / vector["program"]
        self.inputs, self.outputs = (
            [Tensor(folder / entry["file"], tuple(entry["shape"])) for entry in vector[role]]
            for role in ("inputs", "outputs"))
        self._tolerance = float(vector["atol"]), float(vector["rtol"])
        self._same_bits = self.generation == "h14" and vector.get("expected_from") == "silicon"

    def stage(self, folder: Path) -> list[str]:
        """Fill a folder with the program and its inputs. Returns anectl's arguments there."""
        folder.mkdir()
        shutil.copy(self.program, folder)
        arguments = [self.program.name]
        for index, tensor in enumerate(self.inputs):
            values = tensor.load()
            np.save(folder / f"in{index}.npy", values)
            arguments += ["-i", f"in{index}.npy"]
            if np.isnan(values).any() and "--raw" not in arguments:
                arguments.append("--raw")
        for index in range(len(self.outputs)):
            arguments += ["-o", f"got{index}.npy"]
        return arguments

    def check(self, folder: Path) -> str | None:
        """Why the run in a staged folder failed, if it did."""
        if (folder / "failed").exists():
            return "anectl failed: " + " ".join((folder / "messages").read_text().split())
        for index, tensor in enumerate(self.outputs):
            try:
                got = np.load(folder / f"got{index}.npy")
            except (OSError, ValueError) as error:
                return f"output {index} cannot be read: {error}"
            if problem := difference(got, tensor.load(), *self._tolerance, self._same_bits):
                return f"output {index}: {problem}"
        return None


def find(top: Path) -> list[Workload]:
    return [Workload(vector.parent, top) for vector in sorted(top.rglob("vector.json"))]


def stage(workloads: Sequence[Workload], folder: Path, anectl: Sequence[str]) -> list[Path]:
    """Write `folder`/run.sh, which runs them all. Returns the folder of each."""
    lines = ['cd "${0%/*}" || exit']
    for index, workload in enumerate(workloads):
        command = shlex.join([*anectl, *workload.stage(folder / str(index))])
        lines.append(f"cd {index}; {command} >messages 2>&1 || : >failed; cd ..")
    (folder / "run.sh").write_text("\n".join(lines) + "\n")
    return [folder / str(index) for index in range(len(workloads))]
