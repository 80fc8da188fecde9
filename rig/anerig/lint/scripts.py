# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Linters for shell and Python, and the check for licence lines."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..paths import BUILD, TOP
from .files import Files, complaint, is_test


def spdx(files: Files) -> Iterator[str]:
    for file in (*files.kernel, *files.user, *files.python, *files.shell):
        if b"SPDX-License-Identifier: " not in (TOP / file).read_bytes()[:200]:
            yield f"{file}:1: no SPDX line"


def shellcheck(files: Files) -> Iterator[str]:
    if files.shell:
        yield complaint("shellcheck", "--format=gcc", *files.shell)


def flake8(files: Files) -> Iterator[str]:
    if files.python:
        yield complaint(sys.executable, "-m", "flake8", "--jobs=1", *files.python)


def _import_root(file: Path) -> Path:
    return next(folder for folder in file.parents if not (TOP / folder / "__init__.py").exists())


def mypy(files: Files) -> Iterator[str]:
    """One run for each folder that modules are imported from, since names repeat between them."""
    groups: dict[Path, list[Path]] = defaultdict(list)
    for file in files.python:
        if not is_test(file):
            groups[_import_root(file)].append(file)
    for group in groups.values():
        yield complaint("env", "MYPYPATH=rig:lib/python", sys.executable, "-m", "mypy", "--strict",
                        "--scripts-are-modules", "--no-error-summary",
                        f"--cache-dir={BUILD / 'lint/mypy'}", *group)
