# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Compares libane.so with the stored description of its interface, or renews that.

    abi.py check|renew LIBRARY
"""

import lzma
import subprocess
import sys
import tempfile
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BASELINE = TOP / "lib/c/libane.abi.xz"

ADVICE = """
libane.so's interface has changed. If symbols were only added, or the change breaks no program that
is already built, renew the baseline: cmake --build build --target renew_abi"""


def describe(library: str) -> bytes:
    """The exported symbols and the public types that they reach, with nothing of this machine."""
    text = subprocess.check_output([
        "abidw", "--exported-interfaces-only", "--drop-private-types", "--drop-undefined-syms",
        "--headers-dir", TOP / "include", "--no-architecture", "--no-corpus-path",
        "--no-comp-dir-path", "--no-elf-needed", "--no-parameter-names", "--no-show-locs",
        "--short-locs", library])
    if b"<class-decl name='Tile'" not in text:
        sys.exit(f"{library} has no debugging information, so its types can't be compared")
    return text


def main() -> int:
    if len(sys.argv) != 3 or sys.argv[1] not in ("check", "renew"):
        sys.exit(__doc__)
    now = describe(sys.argv[2])
    if sys.argv[1] == "renew":
        BASELINE.write_bytes(lzma.compress(now))
        return 0

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "stored").write_bytes(lzma.decompress(BASELINE.read_bytes()))
        Path(folder, "built").write_bytes(now)
        if subprocess.call(["abidiff", "--no-default-suppression", "stored", "built"], cwd=folder):
            sys.exit(ADVICE)
    return 0


if __name__ == "__main__":
    sys.exit(main())
