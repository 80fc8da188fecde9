# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The project's files by language, and ways to run a tool on them."""

import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from ..checkout import KBUILD_PRODUCT
from ..paths import CACHE, TOP
from ..steps import JOBS, Argument, RigError

Item = TypeVar("Item")

NOT_SOURCE = re.compile(r"\.git|build|__pycache__|\.\w+_cache|.*\.egg-info")
KERNEL_FOLDERS = ("drivers", "include/uapi", "rig/kernel", "rig/modules")


def _walk(path: Path) -> Iterator[Path]:
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if not NOT_SOURCE.fullmatch(child.name) and not (child / "pyvenv.cfg").exists():
                yield from _walk(child)
    elif not KBUILD_PRODUCT.fullmatch(path.name):
        yield path.relative_to(TOP)


def _is_script(file: Path, suffix: str, interpreter: bytes) -> bool:
    with open(TOP / file, "rb") as content:
        return file.suffix == suffix or bool(re.match(rb"#!.*" + interpreter, content.readline()))


def is_test(file: Path) -> bool:
    return "tests" in file.parts


class Files:
    """Paths from the top of the checkout."""

    def __init__(self, chosen: Sequence[str]) -> None:
        tops = [Path(name).resolve() for name in chosen] or [TOP]
        for top in tops:
            if not top.exists() or not top.is_relative_to(TOP):
                raise RigError(f"{top} is not a file of the project")
        self.all = [file for top in tops for file in _walk(top)]
        self.kernel = [file for file in self.all if file.suffix in (".c", ".h")
                       and any(map(file.is_relative_to, KERNEL_FOLDERS)) and not is_test(file)]
        self.user = [file for file in self.all
                     if file.suffix in (".c", ".cpp", ".h", ".hpp") and file not in self.kernel]
        self.python = [file for file in self.all if _is_script(file, ".py", b"python")]
        self.shell = [file for file in self.all if _is_script(file, ".sh", rb"\b(ba)?sh\b")]


def tool(*command: Argument) -> tuple[int, str]:
    result = subprocess.run(command, cwd=TOP, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, errors="replace", check=False)
    return result.returncode, result.stdout


def complaint(*command: Argument) -> str:
    """What a tool says if it fails, which is never nothing."""
    status, output = tool(*command)
    return (output.strip() or f"{command[0]} ended with status {status}") if status else ""


def unless_known_clean(key: str, look: Callable[[], str]) -> str:
    """Remembers, for every checkout, the inputs in which a slow tool found nothing."""
    mark = CACHE / "lint" / key
    if mark.exists():
        return ""
    if not (findings := look()):
        os.makedirs(mark.parent, exist_ok=True)
        mark.touch()
    return findings


def for_each(files: Iterable[Item], look: Callable[[Item], str]) -> list[str]:
    pool = ThreadPoolExecutor(int(JOBS))
    try:
        return list(pool.map(look, files))
    finally:
        pool.shutdown(cancel_futures=True)
