# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What the tests share. They run on whichever device ane.Device.open() gives."""

import ctypes
import json
import mmap
import os
import socket
import subprocess
import tempfile
import threading
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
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


def set_model(settings: str) -> None:
    """See model/include/ane_control.h."""
    with open("/dev/ane-rig", "r+b", buffering=0) as file:
        window = mmap.mmap(file.fileno(), 0x4000)
    for offset, byte in enumerate(settings.encode() + b"\0", 0x1000):
        window[offset] = byte
    request = ctypes.c_uint32.from_buffer(window, 0xc)
    request.value = 1
    assert request.value == 0, f"the model refused {settings}"


class Gate:
    """Keeps a job from ending until open() is called. The job must start after `fences`."""

    def __init__(self, device: ane.Device) -> None:
        self.fences = []
        self._opened = False
        if INFO.simulated:
            self._ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                self.fences.append(device.import_fence(theirs.fileno()))
        else:
            set_model("hold=1")

    def open(self) -> None:
        if self._opened:
            return
        self._opened = True
        if INFO.simulated:
            with self._ours:
                self._ours.send(bytes(4))
        else:
            set_model("hold=0")

    def open_soon(self) -> threading.Timer:
        timer = threading.Timer(0.2, self.open)
        timer.start()
        return timer


def libane() -> ctypes.CDLL:
    library = ctypes.CDLL(str(next(PREFIX.glob("lib*/**/libane.so.1"))), use_errno=True)
    library.init = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int, use_errno=True)(
        ("__ane_init", library))
    return library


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

    @contextmanager
    def assertFails(self, code: int, *words: str) -> Iterator[None]:
        with self.assertRaises(ane.Error) as caught:
            yield
        self.assertEqual(caught.exception.errno, code, caught.exception)
        self.assertSays(str(caught.exception), *words)

    def gate(self, device: ane.Device) -> Gate:
        gate = Gate(device)
        self.addCleanup(gate.open)
        return gate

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


class Adding(Case):
    def setUp(self) -> None:
        super().setUp()
        self.device = ane.Device.open()
        self.add = self.device.load(program("add"))
