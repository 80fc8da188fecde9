# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Linters for kernel C, most of them the kernel's own."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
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
        excused = (["--ignore", "LINUX_VERSION_CODE,CONSTANT_COMPARISON"]
                   if file.name == "ane_compat.h" else [])
        return unless_known_clean(digest(script, str(file), TOP / file), lambda: complaint(
            "perl", script, "--no-tree", "--strict", "--terse", "--show-types", "--no-summary",
            *excused, "--file", file))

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


def _compile(linux: Kernel, name: str, sources: Mapping[Path, Path],
             command: Callable[[Path], Sequence[Argument]], linked: bool = True) -> str:
    """Whatever a quiet build prints. `command` is given the folder of the sources."""
    def look() -> str:
        folder = fresh(BUILD / "lint" / name)
        checkout.mirror(sources, folder)
        status, output = tool(*command(folder))
        lines = [line for line in output.splitlines() if linked or not UNLINKED.search(line)]
        return "\n".join(lines) or (f"the build ended with status {status}" if status else "")

    key = digest(linux.key, name, *map(str, sources), *sources.values())
    return unless_known_clean(key, look)


def _kbuild(linux: Kernel, folder: Path, *arguments: Argument) -> list[Argument]:
    return [*linux.make, "-s", f"M={folder}", "W=1", *arguments]


def _driver() -> dict[Path, Path]:
    return checkout.sources(TOP, checkout.MODULE_SOURCES)


def sparse(files: Files) -> Iterator[str]:
    """Also W=1, and the link, against the guest's kernel."""
    if files.kernel:
        linux, arguments = kernel.guest("debug"), ("C=1", f"CHECK={_sparse()}", "modules")
        for name, sources in (("sparse", _driver()),
                              ("sparse-rig", checkout.sources(RIG / "modules", ["."]))):
            yield _compile(linux, name, sources, lambda folder: _kbuild(linux, folder, *arguments))


def oldest_kernel(files: Files) -> Iterator[str]:
    """By a user's own `make`, which must see for itself that this kernel wants Clang."""
    if files.kernel:
        linux = kernel.oldest()
        sources = _driver() | checkout.sources(TOP, ["Makefile", "rig/build-modules"])
        yield _compile(linux, "oldest", sources, lambda folder: [
            "env", f"PATH={kernel.LLVM}:{os.environ['PATH']}", "make", f"-sj{JOBS}", "-C", folder,
            f"KDIR={linux.build}", "W=1", "KBUILD_MODPOST_WARN=1"], linked=False)


def small_pages(files: Files) -> Iterator[str]:
    """The page size is a constant, so the compiler keeps the refusal only if it is made."""
    if files.kernel:
        linux, probe = kernel.small_pages(), "drivers/accel/ane/ane_drv.o"
        yield _compile(linux, "small-pages", _driver(), lambda folder: [
            "sh", "-c", '"$@" && grep -q "needs a kernel with 16 KiB pages" "$0"', folder / probe,
            *_kbuild(linux, folder, probe)])
