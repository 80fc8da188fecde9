# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Linters for kernel C, most of them the kernel's own."""

import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from .. import apt, checkout, kernel
from ..kernel import Kernel
from ..paths import BUILD, CACHE, RIG, TOP
from ..steps import JOBS, Argument, RigError, Step, cached, capture, digest, fresh
from .files import Files, complaint, for_each, tool, unless_known_clean

# The first suite whose sparse knows __typeof_unqual__. With an older one, Kbuild skips the check.
SPARSE_SUITE = "forky"
# Without a built kernel, every symbol is undefined.
UNLINKED = re.compile(r"modpost: .*(undefined!|unresolved symbol)|Module\.symvers is missing"
                      r"|^ {9}(Modules may|You may|You can|if you want)")


def checkpatch(files: Files) -> Iterator[str]:
    def look(file: Path) -> str:
        script = kernel.source().path / "scripts/checkpatch.pl"
        return unless_known_clean(digest(script, str(file), TOP / file), lambda: complaint(
            "perl", script, "--no-tree", "--strict", "--terse", "--show-types", "--no-summary",
            "--file", file))

    if files.kernel:
        kernel.source()
        yield from for_each(files.kernel, look)


def kernel_doc(files: Files) -> Iterator[str]:
    if files.kernel:
        yield tool(sys.executable, "-B", kernel.source().path / "scripts/kernel-doc", "-none",
                   *files.kernel)[1]


def _sparse() -> Path:
    folder = CACHE / "sparse"

    def build(step: Step) -> None:
        with apt.download(step, SPARSE_SUITE, apt.host_architecture(), "source", "--download-only",
                          "sparse") as files:
            apt.untar(step, next(file for file in files if ".orig.tar." in file.name
                                 and file.suffix != ".asc"), fresh(folder))
        step.run("make", f"-j{JOBS}", "-C", folder, "CFLAGS=-O1", "sparse")

    program = cached(folder, SPARSE_SUITE, "building sparse", build) / "sparse"
    if capture(kernel.source().path / "scripts/checker-valid.sh", program).strip() != b"1":
        raise RigError(f"{program} is too old for this kernel")
    return program


def _compile(linux: Kernel, name: str, sources: Mapping[Path, Path], *settings: Argument,
             message: str = "") -> str:
    """Whatever a quiet W=1 build of a module prints. `message` must end up in the module."""
    def look() -> str:
        folder = fresh(BUILD / "lint" / name)
        checkout.mirror(sources, folder)
        status, output = tool(*kernel.MAKE, "-s", "-C", linux.build, f"M={folder}", "W=1",
                              *settings, "modules")
        lines = output.splitlines()
        if "KBUILD_MODPOST_WARN=1" in settings:
            lines = [line for line in lines if not UNLINKED.search(line)]
        if not status and not any(message.encode() in module.read_bytes()
                                  for module in folder.rglob("*.ko")):
            lines.append(f"no module for {linux.build.name} can say {message!r}")
        return "\n".join(lines) or (f"make ended with status {status}" if status else "")

    key = digest(linux.key, name, message, *map(str, sources), *sources.values())
    return unless_known_clean(key, look)


def _driver() -> dict[Path, Path]:
    return checkout.sources(TOP, checkout.MODULE_SOURCES)


def sparse(files: Files) -> Iterator[str]:
    """Also W=1, and the link, against the guest's kernel."""
    if files.kernel:
        linux, checker = kernel.guest("debug"), ("C=1", f"CHECK={_sparse()}")
        yield _compile(linux, "sparse", _driver(), *checker)
        yield _compile(linux, "sparse-rig", checkout.sources(RIG / "modules", ["."]), *checker)


def oldest_kernel(files: Files) -> Iterator[str]:
    if files.kernel:
        yield _compile(kernel.oldest(), "oldest", _driver(), "KBUILD_MODPOST_WARN=1")


def small_pages(files: Files) -> Iterator[str]:
    """The page size is a constant, so the compiler keeps the refusal only if it is made."""
    if files.kernel:
        yield _compile(kernel.small_pages(), "small-pages", _driver(), "KBUILD_MODPOST_WARN=1",
                       message="needs a kernel with 16 KiB pages")
