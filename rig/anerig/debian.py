# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Debian for arm64, unpacked without running any of it: the guest's root, and a sysroot."""

import compileall
import itertools
import os
import py_compile
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from . import apt
from .paths import CACHE, RIG
from .steps import RigError, Step, cached, digest, fresh, listed

SUITE = "bookworm"
# Raise this when the same package list gives another tree.
RECIPE = "1"
LIBRARIES = "usr/lib/aarch64-linux-gnu"
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"


def _relativise_links(root: Path) -> None:
    for folder, folders, files in os.walk(root):
        for link in (Path(folder, name) for name in folders + files):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / target.relative_to("/"), folder))


def _tree(name: str, title: str, finish: Callable[[Path], None]) -> Path:
    packages = sorted(listed(RIG / f"guest/{name}.txt"))
    key = digest(SUITE, RECIPE, *packages)
    root = CACHE / f"guest/{name}-{key}"

    def unpack(step: Step) -> None:
        fresh(root)
        for merged in ("bin", "lib", "sbin"):
            (root / "usr" / merged).mkdir(parents=True)
            (root / merged).symlink_to(f"usr/{merged}")
        with apt.download(step, SUITE, "arm64", "install", "--download-only", *packages) as debs:
            for deb in debs:
                apt.unpack(step, deb, root)
        for unused in ("doc", "info", "locale", "man"):
            shutil.rmtree(root / "usr/share" / unused, ignore_errors=True)
        _relativise_links(root)
        finish(root)

    return cached(root, key, title, unpack)


def _link_applets(root: Path) -> None:
    """Do what `busybox --install` would, from the sorted table of names in its binary."""
    table = re.search(rb"\[\0\[\[\0(?:[\w.-]+\0)+", (root / "bin/busybox").read_bytes())
    if not table:
        raise RigError("BusyBox's table of applets was not found")
    for before, name in itertools.pairwise(["", *table[0].decode().split("\0")]):
        if name <= before:
            break
        # The kselftest runner gives GNU options to /usr/bin/timeout if there is one.
        folder = "sbin" if name == "timeout" else "bin"
        if not any(os.path.lexists(root / taken / name) for taken in ("bin", "sbin")):
            (root / folder / name).symlink_to("../bin/busybox")


def _finish_root(root: Path) -> None:
    _link_applets(root)
    for library in ("blas", "lapack"):
        (root / LIBRARIES / f"lib{library}.so.3").symlink_to(f"{library}/lib{library}.so.3")
    for folder in ("dev", "mnt", "opt", "proc", "root", "run", "sys", "tmp", "usr/lib/firmware"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    # The guest keeps nothing, and takes seconds to compile what NumPy imports.
    if (root / "usr/lib" / PYTHON).exists():
        for folder in (PYTHON, "python3"):
            compileall.compile_dir(
                root / "usr/lib" / folder, ddir=f"/usr/lib/{folder}", quiet=2,
                rx=re.compile(r"/numpy/(.*/)?(tests|distutils|f2py)/"),
                invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)


def root() -> Path:
    return _tree("root", "fetching the guest's root file system", _finish_root)


def sysroot() -> Path:
    return _tree("sysroot", "fetching the guest's development files", lambda _: None)
