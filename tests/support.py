# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What the tests share. They run on whichever device ane.Device.open() gives."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ane

FILES = Path(os.environ["ANE_TEST_FILES"])
PREFIX = Path(os.environ["ANE_TEST_PREFIX"])
ANECTL = PREFIX / "bin/anectl"

INFO = ane.Device.open().info
M1 = INFO.generation == ane.Generation.M1
FAMILY, OTHER_FAMILY = ("h13", "h14") if M1 else ("h14", "h13")


def program(name: str, family: str = FAMILY) -> Path:
    """A file of make_programs.cpp."""
    return FILES / family / (name if "." in name else f"{name}.hwx")


def values(shape: tuple[int, ...], seed: int) -> NDArray[np.float16]:
    """Small integers, whose sums and products are exact."""
    return np.random.default_rng(seed).integers(-20, 20, shape).astype(np.float16)


SHAPE = ane.Program.read(program("add")).inputs[0].shape
SHAPE_TEXT = "x".join(map(str, SHAPE))
A, B = values(SHAPE, 1), values(SHAPE, 2)


class Case(unittest.TestCase):
    """Each test starts in a folder of its own, which holds a.npy and b.npy."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, "/")
        os.chdir(folder.name)
        np.save("a.npy", A)
        np.save("b.npy", B)

    def assertSame(self, got: NDArray[Any], expected: NDArray[Any]) -> None:
        self.assertEqual((got.shape, got.dtype), (expected.shape, expected.dtype))
        self.assertTrue((got == expected).all(), f"{got.ravel()} is not {expected.ravel()}")

    def assertSays(self, text: str, *words: str) -> None:
        for word in words:
            self.assertIn(word, text)

    def execute(self, *command: object, status: int = 0,
                **options: Any) -> subprocess.CompletedProcess[str]:
        result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                                **options)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def anectl(self, *words: object, **options: Any) -> str:
        """Standard output, of a command that succeeds without a warning."""
        result = self.execute(ANECTL, *words, **options)
        self.assertEqual(result.stderr, "")
        return result.stdout

    def report(self, *words: object) -> Any:
        return json.loads(self.anectl(*words, "--json"))

    def refusal(self, *words: object, status: int = 1, **options: Any) -> str:
        """Standard error, of a command that fails and changes no file."""
        def files() -> dict[Path, bytes]:
            return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

        before = files()
        result = self.execute(ANECTL, *words, status=status, **options)
        self.assertEqual(files(), before)
        return result.stderr

    def run_refusal(self, path: Path | str, *words: object, **options: Any) -> str:
        """The same for a program like the addition, over an output that exists already."""
        Path("out.npy").write_text("precious")
        return self.refusal("run", path, "-i", "a.npy", "-i", "b.npy", "-o", "out.npy", *words,
                            **options)
