# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make install and make uninstall.

The installation keeps a list of its own files, so that removing it needs no build folder.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from . import checkout
from .packaging import COLLECTION
from .paths import BUILD, TOP
from .steps import RigError, capture

RECORD = "share/ane/installed-files"
# Where "anectl bringup" looks for them.
SELFTESTS = "libexec/ane/kselftests"
OWN = {"ane", "libane", "onnxruntime_ep_ane"}


def _recorded(record: Path) -> set[str]:
    return set(os.fsdecode(record.read_bytes()).split("\n")) - {""} if record.exists() else set()


def _install_selftests(folder: Path) -> set[Path]:
    """Returns the files, by their paths from `folder`."""
    with tempfile.TemporaryDirectory() as stage:
        laid_out = Path(stage, "laid-out")
        capture("cmake", "--install", BUILD, "--component", "selftests", "--prefix", stage)
        capture(sys.executable, TOP / "packaging/kselftest/layout.py", Path(stage, COLLECTION),
                laid_out)
        shutil.copytree(laid_out, folder, dirs_exist_ok=True)
        return {file.relative_to(laid_out) for file in laid_out.rglob("*") if file.is_file()}


def install(prefix: Path, destdir: str) -> int:
    try:
        return _install(prefix, destdir)
    finally:
        # Or what root has built would stand in the way of the owner's next make.
        if os.geteuid() == 0 and TOP.stat().st_uid != 0 and BUILD.exists():
            capture("chown", "-RP", "--from=0", f"--reference={TOP}", BUILD)


def _install(prefix: Path, destdir: str) -> int:
    checkout.host("all", CMAKE_INSTALL_PREFIX=str(prefix), ANE_SELFTESTS="ON")
    if status := subprocess.call(["cmake", "--install", BUILD],
                                 env={**os.environ, "DESTDIR": destdir}):
        return status
    record = Path(f"{destdir}{prefix}", RECORD)
    files = _recorded(record) | _recorded(BUILD / "install_manifest.txt") | {str(prefix / RECORD)}
    files |= {str(prefix / SELFTESTS / file)
              for file in _install_selftests(Path(f"{destdir}{prefix}", SELFTESTS))}
    record.write_bytes(os.fsencode("".join(f"{file}\n" for file in sorted(files))))
    return 0


def _is_ours(folder: Path, prefix: Path) -> bool:
    """Shared folders such as bin stay, even when they are empty."""
    return folder.is_relative_to(prefix) and not OWN.isdisjoint(folder.relative_to(prefix).parts)


def uninstall(prefix: Path, destdir: str) -> int:
    top = Path(f"{destdir}{prefix}")
    if not (files := [Path(destdir + name) for name in _recorded(top / RECORD)]):
        raise RigError(f"{top / RECORD} is missing. Give the PREFIX and DESTDIR of 'make install'; "
                       "if that was an older release, install this one over it first")
    # The list goes last, so that a run that lacked permission can be repeated.
    for file in sorted(files, key=lambda file: file == top / RECORD):
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            raise RigError(f"can't remove {file}: {error.strerror}") from error
    folders = {folder for file in files for folder in file.parents if _is_ours(folder, top)}
    for folder in sorted(folders, reverse=True):
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        with suppress(OSError):
            folder.rmdir()
    if not destdir and str(prefix) in ("/usr", "/usr/local"):
        subprocess.call(["/sbin/ldconfig"])
    print(f"Removed {len(files)} files from {top}")
    return 0
