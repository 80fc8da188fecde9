# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make lint. A linter takes the files to look at, and yields its findings."""

import time
from collections.abc import Callable, Iterable, Sequence

from ..steps import RigError, duration
from . import cpp, kernel_c, layers, scripts
from .files import Files

LINTERS: dict[str, Callable[[Files], Iterable[str]]] = {
    "spdx": scripts.spdx,
    "shellcheck": scripts.shellcheck,
    "flake8": scripts.flake8,
    "mypy": scripts.mypy,
    "clang-format": cpp.clang_format,
    "checkpatch": kernel_c.checkpatch,
    "kernel-doc": kernel_c.kernel_doc,
    "sparse": kernel_c.sparse,
    "oldest-kernel": kernel_c.oldest_kernel,
    "small-pages": kernel_c.small_pages,
    "driver-layers": layers.driver_layers,
    "kconfig": layers.kconfig,
    "clang-tidy": cpp.clang_tidy,
}


def run(names: Sequence[str], paths: Sequence[str]) -> int:
    """Run the named linters, or all, on these files and folders, or on all. Prints KTAP."""
    if unknown := set(names) - set(LINTERS):
        raise RigError(f"{min(unknown)} is not one of the linters: {', '.join(LINTERS)}")
    files, chosen, failed = Files(paths), names or list(LINTERS), False
    print(f"1..{len(chosen)}", flush=True)
    for number, name in enumerate(chosen, 1):
        start = time.monotonic()
        findings = [text.rstrip() for text in LINTERS[name](files) if text.strip()]
        print(*findings, f"{'not ok' if findings else 'ok'} {number} {name} "
              f"({duration(time.monotonic() - start)})", sep="\n", flush=True)
        failed |= bool(findings)
    return int(failed)
