# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Stock whisper.cpp and recorded speech, from Debian's packages. Nothing is installed."""

import shutil
from pathlib import Path

from . import apt
from .paths import CACHE
from .steps import Step, cached, digest, fresh, scratch

# The encoder's hook came with whisper.cpp 1.9.5, which no released Debian has.
SUITE = "sid"
PACKAGES = ("whisper.cpp-tools", "libwhisper-dev")
# Only the programs that listen to a microphone need these, which are half of the bytes.
UNUSED = ("libllama", "libllvm", "libsdl", "libz3", "mesa-")
PROGRAMS = ("whisper-bench", "whisper-cli", "whisper-quantize", "whisper-server")

# The packages need their own C library, and so their own dynamic loader.
RUN = """#!/bin/sh
lib=$(dirname "$0")/../lib
exec "$lib"/ld-linux-*.so.* --library-path "$lib" "$@"
"""
WRAPPER = """#!/bin/sh
exec "$(dirname "$0")/run" "$(dirname "$0")/../libexec/$(basename "$0")" "$@"
"""


def tree(architecture: str = "") -> Path:
    """A folder that may be moved, with bin/whisper-cli and its kin, include/ and lib/.

    bin/run runs any other program against those libraries.
    """
    architecture = architecture or apt.host_architecture()
    top = CACHE / f"whisper/{architecture}"

    def unpack(step: Step) -> None:
        with scratch(top.parent) as root:
            with apt.download(step, SUITE, architecture, "install", "--download-only",
                              *PACKAGES) as debs:
                for deb in debs:
                    if not deb.name.startswith(UNUSED):
                        apt.unpack(step, deb, root)
            fresh(top)
            (root / "usr/include").rename(top / "include")
            next(root.glob("usr/lib/*-linux-gnu")).rename(top / "lib")
            # ggml looks for its back ends beside the running program, which is the loader.
            for backend in list(top.glob("lib/ggml/*/*.so")):
                backend.rename(top / "lib" / backend.name)
            fresh(top / "libexec")
            for name in PROGRAMS:
                (root / "usr/bin" / name).rename(top / "libexec" / name)
        fresh(top / "bin")
        for name, script in {"run": RUN, **dict.fromkeys(PROGRAMS, WRAPPER)}.items():
            (top / "bin" / name).write_text(script)
            (top / "bin" / name).chmod(0o755)

    return cached(top, digest(SUITE, RUN, WRAPPER, *PACKAGES, *UNUSED, *PROGRAMS),
                  f"fetching whisper.cpp for {architecture}", unpack)


def clips() -> list[Path]:
    """Five sentences that a LibriVox volunteer read, from CMU PocketSphinx's test data."""
    package = "pocketsphinx-testdata"
    folder = CACHE / "whisper/clips"

    def unpack(step: Step) -> None:
        fresh(folder)
        with scratch(folder.parent) as root:
            with apt.download(step, "bookworm", apt.host_architecture(), "download",
                              package) as (deb,):
                apt.unpack(step, deb, root)
            for clip in root.glob("**/librivox/*.wav"):
                shutil.copy(clip, folder)

    return sorted(cached(folder, digest(package), "fetching recorded speech", unpack).iterdir())
